import type { Finding } from './finding.ts';
import { withFallback } from './open-enum.ts';
import type { Reason } from './reasons.ts';
import { POWER_CABLE_XID } from './xid-catalog.ts';

const RESET =
  'Stop what runs on the GPU, then run nvidia-smi --gpu-reset -i with its UUID or address.';
const RESET_WHEN_IDLE =
  'Let running work finish, then run nvidia-smi --gpu-reset -i with its UUID or address.';
const REBOOT = 'Drain the node and reboot it.';
const RESEAT = `${REBOOT} If the GPU stays away, check its seating, riser and power cables.`;
const RETURN =
  'Take the GPU out of service, run nvidia-bug-report.sh, and send the report to the vendor.';
const PCIE_PATH = 'When the node is next down, check the seating, riser and cable of the GPU.';
const COOLING =
  'Check fans, airflow and inlet temperature. On many GPUs at once, suspect the chassis.';
const PORT = "Check the port's cable, transceiver and switch port.";
const NOTHING = 'Nothing needs doing.';

/** What a person should do about each finding, in plain words. */
export const NEXT_STEPS: Record<Reason, string> = {
  ApplicationXid: 'Look at the job that crashed. The GPU needs nothing.',
  ContainedError:
    'Start the job again; it was not at fault. If nvidia-smi -q shows a pending remap, reset the GPU once it is idle.',
  XidNotice: NOTHING,
  XidWarning: "If it keeps coming, look the code up in NVIDIA's Xid catalog.",
  LeftoverProcess: 'Stop the process, unless it should be there.',
  WorkloadCheckFailed: 'Clear up what the check names. It ends once the check passes.',
  PrepareBlocked: "Read the pod's Events, then mend its claim or NVIDIA's DRA plugin.",
  SensorUnreadable: 'Run nvidia-smi -q, which says why the sensor cannot be read.',
  EarlierFault: 'Nothing needs doing now. If it comes back, have the hardware inspected.',

  UnknownRecoveryAction: "Look the action up in NVIDIA's documentation of nvidia-smi.",
  ClockSlowdown: 'Check the power supplies and cables. On many GPUs at once, suspect the chassis.',
  ThermalSlowdown: COOLING,
  HighTemperature: COOLING,
  PcieLinkNarrow: `${PCIE_PATH} If it is wired that way, set expectedPcieWidth.`,
  PcieLinkSlow: `${PCIE_PATH} If it is wired that way, set expectedPcieGeneration.`,
  PcieErrors: PCIE_PATH,
  NvLinkDown: `${REBOOT} If the link stays down, have the baseboard or bridge inspected.`,
  NvLinkFabricDegraded: "Read the NVSwitch manager's log, and check the switch trays.",
  MigModeMismatch: 'Set the mode with nvidia-smi -mig, then reset the idle GPU to apply it.',
  MemoryWear: 'Plan a replacement. The GPU still computes correctly.',

  RemapPending: RESET_WHEN_IDLE,
  DrainAndReset: RESET_WHEN_IDLE,
  DrainP2P:
    'Let running work finish, then read the recovery action again. Reset the GPU only if it is still Drain P2P.',
  UncorrectableEcc: RESET_WHEN_IDLE,
  StaleEviction: 'Restart kube-controller-manager, then run gpuwarden undrain on the GPU.',
  PrepareFailed: "Reset the GPU and restart NVIDIA's DRA plugin. Its log has the error.",
  ActiveCheckFailed:
    'Reset the idle GPU and run the check again. If it still fails, have it inspected.',
  FatalXid: RESET,
  ResetRequired: RESET,
  RebootRequired: REBOOT,
  InitFailed: RESEAT,
  BarUnassigned:
    'Turn on Above 4G Decoding in the firmware, or give the virtual machine a larger 64-bit MMIO window, or boot with pci=realloc. Then reboot.',
  WrongKernelModule:
    'Install a driver that supports this GPU: the open kernel modules for Blackwell and later, the proprietary ones before Turing. A reboot alone will not help.',
  PcieFatalError: `${REBOOT} If it comes back, check the seating, riser and cable of the GPU.`,
  PcieRecoveryFailed: `Run nvidia-smi -q. If the GPU does not answer, reboot the node. ${PCIE_PATH}`,
  AllNvLinksDown: `${REBOOT} If the links stay down, have the baseboard inspected.`,
  VgpuUnlicensed:
    'Read the log of nvidia-gridd, and check its token and its way to the licence server.',
  NotVisible: `Look for NVRM lines in the kernel log. ${REBOOT}`,
  NvLinkFabricDown:
    'Just after a boot, wait a few minutes. Otherwise restart nvidia-fabricmanager, and read its log. With FABRIC_MODE=1 or 2, In Progress is normal for an idle GPU.',
  HardwareCheckFailed: 'Repair what the check names, then release the GPU.',
  InforomCorrupt: RETURN,
  RemapFailure: RETURN,
  SramThresholdExceeded: RETURN,
  ServiceRequired: RETURN,
  FabricCritical: "Read the fabric manager's own report on the device.",
  FellOffBus: RESEAT,
  GpuMissing: RESEAT,
  WakeFailed: RESEAT,

  NodeRebootRequired: REBOOT,
  NvSwitchFatal: `${REBOOT} If it comes back, have the baseboard inspected.`,
  NvSwitchLost: `${REBOOT} If it stays away, have the baseboard inspected.`,
  NodeTestFailed: "Read the check's output, inspect the links that it names, and run it again.",
  GpuCountLow: RESEAT,
  NvSwitchControllerFailed: `${REBOOT} If it comes back, have the baseboard inspected.`,
  NvSwitchManagerFailed:
    "Fix what the message names, and start nvidia-fabricmanager. Its version must be the driver's, and lspci must show every NVSwitch.",
  NvLinkMulticastFailed: `${REBOOT} This follows a restart of nvidia-fabricmanager without a reset of the GPUs.`,
  NvLinkDiscoveryFailed: `Run nvidia-smi nvlink -s to find the GPU. ${REBOOT}`,
  UnnamedGpuFault: 'Run nvidia-smi -q to find the GPU, and look for an Xid in older kernel logs.',
  NvSwitchHot: COOLING,
  DriverMismatch:
    'Reboot when running work has finished, or install the libraries of the loaded module.',
  InfinibandPortDown: `${PORT} If it is unplugged on purpose, set expectedInfinibandPorts.`,
  InfinibandPortSlow: PORT,
  InfinibandPortFlapping: PORT,
  NvSwitchNotice: NOTHING,
  LibraryMismatch:
    'If nvidia-smi works on the host, look for a container that brings its own driver libraries.',
  CustomCheckError: "Run the check's command by hand, and mend it.",
  PartialInput: 'To judge the other GPUs, run nvidia-smi -q without -i.',
  KernelLogUnreadable: 'Run as root, with access to /dev/kmsg.',
  ProcessesUnreadable: "Run as root, with CAP_SYS_PTRACE, in the host's PID namespace.",
  NotRestored: 'Mend what the message names. The agent keeps trying.',
  AllocationsUnreadable: "Give the agent the kubelet's socket, which --pod-resources-socket names.",
  SysfsUnreadable: "Mount the host's /sys below --host-root.",

  AgentSilent: "Check that the node is up, then read its agent's log.",
  ReadingPending: 'Wait for the next reading.',
  ReadingIncomplete: 'Run nvidia-smi -q as root, and check its whole output.',
  ProbeHung: 'Look for Xid 119 or 120 in the kernel log. A driver that stays stuck needs a reboot.',
  ProbeFailed:
    'Run nvidia-smi on the host. If it works there, restart the container in which it failed.',
  DriverNotBound: 'Load the NVIDIA driver, unless the GPU is meant for a virtual machine.',
  DriverNotLoaded:
    'Run lspci -k -d 10de:. If nouveau or vfio-pci has the GPUs and should not, unload it, and load the NVIDIA driver again.',
  Draining: 'To bring it back, run nvidia-smi drain -m 0, with -p and its address.',
  DriverUpgrade: 'Wait for the upgrade to finish.',
  DriverUpgradeOverrun: "Read the logs of the GPU Operator, and of the node's driver pod.",
  DiagnosticError: 'Mend what the message names, and run the diagnostic again.',
  NoGpu: 'If there should be one, look for it with lspci -d 10de:.',
  UnrecognisedDriverError:
    "Read the lines around it, check the output of nvidia-smi -q, and search for it in NVIDIA's bug reports.",
  UnrecognisedInput: 'Save the whole output of nvidia-smi -q and of dmesg, and check those.',
};

const STEP_BY_REASON = withFallback(
  NEXT_STEPS,
  'Read its message, or look the reason up in the manual of the release that made it.',
);

export function nextStepFor({ reason, xid }: Pick<Finding, 'reason' | 'xid'>): string {
  return xid === POWER_CABLE_XID && reason === 'ServiceRequired'
    ? "Power the node off, and connect or reseat the GPU's power cables. A reboot alone will not help."
    : STEP_BY_REASON[reason];
}
