// The lab reads the slices of its NVIDIA plugin by itself, so that it can disagree with the product.
import { slicesOf } from '../../model/resources/dra.ts';

export const NVIDIA_DRIVER = 'gpu.nvidia.com';

export const NVIDIA_SLICES = slicesOf(NVIDIA_DRIVER, (attribute) => {
  const isPassthrough = attribute('type') === 'vfio';
  const uuid = attribute('parentUUID') || attribute('uuid') || undefined;
  return { gpuUuid: isPassthrough ? undefined : uuid, isPassthrough };
});
