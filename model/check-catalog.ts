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
    reads: "`/dev/kmsg`, from the start of the boot: Xids, SXids and the driver's own messages",
    reasons: [
      'FellOffBus',
      'FatalXid',
      'ResetRequired',
      'RebootRequired',
      'NodeRebootRequired',
      'DrainAndReset',
      'RemapPending',
      'RemapFailure',
      'ServiceRequired',
      'InitFailed',
      'NvSwitchFatal',
      'UnknownRecoveryAction',
      'ApplicationXid',
      'XidNotice',
      'XidWarning',
      'NvSwitchNotice',
      'LibraryMismatch',
      'EarlierFault',
      'KernelLogUnreadable',
    ],
  },
  memory: {
    reads: 'nvidia-smi: ECC errors since the last reset, row remapping and page retirement',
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
      'UnknownRecoveryAction',
    ],
  },
  inforom: { reads: "nvidia-smi's warning about a GPU's infoROM", reasons: ['InforomCorrupt'] },
  slowdown: {
    reads: 'nvidia-smi: clock event reasons and temperature',
    reasons: ['ClockSlowdown', 'ThermalSlowdown', 'HighTemperature'],
  },
  pcie: {
    reads: 'sysfs and nvidia-smi: link width, link speed and AER counters',
    reasons: ['PcieLinkNarrow', 'PcieLinkSlow', 'PcieErrors'],
  },
  nvlink: {
    reads: "`nvidia-smi nvlink -s`, each GPU's fabric state, and the NVSwitches in sysfs",
    reasons: ['NvLinkDown', 'NvLinkFabricDown', 'NvLinkFabricDegraded', 'NvSwitchLost'],
  },
  infiniband: {
    reads: '`/sys/class/infiniband`: state, rate and link losses of each port',
    reasons: ['InfinibandPortDown', 'InfinibandPortSlow', 'InfinibandPortFlapping'],
  },
  mig: { reads: 'nvidia-smi: the current and the pending MIG mode', reasons: ['MigModeMismatch'] },
  driver: {
    reads: "nvidia-smi's errors, and the Node's label `nvidia.com/gpu-driver-upgrade-state`",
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
    reads: 'The output of ActiveChecks, and saved `dcgmi diag -j`',
    reasons: ['ActiveCheckFailed', 'NodeTestFailed', 'DiagnosticError'],
  },
  prepare: {
    reads: "The kubelet's `FailedPrepareDynamicResources` Events",
    reasons: ['PrepareFailed', 'PrepareBlocked'],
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
