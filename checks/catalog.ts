// For the reference: all that can make a finding.
import type { Reason } from '../model/reasons.ts';
import { GPU_CHECKS, NODE_CHECKS } from './all-checks.ts';

export interface CatalogEntry {
  group?: string;
  reads: string;
  reasons: Reason[];
}

/** These follow a log, run a command or watch the cluster, and so are no function of readings. */
const OTHER_SOURCES: Record<string, CatalogEntry> = {
  visibility: {
    reads:
      'sysfs, and for NVIDIA `/proc/driver/nvidia` and nvidia-smi: whether each GPU is there and answers',
    reasons: [
      'FellOffBus',
      'GpuMissing',
      'NotVisible',
      'DriverNotBound',
      'Draining',
      'ProbeHung',
      'DriverHung',
      'ProbeFailed',
      'ReadingPending',
      'RemovedForDetach',
      'ReadingIncomplete',
      'SysfsUnreadable',
      'GpusNotWatched',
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
      'XidStorm',
      'NvSwitchNotice',
      'LibraryMismatch',
      'UncorrectableError',
      'FatalGpuError',
      'GpuHang',
      'DriverResetting',
      'DriverResetDisabled',
      'DriverResetFailed',
      'ResetByDriver',
      'BadPageLimit',
      'MemoryWear',
      'CorrectedError',
      'ApplicationFault',
      'ThermalSlowdown',
      'CriticalTemperature',
      'EarlierFault',
      'UnrecognisedDriverError',
      'KernelLogUnreadable',
    ],
  },
  'server-log': {
    reads:
      "`/dev/kmsg`: the kernel's messages about processors, memory, disks and network adapters",
    reasons: [
      'UncorrectedMemoryError',
      'CorrectedMemoryErrors',
      'MachineCheck',
      'HardwareError',
      'DiskFailed',
      'DiskResetting',
      'DiskErrors',
      'RaidFailed',
      'RaidDegraded',
      'FilesystemReadOnly',
      'NetworkAdapterFailed',
      'NetworkAdapterUnhealthy',
      'TransceiverHot',
      'EarlierServerFault',
    ],
  },
  'switch-manager': {
    group: 'nvlink',
    reads: "The NVSwitch manager's log",
    reasons: ['NvSwitchManagerFailed', 'NvLinkMulticastFailed'],
  },
  holders: {
    reads:
      '`/proc/*/fd`: processes with `/dev/nvidiaN` open, and their pods. For AMD, the processes that KFD lists',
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
  kubelet: {
    reads:
      "The Node's condition `Ready`, which Kubernetes makes `Unknown` once a kubelet is silent",
    reasons: ['KubeletSilent'],
  },
  agent: {
    reads: "The agent's Lease, and what it has paused",
    reasons: ['AgentSilent', 'NotRestored'],
  },
  input: {
    reads: 'The files given to `gpuwarden check`',
    reasons: ['UnrecognisedInput', 'PartialInput'],
  },
};

export const CHECK_CATALOG: Record<string, CatalogEntry> = {
  ...Object.fromEntries([...GPU_CHECKS, ...NODE_CHECKS].map((check) => [check.name, check])),
  ...OTHER_SOURCES,
};
