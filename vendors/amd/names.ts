import type { VendorNames } from '../../checks/visibility.ts';

export const AMD_NAMES: VendorNames = {
  vendor: 'AMD',
  tool: 'amdgpu',
  kernelDriver: 'amdgpu',
  driverFiles: "amdgpu's files in sysfs",
  loggedErrors: "the driver's errors and resets",
};
