// What is on offer. The scheduler takes a placeholder as gladly as a real GPU on another node, so an
// offer stands only where it cannot draw a pod away from one.
import type { OnDemandModel } from '../../../model/settings/on-demand-settings.ts';
import { MINUTE, SECOND } from '../../../model/time.ts';
import { isIdle, type FabricNode, type OnDemandFacts, type PoolCount } from '../facts.ts';
import type { Verdict } from './serve-pods.ts';
import type { Supply } from './supply.ts';

/** The most that one slice takes in any version. More follow as these are allocated. */
const MOST_PLACEHOLDERS = 64;
/** Longer than the scheduler's longest back-off, with a wait for binding conditions before it. */
const WITHDRAWAL_MS = 30 * SECOND;
const WITHDRAWAL_GAP_MS = 5 * MINUTE;

export interface PoolOffer {
  model: string;
  pool: string;
  count: number;
  hostnames: string[];
}

export function planOffers(facts: OnDemandFacts, supply: Supply, verdicts: Verdict[]): PoolOffer[] {
  const isWithdrawn = withdrawForClaims(facts, verdicts) || facts.stoppedBy !== undefined;
  return facts.pools.flatMap((count) => {
    const model = facts.models.find(({ model }) => model === count.model);
    if (!model) return [];
    const { nodes, most } = isWithdrawn
      ? { nodes: [], most: 0 }
      : scopeOf({ facts, supply, verdicts }, count, model);
    const hostnames = most > 0 ? nodes.map(({ hostname }) => hostname).sort() : [];
    const size = hostnames.length > 0 ? Math.min(most, MOST_PLACEHOLDERS) : 0;
    return { model: count.model, pool: count.pool, count: size, hostnames };
  });
}

/** Gives each such pod a turn with the cluster as it is without offers, if it has GPUs to find there. */
function withdrawForClaims({ now, gpus }: OnDemandFacts, verdicts: Verdict[]): boolean {
  const turns = verdicts.map(({ pod, memory }) => {
    if (!pod.isHurtByOffers || pod.isServed) return false;
    const isDue = now - (memory.offersWithdrawnAt ?? -Infinity) >= WITHDRAWAL_GAP_MS;
    const hasGpus = () => gpus.some((gpu) => gpu.product && pod.mayRunOn(gpu.node));
    if (isDue && hasGpus()) memory.offersWithdrawnAt = now;
    return now - (memory.offersWithdrawnAt ?? -Infinity) < WITHDRAWAL_MS;
  });
  return turns.includes(true);
}

interface Pass {
  facts: OnDemandFacts;
  supply: Supply;
  verdicts: Verdict[];
}

function scopeOf(
  { facts, supply, verdicts }: Pass,
  { pool }: PoolCount,
  model: OnDemandModel,
): { nodes: FabricNode[]; most: number } {
  const inPool = [...facts.nodes.values()].filter((node) => node.pool === pool);
  const kept = verdicts.flatMap((verdict) => verdict.kept ?? []);
  if (kept.length > 0) {
    // A pod whose GPUs are still on their way needs placeholders, and only on their node.
    const coming = kept.filter(
      (gpu) =>
        !isIdle(gpu) &&
        gpu.resource?.model === model.model &&
        facts.nodes.get(gpu.node)?.pool === pool,
    );
    const nodes = inPool.filter(({ name }) => coming.some(({ node }) => node === name));
    return { nodes, most: coming.length };
  }

  const isWanted = verdicts.some(
    ({ pod }) => pod.unserved?.counts.has(model.model) || pod.allocation?.signal,
  );
  const hasIdle = facts.gpus.some((gpu) => isIdle(gpu) && !supply.isKept(gpu));
  if (hasIdle && !isWanted) return { nodes: [], most: 0 };

  const withRoom = (count: number) =>
    inPool.filter((node) => !supply.whyNoRoom(node, model, count));
  const roomy = verdicts.flatMap(({ pod, memory: { move } }) => {
    const count = move?.gpus.filter((gpu) => gpu.model === model.model).length;
    if (!count || move?.node || (move?.until ?? 0) <= facts.now) return [];
    const nodes = withRoom(count);
    return nodes.some(({ name }) => pod.mayRunOn(name)) ? [nodes] : [];
  });
  const nodes = roomy[0] ?? withRoom(1);
  const room = nodes.reduce((sum, { name }) => sum + supply.roomOn(name, model), 0);
  return { nodes, most: Math.min(supply.freeIn(pool, model.model), room) };
}
