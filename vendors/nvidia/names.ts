import type { VendorNames } from '../../checks/visibility.ts';

export const NVIDIA_NAMES: VendorNames = {
  vendor: 'NVIDIA',
  tool: 'nvidia-smi',
  kernelDriver: 'nvidia',
};
