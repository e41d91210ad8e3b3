// The lab reads the slices of its AMD plugin by itself, so that it can disagree with the product.
import { slicesOf } from '../../model/resources/dra.ts';

export const AMD_DRIVER = 'gpu.amd.com';

export const AMD_SLICES = slicesOf(AMD_DRIVER, (attribute) => ({
  gpuUuid: undefined,
  isPassthrough: false,
  pciAddress: attribute('pciAddr') ?? attribute('parentPciAddr'),
}));
