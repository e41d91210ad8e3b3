// What is on offer. The scheduler takes a placeholder as gladly as a real GPU on another node, so an
// offer stands only where it cannot draw a pod away from one.
import type { OnDemandModel } from '../../../model/settings/on-demand-settings.ts';
import { MINUTE, SECOND } from '../../../model/time.ts';
import { isIdle, type FabricNode, type OnDemandFacts, type PoolCount } from '../facts.ts';
import type { Supply } from './supply.ts';
import type { Verdict } from './verdict.ts';

/** The most that one slice takes in any version. More follow as these are allocated. */
const MOST_PLACEHOLDERS = 64;
/** Longer than the scheduler's longest back-off, with a wait for binding conditions before it. */
const WITHDRAWAL_MS = 30 * SECOND;
const WITHDRAWAL_PERIOD_MS = 2 * MINUTE;

export interface PoolOffer {
  model: string;
  pool: string;
  count: number;
  hostnames: string[];
}

export function planOffers(facts: OnDemandFacts, supply: Supply, verdicts: Verdict[]): PoolOffer[] {
  const spared = verdicts.filter((verdict) => hasTurnWithoutOffers(verdict, facts.now));
  return facts.pools.flatMap((count) => {
    const model = facts.models.find(({ model }) => model === count.model);
    if (!model) return [];
    const { nodes, most } = scopeOf({ facts, supply, verdicts }, count, model);
    const hostnames = (most > 0 && !facts.stoppedBy ? nodes : [])
      .filter(({ name }) => !spared.some(({ pod }) => pod.mayRunOn(name)))
      .map(({ hostname }) => hostname)
      .sort();
    const size = hostnames.length > 0 ? Math.min(most, MOST_PLACEHOLDERS) : 0;
    return { model: count.model, pool: count.pool, count: size, hostnames };
  });
}

/**
 * A pod whose claim a placeholder spoils gets a turn at once, with its nodes as they are without
 * offers. Those that still wait then share their turns, so that the offers stand most of the time.
 */
function hasTurnWithoutOffers({ pod, memory }: Verdict, now: number): boolean {
  if (!pod.canDoWithout || pod.isServed) return false;
  memory.offersWithdrawnAt ??= now;
  return Math.min(now - memory.offersWithdrawnAt, now % WITHDRAWAL_PERIOD_MS) < WITHDRAWAL_MS;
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
  const limit = limitForRefused(verdicts, model, withRoom);
  return { nodes, most: Math.min(supply.freeIn(pool, model.model), room, limit) };
}

/**
 * A pod that fits on no node would take placeholders again and again, and idle GPUs with them. So
 * fewer are listed at a time than it took, unless another pod needs that many.
 */
function limitForRefused(
  verdicts: Verdict[],
  { model }: OnDemandModel,
  withRoom: (count: number) => FabricNode[],
): number {
  let limit = Infinity;
  let needed = 1;
  for (const { pod, memory } of verdicts) {
    const taken = memory.refusedWith?.model === model ? memory.refusedWith.placeholders : 0;
    const fitsNowhere = taken > 1 && !withRoom(taken).some(({ name }) => pod.mayRunOn(name));
    if (fitsNowhere) limit = Math.min(limit, taken - 1);
    else needed = Math.max(needed, pod.unserved?.counts.get(model) ?? 0);
  }
  return Math.max(limit, needed);
}
