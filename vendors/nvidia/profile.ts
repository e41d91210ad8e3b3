import type { VendorProfile } from '../vendor-profile.ts';
import { isMonitorInPod, isPausableDaemon } from './holders.ts';

export const NVIDIA_PROFILE: VendorProfile = {
  name: 'NVIDIA',
  draDriver: 'gpu.nvidia.com',
  deviceFile: (minor) => `/dev/nvidia${minor}`,
  isPausableDaemon,
  isMonitorInPod,
};
