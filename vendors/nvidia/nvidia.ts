import { scanHolders } from '../../adapters/host/holder-scan.ts';
import type { GpuVendor } from '../gpu-vendor.ts';
import { classifyHolder } from './holders.ts';
import { namesGpus } from './host/device-ids.ts';
import { NvidiaDriver } from './host/driver.ts';
import { describeUpgradeStep } from './kubernetes/gpu-operator.ts';
import { DriverMessages } from './log/driver-messages.ts';
import { NVIDIA_NAMES } from './names.ts';
import { NVIDIA_PROFILE } from './profile.ts';

// The minors above belong to the control devices.
const DEVICE_FILES = { prefix: 'nvidia', major: 195, highestMinor: 247, probe: NVIDIA_NAMES.tool };

export const NVIDIA: GpuVendor = {
  profile: NVIDIA_PROFILE,
  names: NVIDIA_NAMES,
  pciVendorId: '0x10de',
  scanHolders: (hostRoot, pids, slice) => scanHolders(hostRoot, DEVICE_FILES, pids, slice),
  classifyHolder,
  namesGpus,
  describeUpgradeStep,
  newLogParser: () => new DriverMessages(),
  openDriver: (settings, needs, restored) => new NvidiaDriver(settings, needs, restored),
  findBugReportTool: async (settings) =>
    (await import('./host/bug-report.ts')).findBugReportTool(settings),
};
