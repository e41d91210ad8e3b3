import type { GpuVendor } from '../gpu-vendor.ts';
import { classifyHolder } from './holders.ts';
import { namesGpus } from './host/device-ids.ts';
import { NvidiaDriver } from './host/driver.ts';
import { describeUpgradeStep } from './kubernetes/gpu-operator.ts';
import { DriverMessages } from './log/driver-messages.ts';
import { NVIDIA_NAMES } from './names.ts';
import { NVIDIA_PROFILE } from './profile.ts';

export const NVIDIA: GpuVendor = {
  profile: NVIDIA_PROFILE,
  names: NVIDIA_NAMES,
  pciVendorId: '0x10de',
  // The minors above belong to the control devices.
  deviceFiles: { prefix: 'nvidia', major: 195, highestMinor: 247, probe: NVIDIA_NAMES.tool },
  classifyHolder,
  namesGpus,
  describeUpgradeStep,
  newLogParser: () => new DriverMessages(),
  openDriver: (settings, needs, restored) => new NvidiaDriver(settings, needs, restored),
  loadSavedFormats: async () => (await import('./saved/formats.ts')).SAVED_FORMATS,
  findBugReportTool: async (settings) =>
    (await import('./host/bug-report.ts')).findBugReportTool(settings),
};
