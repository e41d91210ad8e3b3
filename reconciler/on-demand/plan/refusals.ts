import type { KnownGpu, OnDemandFacts } from '../facts.ts';
import type { Refusal } from './memory.ts';

/** In retry delays. A pool's count can be wrong, and is doubted for less long than a node. */
const POOL_WAIT = 12;
const NODE_WAIT = 120;

/** The resource that was refused goes with its pod, so this is what keeps the offer withdrawn. */
export function nextRefusals(known: Refusal[], facts: OnDemandFacts): Refusal[] {
  const fresh = facts.gpus.flatMap((gpu) => refusalOf(gpu, facts) ?? []);
  const standing = known.flatMap((refusal) => {
    const count = countFor(refusal, facts);
    const isBetter = refusal.node ? count < refusal.count : count > refusal.count;
    const isOver = refusal.until <= facts.now || (isBetter && refusal.cause !== 'AttachFailed');
    return isOver ? [] : { ...refusal, count };
  });
  const keyOf = ({ model, node, pool }: Refusal) => JSON.stringify([model, node, pool]);
  return [...new Map([...standing, ...fresh].map((one) => [keyOf(one), one])).values()];
}

function refusalOf({ node, resource }: KnownGpu, facts: OnDemandFacts): Refusal | undefined {
  if (!resource?.isOwn || !resource.failure) return undefined;
  const { model, failure } = resource;
  const isOfPool = failure.cause === 'PoolEmpty';
  const place = isOfPool ? { model, pool: facts.nodes.get(node)?.pool } : { model, node };
  const until = facts.now + facts.retryDelay * (isOfPool ? POOL_WAIT : NODE_WAIT);
  return { ...failure, ...place, until, count: countFor(place, facts) };
}

function countFor(
  { model, node, pool }: Pick<Refusal, 'model' | 'node' | 'pool'>,
  { gpus, pools }: OnDemandFacts,
): number {
  if (node) return gpus.filter((gpu) => gpu.node === node && gpu.resource?.isCounted).length;
  return pools.find((count) => count.pool === pool && count.model === model)?.free ?? 0;
}
