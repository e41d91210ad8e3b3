import { checkDriver, visibilityFinding, type VendorNames } from '../checks/visibility.ts';
import type { SavedGpu } from './saved-gpu.ts';

export interface BusGpu {
  /** Only `lspci -k` and `-v` name it. */
  driver?: string;
  /** It is such a listing, and names no driver. */
  isUnbound?: boolean;
}

/** What to say of each GPU that lspci shows and the vendor's tool leaves out. */
export function unlistedGpus(
  { onBus, toolFoundNone }: { onBus: Map<string, BusGpu>; toolFoundNone: boolean },
  known: SavedGpu[],
  names: VendorNames,
) {
  const listed = known.flatMap(({ isListed, pciAddress }) => (isListed && pciAddress) || []);
  if (listed.length === 0 && !toolFoundNone) return [];
  const unlisted = [...onBus].filter(([address]) => !listed.includes(address));
  return unlisted.flatMap(([pciAddress, { driver, isUnbound }]) => {
    const gpu = known.findLast((other) => other.pciAddress === pciAddress);
    if (gpu?.isExplained || isVirtualFunction(pciAddress, onBus)) return [];
    const isBound = !isUnbound;
    const bus = { pciAddress, driver, answers: true };
    const finding =
      isBound && (driver ?? names.kernelDriver) === names.kernelDriver
        ? visibilityFinding('NotVisible', `lspci shows the GPU, but ${names.tool} does not list it`)
        : checkDriver({ presence: 'OnBus', bus, isBound }, names);
    return finding ? [{ pciAddress, gpu, finding }] : [];
  });
}

/** They follow their GPU on its bus. A virtual machine has all its devices on bus 0, behind the host bridge. */
function isVirtualFunction(address: string, onBus: Map<string, BusGpu>): boolean {
  const first = address.replace(/..\..$/, '00.0');
  return first !== address && onBus.has(first);
}
