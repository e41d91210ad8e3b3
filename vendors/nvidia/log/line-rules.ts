// The faults that have no Xid, by the words of NVIDIA's driver and of the kernel's PCI code.
import type { Reason } from '../../../model/reasons.ts';
import { POWER_CABLE_XID } from '../../../model/xid-catalog.ts';

export interface LineRule {
  /** Its first group is the GPU's address. Without one, the GPU is the one that the last lines named. */
  pattern: RegExp;
  reason: Reason;
  message: string;
  /** The Xid that stands for the same fault. */
  xid?: number;
  isIndirect?: boolean;
  isAtProbe?: boolean;
  endsLoad?: boolean;
}

const ADDRESS = '((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}(?:\\.\\d)?)';
const line = (source: string) => new RegExp(source.replace('ADDRESS', ADDRESS), 'i');

const FELL_OFF = {
  reason: 'FellOffBus',
  message: 'The GPU has fallen off the bus',
  xid: 79,
} as const;
const PROBE_FAILED = {
  reason: 'InitFailed',
  message: 'The driver could not take the GPU on: its probe failed',
  isAtProbe: true,
} as const;

export const GPU_RULES: LineRule[] = [
  {
    pattern: line('^NVRM: GPU (?:at )?(?:PCI:)?ADDRESS:? (?:GPU )?has fallen off the bus'),
    ...FELL_OFF,
  },
  { pattern: /^NVRM: fallen off the bus and is not responding/, ...FELL_OFF, isAtProbe: true },
  {
    pattern: line('^NVRM: (?:GPU ADDRESS: )?GPU does not have the necessary power cables'),
    reason: 'ServiceRequired',
    message: 'A power cable of the GPU is not connected',
    xid: POWER_CABLE_XID,
  },
  {
    pattern: /^NVRM: .{0,100}requires use of the NVIDIA open kernel modules/,
    reason: 'WrongKernelModule',
    message: "The GPU needs NVIDIA's open kernel modules, and the proprietary ones are loaded",
  },
  {
    pattern: /^NVRM: .{0,100}is not supported by open\b/,
    reason: 'WrongKernelModule',
    message: "The GPU needs NVIDIA's proprietary kernel modules, and the open ones are loaded",
    isAtProbe: true,
  },
  {
    pattern: /^NVRM: .{0,100}is not supported by the(?: [\d.]+)?(?: NVIDIA|$)/,
    reason: 'WrongKernelModule',
    message: 'This release of the driver does not support the GPU',
    isAtProbe: true,
  },
  {
    pattern: line('^NVRM: BAR\\d is \\d+M @ 0x[0-9a-f]+ \\(PCI:ADDRESS\\)'),
    reason: 'BarUnassigned',
    message: 'A PCI memory region (BAR) of the GPU has no valid address, so the driver gave it up',
    isAtProbe: true,
  },
  { pattern: line('^nvidia: probe of ADDRESS failed'), ...PROBE_FAILED },
  { pattern: line('^nvidia ADDRESS: probe with driver nvidia failed'), ...PROBE_FAILED },
  {
    // The second number is the driver's status, here NV_ERR_NO_MEMORY.
    pattern: line('^NVRM: GPU ADDRESS: RmInitAdapter failed! \\(0x\\w+:0x51:'),
    reason: 'InitFailed',
    message: 'The driver could not initialise the GPU, for lack of memory on the host',
  },
  {
    pattern: line('^NVRM: GPU ADDRESS: (?:RmInitAdapter|rm_init_adapter) failed'),
    reason: 'InitFailed',
    message: 'The driver could not initialise the GPU',
  },
  {
    pattern: line('^NVRM: Rate limiting GSP RPC error prints for GPU at PCI:ADDRESS '),
    reason: 'FatalXid',
    message:
      "Calls to the GPU's firmware keep timing out, and the driver says that it needs a reset",
    xid: 119,
    isIndirect: true,
  },
  {
    pattern: line(
      "^nvidia ADDRESS: (?:(?:Unable to|can't) change power state from \\w+ to D0.{1,20}inaccessible|not ready \\d+ms after [\\w >-]{1,30}; giving up)",
    ),
    reason: 'WakeFailed',
    message: 'The GPU did not wake: its PCI configuration space cannot be read',
  },
  {
    pattern: line(
      "^nvidia ADDRESS: (?:AER: )?(?:can't recover|device has no AER-aware driver|PCIe Bus Error: severity=Uncorrect\\w+ \\(Fatal\\))",
    ),
    reason: 'PcieFatalError',
    message: 'The PCIe link had an uncorrectable error, and the driver cannot recover from it',
  },
  {
    pattern: line('^nvidia ADDRESS: (?:AER: )?PCIe Bus Error: severity=Uncorrect'),
    reason: 'PcieErrors',
    message: 'The PCIe link had an uncorrectable error that was not fatal',
  },
];

export const NODE_RULES: LineRule[] = [
  {
    pattern: /^NVRM.{0,80}uvm encountered global fatal error/,
    reason: 'NodeRebootRequired',
    message: "The driver's unified memory module (UVM) had a fatal error, and asks for a reboot",
  },
  {
    pattern: /^NVRM.{0,80}(Failed to update Rx Detect Link mask|postRxDetLinkMask failed)/,
    reason: 'NvLinkDiscoveryFailed',
    message: 'NVLink discovery has failed. The driver does not say for which GPU',
  },
  {
    pattern:
      /^NVRM.*(NV_ERR_RESET_REQUIRED|rpcSendMessage failed with status 0x0*62\b|Memory Subsystem Error detected)/,
    reason: 'UnnamedGpuFault',
    message: 'The driver says that a GPU needs a reset, and does not say which',
  },
  {
    pattern:
      /^NVRM.*(NV_ERR_GPU_IS_LOST|rpcSendMessage failed with status 0x0*f\b|GPU lost from the bus|Possible bad register read.{0,40}regvalue: 0xffffffff)/,
    reason: 'UnnamedGpuFault',
    message: 'The driver says that a GPU is lost, and does not say which',
  },
  {
    pattern:
      /^NVRM: (The NVIDIA probe routine was not called|No NVIDIA (devices|graphics adapter) probed)/,
    reason: 'DriverNotLoaded',
    message: 'The driver did not load: another one, such as nouveau or vfio-pci, has the GPUs',
  },
  {
    pattern: /^NVRM: None of the NVIDIA (devices|graphics adapters) were initialized/,
    reason: 'DriverNotLoaded',
    message: 'The driver did not load: it could initialise none of the GPUs',
    endsLoad: true,
  },
  {
    pattern: /^NVRM: .{0,100}supported through the NVIDIA \S+ Legacy drivers/,
    reason: 'DriverNotLoaded',
    message: 'The driver did not load: the GPU is too old for it, and needs a legacy driver',
  },
  {
    pattern: /^NVRM: No NVIDIA (GPU|graphics adapter) found/,
    reason: 'DriverNotLoaded',
    message: 'The driver did not load: it found no GPU that it supports',
  },
  {
    pattern: /^NVRM: API mismatch/,
    reason: 'LibraryMismatch',
    message: "A process's driver libraries were of another version than the kernel module",
  },
];
