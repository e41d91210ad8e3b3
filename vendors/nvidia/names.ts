import type { VendorNames } from '../../checks/visibility.ts';

export const NVIDIA_NAMES: VendorNames = {
  vendor: 'NVIDIA',
  tool: 'nvidia-smi',
  kernelDriver: 'nvidia',
  driverFiles: '/proc/driver/nvidia',
  loggedErrors: 'Xids',
};
