import { checkDriver, visibilityFinding } from '../checks/visibility.ts';
import { SavedGpu } from './saved-gpu.ts';

export interface BusGpu {
  /** Only `lspci -k` and `-v` name it. */
  driver?: string;
  /** It is such a listing, and names no driver. */
  isUnbound?: boolean;
}

/** Marks the GPUs that lspci shows and nvidia-smi leaves out, and returns those not known before. */
export function unlistedGpus(
  onBus: Map<string, BusGpu>,
  known: SavedGpu[],
  smiFoundNone: boolean,
): SavedGpu[] {
  const listed = known.flatMap(({ isListed, pciAddress }) => (isListed && pciAddress) || []);
  if (listed.length === 0 && !smiFoundNone) return [];
  const unlisted = [...onBus].filter(([address]) => !listed.includes(address));
  return unlisted.flatMap(([pciAddress, { driver, isUnbound }]) => {
    const gpu = known.findLast((other) => other.pciAddress === pciAddress);
    if (gpu?.isExplained || isVirtualFunction(pciAddress, onBus)) return [];
    const isBound = !isUnbound;
    const finding =
      isBound && (driver ?? 'nvidia') === 'nvidia'
        ? visibilityFinding('NotVisible', 'lspci shows the GPU, but nvidia-smi does not list it')
        : checkDriver({ presence: 'OnBus', bus: { pciAddress, driver, answers: true }, isBound });
    const entry = gpu ?? Object.assign(new SavedGpu(), { pciAddress });
    entry.add(finding ? [finding] : []);
    return gpu ? [] : [entry];
  });
}

/** They follow their GPU on its bus. A virtual machine has all its devices on bus 0, behind the host bridge. */
function isVirtualFunction(address: string, onBus: Map<string, BusGpu>): boolean {
  const first = address.replace(/..\..$/, '00.0');
  return first !== address && onBus.has(first);
}
