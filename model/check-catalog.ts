import type { Reason } from './reasons.ts';

interface CheckEntry {
  reads: string;
  reasons: Reason[];
}

/** Every check, with what it reads and the reasons that it can give. */
export const CHECK_CATALOG = {
  visibility: {
    reads: 'sysfs, `/proc/driver/nvidia` and nvidia-smi: whether each GPU is there and answers',
    reasons: [
      'FellOffBus',
      'GpuMissing',
      'NotVisible',
      'GpuCountLow',
      'DriverNotBound',
      'Draining',
      'ProbeHung',
      'ProbeFailed',
      'ReadingPending',
      'ReadingIncomplete',
      'SensorUnreadable',
      'SysfsUnreadable',
      'NoGpu',
    ],
  },
  'kernel-log': {
    reads:
      "`/dev/kmsg`, from the start of the boot: Xids, SXids, the driver's own messages and the kernel's about its devices",
    reasons: [
      'FellOffBus',
      'FatalXid',
      'ResetRequired',
      'RebootRequired',
      'NodeRebootRequired',
      'DrainAndReset',
      'DrainP2P',
      'RemapPending',
      'RemapFailure',
      'ServiceRequired',
      'InitFailed',
      'BarUnassigned',
      'WrongKernelModule',
      'WakeFailed',
      'PcieFatalError',
      'PcieRecoveryFailed',
      'PcieErrors',
      'UnnamedGpuFault',
      'NvLinkDiscoveryFailed',
      'DriverNotLoaded',
      'NvSwitchFatal',
      'NvSwitchControllerFailed',
      'NvSwitchHot',
      'UnknownRecoveryAction',
      'ApplicationXid',
      'ContainedError',
      'XidNotice',
      'XidWarning',
      'NvSwitchNotice',
      'LibraryMismatch',
      'EarlierFault',
      'UnrecognisedDriverError',
      'KernelLogUnreadable',
    ],
  },
  memory: {
    reads:
      'nvidia-smi: ECC errors since the last reset, row remapping, page retirement, and channel and TPC repairs',
    reasons: [
      'UncorrectableEcc',
      'RemapPending',
      'RemapFailure',
      'SramThresholdExceeded',
      'ServiceRequired',
      'MemoryWear',
    ],
  },
  'recovery-action': {
    reads: 'nvidia-smi: `gpu_recovery_action`, and `reset_status.*` on older drivers',
    reasons: [
      'ResetRequired',
      'RebootRequired',
      'NodeRebootRequired',
      'DrainAndReset',
      'DrainP2P',
      'UnknownRecoveryAction',
    ],
  },
  inforom: {
    reads: "nvidia-smi: the infoROM's checksum, and the warning about it",
    reasons: ['InforomCorrupt'],
  },
  licence: { reads: "`nvidia-smi -q`: a vGPU's licence", reasons: ['VgpuUnlicensed'] },
  slowdown: {
    reads: 'nvidia-smi: clock event reasons and temperature',
    reasons: ['ClockSlowdown', 'ThermalSlowdown', 'HighTemperature'],
  },
  pcie: {
    reads: 'sysfs and nvidia-smi: link width, link speed and AER counters',
    reasons: ['PcieLinkNarrow', 'PcieLinkSlow', 'PcieErrors'],
  },
  nvlink: {
    reads:
      "`nvidia-smi nvlink -s`, each GPU's fabric state, the NVSwitches in sysfs, and their manager's log",
    reasons: [
      'NvLinkDown',
      'AllNvLinksDown',
      'NvLinkFabricDown',
      'NvLinkFabricDegraded',
      'NvSwitchLost',
      'NvSwitchManagerFailed',
      'NvLinkMulticastFailed',
    ],
  },
  infiniband: {
    reads: '`/sys/class/infiniband`: state, rate and link losses of each port',
    reasons: ['InfinibandPortDown', 'InfinibandPortSlow', 'InfinibandPortFlapping'],
  },
  mig: { reads: 'nvidia-smi: the current and the pending MIG mode', reasons: ['MigModeMismatch'] },
  driver: {
    reads: "nvidia-smi's errors, and the GPU Operator's labels on the Node",
    reasons: ['DriverMismatch', 'DriverUpgrade', 'DriverUpgradeOverrun'],
  },
  holders: {
    reads: '`/proc/*/fd`: processes with `/dev/nvidiaN` open, and their pods',
    reasons: ['LeftoverProcess', 'ProcessesUnreadable'],
  },
  allocations: {
    reads: "The kubelet's pod-resources socket, where a device plugin hands out GPUs",
    reasons: ['AllocationsUnreadable'],
  },
  custom: {
    reads: 'The commands of `customChecks`',
    reasons: ['HardwareCheckFailed', 'WorkloadCheckFailed', 'CustomCheckError'],
  },
  active: {
    reads: 'The output of ActiveChecks, and saved `dcgmi diag`',
    reasons: ['ActiveCheckFailed', 'NodeTestFailed', 'DiagnosticError'],
  },
  prepare: {
    reads: "The kubelet's `FailedPrepareDynamicResources` Events",
    reasons: ['PrepareFailed', 'PrepareBlocked'],
  },
  evictions: {
    reads:
      "New pods on a GPU that has had a NoExecute taint, and the taints that could explain Kubernetes' eviction of one",
    reasons: ['StaleEviction'],
  },
  fabric: {
    reads: "The composable fabric's manager: what it says of each attached GPU",
    reasons: ['FabricCritical'],
  },
  agent: {
    reads: "The agent's Lease, and what it has paused",
    reasons: ['AgentSilent', 'NotRestored'],
  },
  input: {
    reads: 'The files given to `gpuwarden check`',
    reasons: ['UnrecognisedInput', 'PartialInput'],
  },
} satisfies Record<string, CheckEntry>;

export type Check = keyof typeof CHECK_CATALOG;
export const CHECKS = Object.keys(CHECK_CATALOG) as [Check, ...Check[]];
