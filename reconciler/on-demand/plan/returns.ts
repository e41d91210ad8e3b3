// Which GPUs of gpuwarden's own requests go back to the pool.
import { isComing, isUnused, type KnownGpu, type OnDemandFacts } from '../facts.ts';
import type { Supply } from './supply.ts';
import { earlyWaitMs, type Shortage } from './unserved.ts';

/** A held GPU stays, since its repair needs it and the pool would hand it out again. */
export function isUnwanted(gpu: KnownGpu, supply: Supply): boolean {
  const isSpare = isUnused(gpu) || gpu.state === 'Attaching';
  return isSpare && gpu.resource?.isOwn === true && !supply.isKept(gpu);
}

export function planReturns(
  facts: OnDemandFacts,
  supply: Supply,
  ofPods: Shortage[],
): Set<KnownGpu> {
  const returning = new Set<KnownGpu>();
  if (facts.stoppedBy && facts.stoppedBy.cause !== 'GateOff') return returning;
  const mayGoAfter = (waitMs: number) => (gpu: KnownGpu) =>
    isUnwanted(gpu, supply) &&
    facts.now - (gpu.resource?.idleSince ?? Infinity) >= waitMs &&
    !wouldCancelAnother(gpu, supply);
  for (const gpu of facts.gpus.filter(mayGoAfter(facts.idleMs))) returning.add(gpu);

  const promised = new Set<KnownGpu>();
  const mayGoEarly = mayGoAfter(earlyWaitMs(facts));
  for (const { gpus, count } of [...shortagesOfPeople(facts, supply), ...ofPods]) {
    const isGoing = (gpu: KnownGpu) => returning.has(gpu) || gpu.resource?.willBeFree === true;
    const chosen = [
      ...gpus.filter(isGoing),
      ...gpus.filter((gpu) => !isGoing(gpu) && gpu.state !== 'Unusable' && mayGoEarly(gpu)),
    ]
      .filter((gpu) => !promised.has(gpu))
      .slice(0, count);
    if (chosen.length < count) continue;
    for (const gpu of chosen) promised.add(gpu);
    for (const gpu of chosen.filter(({ state }) => state !== 'Leaving')) returning.add(gpu);
  }
  return returning;
}

/** A request that shrinks gives up first what has not arrived. */
function wouldCancelAnother(gpu: KnownGpu, supply: Supply): boolean {
  return (
    gpu.product !== undefined &&
    supply.on(gpu.node).some((other) => {
      const isOfRequest = other.resource?.isOwn && other.resource.model === gpu.resource?.model;
      return isOfRequest && isComing(other) && !other.product;
    })
  );
}

/** A person's request that finds the pool empty. */
function shortagesOfPeople({ gpus, nodes }: OnDemandFacts, supply: Supply): Shortage[] {
  return gpus.flatMap(({ node, resource }) => {
    const pool = nodes.get(node)?.pool;
    if (pool === undefined || resource?.isOwn || resource?.failure?.cause !== 'PoolEmpty')
      return [];
    // One that is free again will be found at the request's next try.
    if (supply.countedIn(pool, resource.model) > 0) return [];
    return { gpus: supply.inPool(pool, resource.model), count: 1 };
  });
}
