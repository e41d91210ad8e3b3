// Every reason that a finding or a hold can have. A finding's row goes in its topic's file in reasons/.
import { withFallback } from './open-enum.ts';
import {
  RESET,
  RESET_WHEN_IDLE,
  REBOOT,
  RESEAT,
  RETURN,
  PCIE_PATH,
  COOLING,
  PORT,
  NOTHING,
} from './reasons/common-steps.ts';
import { DEGRADED, NOTICE, UNKNOWN, type ReasonRow, type ReasonRows } from './reasons/row.ts';

export { FAULT_CLASSES, type FaultClass } from './reasons/row.ts';

const ROWS = {
  ApplicationXid: {
    ...NOTICE,
    faultClass: 'Workload',
    meaning: 'An application crashed on the GPU. That alone is no fault of the hardware.',
    nextStep: 'Look at the job that crashed. The GPU needs nothing.',
  },
  ContainedError: {
    ...NOTICE,
    meaning:
      'A hardware error ended one process, and was contained to it. Other work is not affected.',
    nextStep:
      'Start the job again; it was not at fault. If nvidia-smi -q shows a pending remap, reset the GPU once it is idle.',
  },
  XidNotice: {
    ...NOTICE,
    meaning: 'The driver logged an Xid that needs no action.',
    nextStep: NOTHING,
  },
  XidWarning: {
    ...NOTICE,
    meaning: 'The driver logged an Xid that is worth watching, or one that is not known.',
    nextStep: "If it keeps coming, look the code up in NVIDIA's Xid catalog.",
  },
  LeftoverProcess: {
    health: 'Healthy',
    remedy: 'None',
    action: 'Taint',
    faultClass: 'Workload',
    meaning: 'A workload process holds a GPU that no claim has.',
    nextStep: 'Stop the process, unless it should be there.',
  },
  WorkloadCheckFailed: {
    health: 'Healthy',
    remedy: 'None',
    action: 'Taint',
    faultClass: 'Workload',
    meaning: 'A custom check found something that a workload caused.',
    nextStep: 'Clear up what the check names. It ends once the check passes.',
  },
  StaleEviction: {
    health: 'Healthy',
    remedy: 'None',
    action: 'Taint',
    faultClass: 'Workload',
    meaning: 'Kubernetes evicts pods from the GPU for a NoExecute taint that is gone.',
    nextStep: 'Restart kube-controller-manager, then run gpuwarden undrain on the GPU.',
  },
  PrepareBlocked: {
    ...NOTICE,
    meaning: "A pod cannot start on the GPU, because of its claim or the DRA driver's state.",
    nextStep: "Read the pod's Events, then mend its claim or NVIDIA's DRA plugin.",
  },
  SensorUnreadable: {
    ...NOTICE,
    meaning: 'nvidia-smi prints ERR! for one sensor, which proves nothing.',
    nextStep: 'Run nvidia-smi -q, which says why the sensor cannot be read.',
  },
  EarlierFault: {
    ...NOTICE,
    meaning:
      'A saved log has a fault from before the driver was last loaded, and the GPU reads well now.',
    nextStep: 'Nothing needs doing now. If it comes back, have the hardware inspected.',
  },
  UnknownRecoveryAction: {
    ...DEGRADED,
    meaning: 'The driver recommends a recovery that is neither a reset nor a reboot.',
    nextStep: "Look the action up in NVIDIA's documentation of nvidia-smi.",
  },
  ClockSlowdown: {
    ...DEGRADED,
    meaning: 'A hardware slowdown or the power brake keeps the clocks down.',
    nextStep: 'Check the power supplies and cables. On many GPUs at once, suspect the chassis.',
  },
  ThermalSlowdown: {
    ...DEGRADED,
    meaning: 'Heat keeps the clocks down.',
    nextStep: COOLING,
  },
  HighTemperature: {
    ...DEGRADED,
    meaning: 'The GPU is at or above its highest operating temperature.',
    nextStep: COOLING,
  },
  PcieLinkNarrow: {
    ...DEGRADED,
    meaning: 'The PCIe link has fewer lanes than it had, or than are expected.',
    nextStep: `${PCIE_PATH} If it is wired that way, set expectedPcieWidth.`,
  },
  PcieLinkSlow: {
    ...DEGRADED,
    meaning: 'Under load, the PCIe link is slower than it was, or than is expected.',
    nextStep: `${PCIE_PATH} If it is wired that way, set expectedPcieGeneration.`,
  },
  PcieErrors: {
    ...DEGRADED,
    meaning: "The PCIe link's error counters are growing.",
    nextStep: PCIE_PATH,
  },
  NvLinkDown: {
    ...DEGRADED,
    meaning: 'An NVLink that should be up is not.',
    nextStep: `${REBOOT} If the link stays down, have the baseboard or bridge inspected.`,
  },
  NvLinkFabricDegraded: {
    ...DEGRADED,
    meaning: 'The NVLink fabric gives the GPU less than its full bandwidth.',
    nextStep: "Read the NVSwitch manager's log, and check the switch trays.",
  },
  MigModeMismatch: {
    ...DEGRADED,
    meaning: 'The MIG mode is not the one that was asked for.',
    nextStep: 'Set the mode with nvidia-smi -mig, then reset the idle GPU to apply it.',
  },
  MemoryWear: {
    ...DEGRADED,
    meaning: 'Memory has had a huge number of corrected errors or retired pages.',
    nextStep: 'Plan a replacement. The GPU still computes correctly.',
  },
  RemapPending: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'A bad memory row or page is waiting for a reset to be taken out of use.',
    nextStep: RESET_WHEN_IDLE,
  },
  DrainAndReset: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'The driver wants a reset once running work has finished.',
    nextStep: RESET_WHEN_IDLE,
  },
  DrainP2P: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning:
      'The driver wants no new work until traffic between GPUs has stopped, and a reset only if it still asks then.',
    nextStep:
      'Let running work finish, then read the recovery action again. Reset the GPU only if it is still Drain P2P.',
  },
  UncorrectableEcc: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'Memory has had an uncorrectable error since the last reset.',
    nextStep: RESET_WHEN_IDLE,
  },
  PrepareFailed: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'The DRA driver keeps failing to prepare the GPU for a pod, which is removed.',
    nextStep: "Reset the GPU and restart NVIDIA's DRA plugin. Its log has the error.",
  },
  ActiveCheckFailed: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'The GPU has failed an active check.',
    nextStep: 'Reset the idle GPU and run the check again. If it still fails, have it inspected.',
  },
  FatalXid: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'ForceEvict',
    meaning: 'The driver logged an Xid after which the GPU is unusable.',
    nextStep: RESET,
  },
  ResetRequired: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'ForceEvict',
    meaning: 'The driver says that the GPU is unusable until it is reset.',
    nextStep: RESET,
  },
  RebootRequired: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'ForceEvict',
    meaning: 'The driver says that the GPU is unusable until the node is rebooted.',
    nextStep: REBOOT,
  },
  InitFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The driver could not initialise the GPU.',
    nextStep: RESEAT,
  },
  BarUnassigned: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The firmware or the kernel gave the GPU no address space for one of its BARs.',
    nextStep:
      'Turn on Above 4G Decoding in the firmware, or give the virtual machine a larger 64-bit MMIO window, or boot with pci=realloc. Then reboot.',
  },
  WrongKernelModule: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: "The driver's kernel modules are of a kind or a release that cannot run this GPU.",
    nextStep:
      'Install a driver that supports this GPU: the open kernel modules for Blackwell and later, the proprietary ones before Turing. A reboot alone will not help.',
  },
  PcieFatalError: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The PCIe link had a fatal error, from which the driver cannot recover.',
    nextStep: `${REBOOT} If it comes back, check the seating, riser and cable of the GPU.`,
  },
  PcieRecoveryFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    meaning: 'The kernel could not recover from a non-fatal PCIe error. The GPU may still work.',
    nextStep: `Run nvidia-smi -q. If the GPU does not answer, reboot the node. ${PCIE_PATH}`,
  },
  AllNvLinksDown: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning:
      'The GPU has no NVLink up, while others on its baseboard have. It cannot join a collective.',
    nextStep: `${REBOOT} If the links stay down, have the baseboard inspected.`,
  },
  VgpuUnlicensed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Observe',
    meaning: 'The vGPU has no licence, so the driver slows it down until work all but stops.',
    nextStep:
      'Read the log of nvidia-gridd, and check its token and its way to the licence server.',
  },
  NotVisible: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The GPU is on the bus and bound to the driver, but nvidia-smi does not list it.',
    nextStep: `Look for NVRM lines in the kernel log. ${REBOOT}`,
  },
  NvLinkFabricDown: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: 'The GPU has not joined its NVLink fabric, so CUDA cannot start on it.',
    nextStep:
      'Just after a boot, wait a few minutes. Otherwise restart nvidia-fabricmanager, and read its log. With FABRIC_MODE=1 or 2, In Progress is normal for an idle GPU.',
  },
  HardwareCheckFailed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: 'A custom check found a hardware fault. The hold waits for a person.',
    nextStep: 'Repair what the check names, then release the GPU.',
  },
  InforomCorrupt: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Taint',
    meaning: "The GPU's infoROM is corrupt.",
    nextStep: RETURN,
  },
  RemapFailure: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Drain',
    meaning: 'A bad memory row could not be remapped.',
    nextStep: RETURN,
  },
  SramThresholdExceeded: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Drain',
    meaning: 'SRAM errors have passed the threshold for a return to the vendor.',
    nextStep: RETURN,
  },
  ServiceRequired: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Drain',
    meaning: 'The driver reports a fault that needs a technician.',
    nextStep: RETURN,
  },
  FabricCritical: {
    health: 'Faulty',
    remedy: 'Replace',
    action: 'Drain',
    meaning: 'The fabric manager reports the device as critical.',
    nextStep: "Read the fabric manager's own report on the device.",
  },
  FellOffBus: {
    health: 'Lost',
    remedy: 'Reboot',
    action: 'ForceEvict',
    meaning: 'The GPU no longer answers on the PCI bus.',
    nextStep: RESEAT,
  },
  GpuMissing: {
    health: 'Lost',
    remedy: 'Reboot',
    action: 'ForceEvict',
    meaning: 'The GPU should be on this node and is not.',
    nextStep: RESEAT,
  },
  WakeFailed: {
    health: 'Lost',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'The GPU did not wake from sleep or from a reset.',
    nextStep: RESEAT,
  },
  NodeRebootRequired: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Drain',
    meaning: 'The driver asks for a reboot. Holds every GPU of the node.',
    nextStep: REBOOT,
  },
  NvSwitchFatal: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Drain',
    meaning: 'An NVSwitch logged a fatal SXid, or has shut down. Holds every GPU of the node.',
    nextStep: `${REBOOT} If it comes back, have the baseboard inspected.`,
  },
  NvSwitchLost: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Taint',
    meaning: 'An NVSwitch no longer answers on the PCI bus. Holds every GPU of the node.',
    nextStep: `${REBOOT} If it stays away, have the baseboard inspected.`,
  },
  NodeTestFailed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Taint',
    meaning: 'The node has failed an active check of all its GPUs together. Holds each of them.',
    nextStep: "Read the check's output, inspect the links that it names, and run it again.",
  },
  GpuCountLow: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    meaning: 'The node has fewer GPUs than are expected.',
    nextStep: RESEAT,
  },
  NvSwitchControllerFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    meaning: "An NVSwitch's management controller (SOE) has halted or failed.",
    nextStep: `${REBOOT} If it comes back, have the baseboard inspected.`,
  },
  NvSwitchManagerFailed: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Observe',
    meaning:
      "The NVSwitch manager (NVIDIA's Fabric Manager) did not start, so CUDA cannot start either.",
    nextStep:
      "Fix what the message names, and start nvidia-fabricmanager. Its version must be the driver's, and lspci must show every NVSwitch.",
  },
  NvLinkMulticastFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    meaning: 'The NVSwitch manager cannot set up multicast, so NCCL fails where it uses NVLS.',
    nextStep: `${REBOOT} This follows a restart of nvidia-fabricmanager without a reset of the GPUs.`,
  },
  NvLinkDiscoveryFailed: {
    health: 'Faulty',
    remedy: 'Reboot',
    action: 'Observe',
    meaning: "The driver could not find the other ends of a GPU's NVLinks.",
    nextStep: `Run nvidia-smi nvlink -s to find the GPU. ${REBOOT}`,
  },
  UnnamedGpuFault: {
    health: 'Faulty',
    remedy: 'None',
    action: 'Observe',
    meaning: 'The driver says that a GPU is lost or needs a reset, and does not say which.',
    nextStep: 'Run nvidia-smi -q to find the GPU, and look for an Xid in older kernel logs.',
  },
  NvSwitchHot: {
    ...DEGRADED,
    meaning: 'An NVSwitch has slowed its links down to keep cool.',
    nextStep: COOLING,
  },
  DriverMismatch: {
    health: 'Degraded',
    remedy: 'Reboot',
    action: 'Observe',
    meaning:
      "The driver's libraries are of another version than its kernel module. Running work goes on.",
    nextStep:
      'Reboot when running work has finished, or install the libraries of the loaded module.',
  },
  InfinibandPortDown: {
    ...DEGRADED,
    meaning: 'An InfiniBand port that should be active is not.',
    nextStep: `${PORT} If it is unplugged on purpose, set expectedInfinibandPorts.`,
  },
  InfinibandPortSlow: {
    ...DEGRADED,
    meaning: 'An InfiniBand port runs at a lower rate than it did.',
    nextStep: PORT,
  },
  InfinibandPortFlapping: {
    ...DEGRADED,
    meaning: 'An InfiniBand port keeps losing its link.',
    nextStep: PORT,
  },
  NvSwitchNotice: {
    ...NOTICE,
    meaning: 'An NVSwitch logged an error that is not fatal.',
    nextStep: NOTHING,
  },
  LibraryMismatch: {
    ...NOTICE,
    meaning: 'The driver turned away a process whose libraries are of another version.',
    nextStep:
      'If nvidia-smi works on the host, look for a container that brings its own driver libraries.',
  },
  CustomCheckError: {
    ...NOTICE,
    meaning: 'A custom check could not run, timed out or gave no verdict.',
    nextStep: "Run the check's command by hand, and mend it.",
  },
  PartialInput: {
    ...NOTICE,
    meaning: "A saved report covers only one of the node's GPUs.",
    nextStep: 'To judge the other GPUs, run nvidia-smi -q without -i.',
  },
  KernelLogUnreadable: {
    ...NOTICE,
    meaning: 'The kernel log cannot be read, so Xids go unseen.',
    nextStep: 'Run as root, with access to /dev/kmsg.',
  },
  ProcessesUnreadable: {
    ...NOTICE,
    meaning: 'Some processes could not be searched for open GPUs.',
    nextStep: "Run as root, with CAP_SYS_PTRACE, in the host's PID namespace.",
  },
  NotRestored: {
    ...NOTICE,
    meaning:
      'A daemon or setting that was paused for a reset or removal could not be brought back.',
    nextStep: 'Mend what the message names. The agent keeps trying.',
  },
  AllocationsUnreadable: {
    ...NOTICE,
    meaning: "The kubelet cannot say which pod has which of a device plugin's GPUs.",
    nextStep: "Give the agent the kubelet's socket, which --pod-resources-socket names.",
  },
  SysfsUnreadable: {
    ...NOTICE,
    meaning: 'The PCI bus cannot be listed, so a missing GPU goes unseen.',
    nextStep: "Mount the host's /sys below --host-root.",
  },
  AgentSilent: {
    ...UNKNOWN,
    meaning: "The node's agent has no report, or has stopped renewing its Lease.",
    nextStep: "Check that the node is up, then read its agent's log.",
  },
  ReadingPending: {
    ...UNKNOWN,
    meaning: 'A reading has yet to be taken or confirmed.',
    nextStep: 'Wait for the next reading.',
  },
  ReadingIncomplete: {
    ...UNKNOWN,
    meaning: 'The values that show health are missing or unreadable.',
    nextStep: 'Run nvidia-smi -q as root, and check its whole output.',
  },
  ProbeHung: {
    ...UNKNOWN,
    meaning: "nvidia-smi, or a read of the driver's files, has not returned.",
    nextStep:
      'Look for Xid 119 or 120 in the kernel log. A driver that stays stuck needs a reboot.',
  },
  ProbeFailed: {
    ...UNKNOWN,
    meaning: 'nvidia-smi is missing, or failed without blaming this GPU.',
    nextStep:
      'Run nvidia-smi on the host. If it works there, restart the container in which it failed.',
  },
  DriverNotBound: {
    ...UNKNOWN,
    meaning: 'The GPU is not bound to the NVIDIA driver: not loaded yet, or passed through.',
    nextStep: 'Load the NVIDIA driver, unless the GPU is meant for a virtual machine.',
  },
  DriverNotLoaded: {
    ...UNKNOWN,
    meaning: "The driver's kernel module got no GPU, and did not load.",
    nextStep:
      'Run lspci -k -d 10de:. If nouveau or vfio-pci has the GPUs and should not, unload it, and load the NVIDIA driver again.',
  },
  Draining: {
    ...UNKNOWN,
    meaning: 'The GPU was hidden with `nvidia-smi drain`.',
    nextStep: 'To bring it back, run nvidia-smi drain -m 0, with -p and its address.',
  },
  DriverUpgrade: {
    ...UNKNOWN,
    meaning:
      'The GPU Operator is upgrading the driver or changing MIG. The driver is left alone meanwhile.',
    nextStep: 'Wait for the upgrade to finish.',
  },
  DriverUpgradeOverrun: {
    ...UNKNOWN,
    meaning: 'That upgrade has failed, or has outlasted its time limit.',
    nextStep: "Read the logs of the GPU Operator, and of the node's driver pod.",
  },
  DiagnosticError: {
    ...UNKNOWN,
    meaning:
      'A saved `dcgmi diag` could not run, or failed without showing a fault of the hardware.',
    nextStep: 'Mend what the message names, and run the diagnostic again.',
  },
  NoGpu: {
    ...UNKNOWN,
    meaning: '`gpuwarden check` found no NVIDIA GPU on the host.',
    nextStep: 'If there should be one, look for it with lspci -d 10de:.',
  },
  UnrecognisedDriverError: {
    ...UNKNOWN,
    meaning: '`gpuwarden check` found an error line of the driver that no rule understands.',
    nextStep:
      "Read the lines around it, check the output of nvidia-smi -q, and search for it in NVIDIA's bug reports.",
  },
  UnrecognisedInput: {
    ...UNKNOWN,
    meaning: '`gpuwarden check` could not make sense of a file, or of a part of it.',
    nextStep: 'Save the whole output of nvidia-smi -q and of dmesg, and check those.',
  },
} satisfies ReasonRows;

export type Reason = keyof typeof ROWS;
export const REASONS = Object.keys(ROWS) as [Reason, ...Reason[]];

export type PolicyRow = Required<ReasonRow>;

function withFaultClass({
  health,
  remedy,
  action,
  faultClass = 'Hardware',
  meaning,
  nextStep,
}: ReasonRow): PolicyRow {
  return { health, remedy, action, faultClass, meaning, nextStep };
}

/** The default policy: what follows from each reason. */
export const POLICY_TABLE = withFallback(
  Object.fromEntries(REASONS.map((reason) => [reason, withFaultClass(ROWS[reason])])) as Record<
    Reason,
    PolicyRow
  >,
  withFaultClass({
    ...UNKNOWN,
    meaning: 'Another release of gpuwarden made this finding, and this one does not know it.',
    nextStep: 'Read its message, or look the reason up in the manual of the release that made it.',
  }),
);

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
