import type { Action, Health, Remedy } from './health.ts';
import { withFallback } from './open-enum.ts';

/** Whose fault a finding is. Each class has a budget of its own. */
export const FAULT_CLASSES = ['Hardware', 'Workload'] as const;
export type FaultClass = (typeof FAULT_CLASSES)[number];

export interface PolicyRow {
  health: Health;
  remedy: Remedy;
  action: Action;
  faultClass: FaultClass;
  meaning: string;
}

function row(health: Health, remedy: Remedy, action: Action, meaning: string): PolicyRow {
  return { health, remedy, action, faultClass: 'Hardware', meaning };
}

const note = (meaning: string) => row('Healthy', 'None', 'Observe', meaning);
const degraded = (meaning: string) => row('Degraded', 'None', 'Observe', meaning);
const unknown = (meaning: string) => row('Unknown', 'None', 'Observe', meaning);

const ROWS = {
  ApplicationXid: {
    ...note('An application crashed on the GPU. That alone is no fault of the hardware.'),
    faultClass: 'Workload',
  },
  ContainedError: note(
    'A hardware error ended one process, and was contained to it. Other work is not affected.',
  ),
  XidNotice: note('The driver logged an Xid that needs no action.'),
  XidWarning: note('The driver logged an Xid that is worth watching, or one that is not known.'),
  LeftoverProcess: {
    ...row('Healthy', 'None', 'Taint', 'A workload process holds a GPU that no claim has.'),
    faultClass: 'Workload',
  },
  WorkloadCheckFailed: {
    ...row('Healthy', 'None', 'Taint', 'A custom check found something that a workload caused.'),
    faultClass: 'Workload',
  },
  StaleEviction: {
    ...row(
      'Healthy',
      'None',
      'Taint',
      'Kubernetes evicts pods from the GPU for a NoExecute taint that is gone.',
    ),
    faultClass: 'Workload',
  },
  PrepareBlocked: note(
    "A pod cannot start on the GPU, because of its claim or the DRA driver's state.",
  ),
  SensorUnreadable: note('nvidia-smi prints ERR! for one sensor, which proves nothing.'),
  EarlierFault: note(
    'A saved log has a fault from before the driver was last loaded, and the GPU reads well now.',
  ),

  UnknownRecoveryAction: degraded(
    'The driver recommends a recovery that is neither a reset nor a reboot.',
  ),
  ClockSlowdown: degraded('A hardware slowdown or the power brake keeps the clocks down.'),
  ThermalSlowdown: degraded('Heat keeps the clocks down.'),
  HighTemperature: degraded('The GPU is at or above its highest operating temperature.'),
  PcieLinkNarrow: degraded('The PCIe link has fewer lanes than it had, or than are expected.'),
  PcieLinkSlow: degraded('Under load, the PCIe link is slower than it was, or than is expected.'),
  PcieErrors: degraded("The PCIe link's error counters are growing."),
  NvLinkDown: degraded('An NVLink that should be up is not.'),
  NvLinkFabricDegraded: degraded('The NVLink fabric gives the GPU less than its full bandwidth.'),
  MigModeMismatch: degraded('The MIG mode is not the one that was asked for.'),
  MemoryWear: degraded('Memory has had a huge number of corrected errors or retired pages.'),

  RemapPending: row(
    'Faulty',
    'Reset',
    'Taint',
    'A bad memory row or page is waiting for a reset to be taken out of use.',
  ),
  DrainAndReset: row(
    'Faulty',
    'Reset',
    'Taint',
    'The driver wants a reset once running work has finished.',
  ),
  DrainP2P: row(
    'Faulty',
    'Reset',
    'Taint',
    'The driver wants no new work until traffic between GPUs has stopped, and a reset only if it still asks then.',
  ),
  UncorrectableEcc: row(
    'Faulty',
    'Reset',
    'Taint',
    'Memory has had an uncorrectable error since the last reset.',
  ),
  PrepareFailed: row(
    'Faulty',
    'Reset',
    'Taint',
    'The DRA driver keeps failing to prepare the GPU for a pod, which is removed.',
  ),
  ActiveCheckFailed: row('Faulty', 'Reset', 'Taint', 'The GPU has failed an active check.'),
  FatalXid: row(
    'Faulty',
    'Reset',
    'ForceEvict',
    'The driver logged an Xid after which the GPU is unusable.',
  ),
  ResetRequired: row(
    'Faulty',
    'Reset',
    'ForceEvict',
    'The driver says that the GPU is unusable until it is reset.',
  ),
  RebootRequired: row(
    'Faulty',
    'Reboot',
    'ForceEvict',
    'The driver says that the GPU is unusable until the node is rebooted.',
  ),
  InitFailed: row('Faulty', 'Reboot', 'Taint', 'The driver could not initialise the GPU.'),
  BarUnassigned: row(
    'Faulty',
    'Reboot',
    'Taint',
    'The firmware or the kernel gave the GPU no address space for one of its BARs.',
  ),
  WrongKernelModule: row(
    'Faulty',
    'None',
    'Taint',
    "The driver's kernel modules are of a kind or a release that cannot run this GPU.",
  ),
  PcieFatalError: row(
    'Faulty',
    'Reboot',
    'Taint',
    'The PCIe link had a fatal error, from which the driver cannot recover.',
  ),
  PcieRecoveryFailed: row(
    'Faulty',
    'Reboot',
    'Observe',
    'The kernel could not recover from a non-fatal PCIe error. The GPU may still work.',
  ),
  AllNvLinksDown: row(
    'Faulty',
    'Reboot',
    'Taint',
    'The GPU has no NVLink up, while others on its baseboard have. It cannot join a collective.',
  ),
  VgpuUnlicensed: row(
    'Faulty',
    'None',
    'Observe',
    'The vGPU has no licence, so the driver slows it down until work all but stops.',
  ),
  NotVisible: row(
    'Faulty',
    'Reboot',
    'Taint',
    'The GPU is on the bus and bound to the driver, but nvidia-smi does not list it.',
  ),
  NvLinkFabricDown: row(
    'Faulty',
    'None',
    'Taint',
    'The GPU has not joined its NVLink fabric, so CUDA cannot start on it.',
  ),
  HardwareCheckFailed: row(
    'Faulty',
    'None',
    'Taint',
    'A custom check found a hardware fault. The hold waits for a person.',
  ),
  InforomCorrupt: row('Faulty', 'Replace', 'Taint', "The GPU's infoROM is corrupt."),
  RemapFailure: row('Faulty', 'Replace', 'Drain', 'A bad memory row could not be remapped.'),
  SramThresholdExceeded: row(
    'Faulty',
    'Replace',
    'Drain',
    'SRAM errors have passed the threshold for a return to the vendor.',
  ),
  ServiceRequired: row(
    'Faulty',
    'Replace',
    'Drain',
    'The driver reports a fault that needs a technician.',
  ),
  FabricCritical: row(
    'Faulty',
    'Replace',
    'Drain',
    'The fabric manager reports the device as critical.',
  ),
  FellOffBus: row('Lost', 'Reboot', 'ForceEvict', 'The GPU no longer answers on the PCI bus.'),
  GpuMissing: row('Lost', 'Reboot', 'ForceEvict', 'The GPU should be on this node and is not.'),
  WakeFailed: row('Lost', 'Reboot', 'Taint', 'The GPU did not wake from sleep or from a reset.'),

  NodeRebootRequired: row(
    'Faulty',
    'Reboot',
    'Drain',
    'The driver asks for a reboot. Holds every GPU of the node.',
  ),
  NvSwitchFatal: row(
    'Faulty',
    'Reboot',
    'Drain',
    'An NVSwitch logged a fatal SXid, or has shut down. Holds every GPU of the node.',
  ),
  NvSwitchLost: row(
    'Faulty',
    'Reboot',
    'Taint',
    'An NVSwitch no longer answers on the PCI bus. Holds every GPU of the node.',
  ),
  NodeTestFailed: row(
    'Faulty',
    'None',
    'Taint',
    'The node has failed an active check of all its GPUs together. Holds each of them.',
  ),
  GpuCountLow: row('Faulty', 'Reboot', 'Observe', 'The node has fewer GPUs than are expected.'),
  NvSwitchControllerFailed: row(
    'Faulty',
    'Reboot',
    'Observe',
    "An NVSwitch's management controller (SOE) has halted or failed.",
  ),
  NvSwitchManagerFailed: row(
    'Faulty',
    'None',
    'Observe',
    "The NVSwitch manager (NVIDIA's Fabric Manager) did not start, so CUDA cannot start either.",
  ),
  NvLinkMulticastFailed: row(
    'Faulty',
    'Reboot',
    'Observe',
    'The NVSwitch manager cannot set up multicast, so NCCL fails where it uses NVLS.',
  ),
  NvLinkDiscoveryFailed: row(
    'Faulty',
    'Reboot',
    'Observe',
    "The driver could not find the other ends of a GPU's NVLinks.",
  ),
  UnnamedGpuFault: row(
    'Faulty',
    'None',
    'Observe',
    'The driver says that a GPU is lost or needs a reset, and does not say which.',
  ),
  NvSwitchHot: degraded('An NVSwitch has slowed its links down to keep cool.'),
  DriverMismatch: row(
    'Degraded',
    'Reboot',
    'Observe',
    "The driver's libraries are of another version than its kernel module. Running work goes on.",
  ),
  InfinibandPortDown: degraded('An InfiniBand port that should be active is not.'),
  InfinibandPortSlow: degraded('An InfiniBand port runs at a lower rate than it did.'),
  InfinibandPortFlapping: degraded('An InfiniBand port keeps losing its link.'),
  NvSwitchNotice: note('An NVSwitch logged an error that is not fatal.'),
  LibraryMismatch: note('The driver turned away a process whose libraries are of another version.'),
  CustomCheckError: note('A custom check could not run, timed out or gave no verdict.'),
  PartialInput: note("A saved report covers only one of the node's GPUs."),
  KernelLogUnreadable: note('The kernel log cannot be read, so Xids go unseen.'),
  ProcessesUnreadable: note('Some processes could not be searched for open GPUs.'),
  NotRestored: note(
    'A daemon or setting that was paused for a reset or removal could not be brought back.',
  ),
  AllocationsUnreadable: note(
    "The kubelet cannot say which pod has which of a device plugin's GPUs.",
  ),
  SysfsUnreadable: note('The PCI bus cannot be listed, so a missing GPU goes unseen.'),

  AgentSilent: unknown("The node's agent has no report, or has stopped renewing its Lease."),
  ReadingPending: unknown('A reading has yet to be taken or confirmed.'),
  ReadingIncomplete: unknown('The values that show health are missing or unreadable.'),
  ProbeHung: unknown("nvidia-smi, or a read of the driver's files, has not returned."),
  ProbeFailed: unknown('nvidia-smi is missing, or failed without blaming this GPU.'),
  DriverNotBound: unknown(
    'The GPU is not bound to the NVIDIA driver: not loaded yet, or passed through.',
  ),
  DriverNotLoaded: unknown("The driver's kernel module got no GPU, and did not load."),
  Draining: unknown('The GPU was hidden with `nvidia-smi drain`.'),
  DriverUpgrade: unknown(
    'The GPU Operator is upgrading the driver or changing MIG. The driver is left alone meanwhile.',
  ),
  DriverUpgradeOverrun: unknown('That upgrade has failed, or has outlasted its time limit.'),
  DiagnosticError: unknown(
    'A saved `dcgmi diag` could not run, or failed without showing a fault of the hardware.',
  ),
  NoGpu: unknown('`gpuwarden check` found no NVIDIA GPU on the host.'),
  UnrecognisedDriverError: unknown(
    '`gpuwarden check` found an error line of the driver that no rule understands.',
  ),
  UnrecognisedInput: unknown(
    '`gpuwarden check` could not make sense of a file, or of a part of it.',
  ),
} satisfies Record<string, PolicyRow>;

export type Reason = keyof typeof ROWS;

/** The default policy: every reason a finding can have, and what follows from it. */
export const POLICY_TABLE = withFallback<Reason, PolicyRow>(
  ROWS,
  unknown('Another release of gpuwarden made this finding, and this one does not know it.'),
);
export const REASONS = Object.keys(POLICY_TABLE) as [Reason, ...Reason[]];

/** Reasons for holds that no single finding causes. */
export const HOLD_ONLY_REASONS = {
  Attaching: 'The GPU has just been attached and is not checked and published yet.',
  Detaching: 'The GPU is being returned to the fabric.',
  Maintenance: 'A person has drained the GPU, or its node.',
  NodeMaintenance: 'The Node has one of the conditions of `--maintenance-conditions`.',
  SwappedOut:
    'The GPU was swapped for a loss or a failed reset, and counts as bad until `--swap-quarantine` has passed.',
  NodeReboot: 'Another GPU of the node needs a reboot, for which `--reboot-command` drains all.',
  Retesting: 'The GPU has been repaired, and has yet to pass the active checks that follow that.',
  RepeatOffender: 'The GPU has had too many hardware faults, and waits for a person.',
};

export type HoldReason = Reason | keyof typeof HOLD_ONLY_REASONS;
export const HOLD_REASONS = [...REASONS, ...Object.keys(HOLD_ONLY_REASONS)] as [
  HoldReason,
  ...HoldReason[],
];

export function isLoss(reason: HoldReason): boolean {
  return reason in POLICY_TABLE && POLICY_TABLE[reason as Reason].health === 'Lost';
}
