// A UUID follows the chip and an address the slot, and the files can span a change of either.
import { healthOf, observe, type Observation } from '../model/finding.ts';
import type { SavedGpu } from './saved-gpu.ts';

export interface Identity {
  uuid?: string;
  pciAddress?: string;
}

export function agrees(a: Identity, b: Identity): boolean {
  const byUuid = a.uuid && b.uuid ? a.uuid === b.uuid : undefined;
  const byAddress = a.pciAddress && b.pciAddress ? a.pciAddress === b.pciAddress : undefined;
  return (byUuid ?? byAddress ?? false) && byAddress !== false;
}

/** One entry for each GPU that is in the machine, and those that an earlier boot had in its place. */
export function joinGpus(entries: SavedGpu[]): { present: SavedGpu[]; departed: SavedGpu[] } {
  // An address from one file and a UUID from another may be linked only by a third.
  const named = entries.filter(({ uuid, pciAddress }) => uuid && pciAddress);
  const joined = absorbing(entries, (gpu) =>
    named.includes(gpu) ? undefined : named.findLast((other) => agrees(other, gpu)),
  );
  const isOfEarlierBoot = (gpu: SavedGpu) => !gpu.isListed && gpu.logged.isAllEarlier;
  const current = joined.filter((gpu) => !isOfEarlierBoot(gpu));
  const gpus = absorbing(joined, (gpu) =>
    gpu.uuid && isOfEarlierBoot(gpu) ? current.find(({ uuid }) => uuid === gpu.uuid) : undefined,
  );
  const departed = gpus.filter(
    (gpu) =>
      isOfEarlierBoot(gpu) &&
      current.some(({ isListed, pciAddress }) => isListed && pciAddress === gpu.pciAddress),
  );
  return { present: gpus.filter((gpu) => !departed.includes(gpu)), departed };
}

function absorbing(gpus: SavedGpu[], sameAs: (gpu: SavedGpu) => SavedGpu | undefined): SavedGpu[] {
  return gpus.filter((gpu) => {
    const same = sameAs(gpu);
    same?.absorb(gpu);
    return !same;
  });
}

export function describeDeparted({ uuid, pciAddress, logged }: SavedGpu): Observation[] {
  const fault = logged.earlier.all().find((finding) => healthOf([finding]) !== 'Healthy');
  if (!fault) return [];
  const message = `Another GPU has taken the place of ${uuid} at ${pciAddress}, which had ${fault.reason}`;
  return [observe('kernel-log', 'EarlierFault', message, fault.evidence)];
}
