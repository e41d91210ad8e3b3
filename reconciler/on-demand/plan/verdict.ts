// What is decided for one pod in a pass, and how its GPUs are looked for.
import type { Obstacle } from '../../../model/on-demand.ts';
import type { KnownGpu, OnDemandFacts, PendingPod, Signal, WantedGpu } from '../facts.ts';
import type { PodMemory } from './memory.ts';
import { match, type Supply } from './supply.ts';

export type Allocation = NonNullable<PendingPod['allocation']>;

export interface Verdict {
  pod: PendingPod;
  memory: PodMemory;
  signal?: Signal;
  wait?: Obstacle & { model: string; node?: string };
  /** The GPUs that are kept for it while it moves. */
  kept?: KnownGpu[];
}

export interface Pass {
  facts: OnDemandFacts;
  supply: Supply;
}

export const placeholdersIn = (gpus: WantedGpu[]) =>
  gpus.filter(({ model }) => model !== undefined);
export const modelOf = (gpus: WantedGpu[]) => placeholdersIn(gpus)[0]?.model ?? '';
export const areReady = (gpus: KnownGpu[]) => gpus.every(({ state }) => state === 'Ready');

/** Selectors cannot all be worked out here. After a miss, only what was attached for a pod counts. */
export function matchOn(node: string, wanted: WantedGpu[], { memory }: Verdict, supply: Supply) {
  const spare = supply.spareOn(node);
  if (!memory.misses) return match(wanted, spare);
  return match(
    wanted.map((gpu) => (gpu.model === undefined ? gpu : { ...gpu, products: [] })),
    spare.filter(({ resource }) => resource?.isOwn),
  );
}

/** All that the pod needs on one node, and ready ones before those that are on their way. */
export function findSpareGpus(verdict: Verdict, wanted: WantedGpu[], supply: Supply) {
  if (verdict.memory.misses) return undefined;
  let coming: KnownGpu[] | undefined;
  for (const node of supply.nodes) {
    // One that the fabric was not asked for yet can as well be asked for where the pod is.
    const spare = supply.spareOn(node).filter(({ state }) => state !== 'Queued');
    const { found, missing } = match(wanted, spare);
    if (missing.length > 0 || !verdict.pod.mayRunOn(node)) continue;
    if (areReady(found)) return found;
    coming ??= found;
  }
  return coming;
}
