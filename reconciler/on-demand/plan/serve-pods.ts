// What to do for each pod that has placeholders, or has just dropped them.
import type { Obstacle } from '../../../model/on-demand.ts';
import type { KnownGpu, OnDemandFacts, PendingPod, WantedGpu } from '../facts.ts';
import type { PodMemory } from './memory.ts';
import { followMove, moveOf, startMove, startOver } from './moves.ts';
import type { Supply } from './supply.ts';
import {
  areReady,
  findSpareGpus,
  matchOn,
  modelOf,
  placeholdersIn,
  type Allocation,
  type Pass,
  type Verdict,
} from './verdict.ts';

const MOST_MISSES = 3;

export const hasMissedTooOften = ({ misses }: PodMemory) => (misses?.count ?? 0) >= MOST_MISSES;

export function servePods(
  facts: OnDemandFacts,
  supply: Supply,
  known: Map<string, PodMemory>,
): Verdict[] {
  const verdicts = facts.pods
    .toSorted(byAge)
    .map((pod): Verdict => ({ pod, memory: { ...known.get(pod.uid) } }));
  const targets = [...known.values()].flatMap(({ move }) => move?.node ?? []);
  for (const verdict of verdicts) followMove(verdict, { facts, supply }, targets);

  // Each pod first gets what its own node has, so that only what is left draws a pod elsewhere.
  const unmet: { verdict: Verdict; allocation: Allocation }[] = [];
  for (const verdict of verdicts) {
    const { allocation } = verdict.pod;
    if (allocation && !verdict.signal && !serveOnOwnNode(verdict, allocation, { facts, supply }))
      unmet.push({ verdict, allocation });
  }
  for (const { verdict, allocation } of unmet) {
    const elsewhere = findSpareGpus(verdict, allocation.gpus, supply);
    if (!elsewhere) attachFor(verdict, allocation, facts, supply);
    else startMove(verdict, allocation, elsewhere, { facts, supply });
  }
  for (const verdict of verdicts) if (!verdict.wait) keepAttaching(verdict, supply);
  return verdicts;
}

/** Once the scheduler has stopped waiting, the pool may have no placeholder left for the pod. */
function keepAttaching(verdict: Verdict, supply: Supply): void {
  const { pod, memory } = verdict;
  if (pod.takesAll || pod.unserved?.mayUseDevicePlugin || memory.misses) return;
  for (const [model, count] of pod.unserved?.counts ?? []) {
    for (const node of supply.attachingOn) {
      const gpus = supply
        .spareOn(node)
        .filter(({ resource, state }) => resource?.model === model && state !== 'Queued')
        .slice(0, count);
      const isComing = gpus.some(({ state }) => state === 'Attaching');
      if (gpus.length < count || !isComing || !pod.mayRunOn(node)) continue;
      supply.keep(gpus);
      verdict.wait = attaching(gpus, model, node);
      return;
    }
  }
}

function byAge(a: PendingPod, b: PendingPod): number {
  const timeOf = (pod: PendingPod) => `${pod.allocation?.at ?? ''} ${pod.since} ${pod.uid}`;
  return timeOf(a).localeCompare(timeOf(b));
}

/** Returns whether that has settled the pod's case. */
function serveOnOwnNode(verdict: Verdict, allocation: Allocation, pass: Pass): boolean {
  const obstacle = whyNeverServed(verdict, allocation, pass.facts);
  const { found, missing } = matchOn(
    allocation.node,
    placeholdersIn(allocation.gpus),
    verdict,
    pass.supply,
  );
  if (obstacle) refuse(verdict, allocation, obstacle);
  else if (allocation.hasLeavingGpu) startOver(verdict, allocation, pass.facts.now);
  else if (missing.length === 0) awaitGpus(verdict, allocation, found, pass);
  // With no real GPU to go to, it would only take the same placeholders again.
  if (verdict.pod.takesAll && !verdict.pod.canDoWithout) verdict.signal = undefined;
  return obstacle !== undefined || allocation.hasLeavingGpu === true || missing.length === 0;
}

function whyNeverServed(
  { pod, memory }: Verdict,
  { gpus }: Allocation,
  { models }: OnDemandFacts,
): Obstacle | undefined {
  if (pod.takesAll)
    return {
      cause: 'ClaimNotSupported',
      message: 'no GPU is attached for a claim that asks for all devices or for admin access',
    };
  if (hasMissedTooOften(memory))
    return {
      cause: 'ClaimNotMet',
      message: `the scheduler has passed by the GPUs that were ready for the pod ${MOST_MISSES} times; compare the claim's selectors and constraints with the node's ResourceSlice`,
    };
  for (const [name, count] of countsOf(gpus)) {
    const model = models.find(({ model }) => model === name);
    if (!model) return { cause: 'NotOffered', message: 'its model is no longer in onDemand' };
    if (count > model.maxPerNode) return tooMany(name, count, model.maxPerNode);
  }
  return undefined;
}

export function tooMany(model: string, count: number, most: number): Obstacle {
  const message = `the pod asks for ${count} ${model}, and maxPerNode is ${most}`;
  return { cause: 'TooManyGpus', message };
}

function countsOf(gpus: WantedGpu[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { model = '' } of placeholdersIn(gpus))
    counts.set(model, (counts.get(model) ?? 0) + 1);
  return counts;
}

function awaitGpus(verdict: Verdict, allocation: Allocation, gpus: KnownGpu[], pass: Pass): void {
  if (areReady(gpus)) return startMove(verdict, allocation, gpus, pass);
  const { facts, supply } = pass;
  const { node } = allocation;
  const last = gpus.findLast(({ state }) => state !== 'Ready');
  const fabricNode = facts.nodes.get(node);
  const closed = fabricNode?.whyClosed;
  // Nothing would finish the attach, so the pod is free to go elsewhere.
  const obstacle =
    facts.stoppedBy ??
    (closed ? ({ cause: 'NoRoom', message: `${node} ${closed}` } as const) : undefined);
  if (obstacle && last?.state !== 'AlmostReady') return refuse(verdict, allocation, obstacle);

  supply.keep(gpus);
  verdict.wait = attaching(gpus, modelOf(allocation.gpus), node);
}

function attaching(gpus: KnownGpu[], model: string, node: string): Verdict['wait'] {
  const ready = gpus.filter(({ state }) => state === 'Ready').length;
  const last = gpus.findLast(({ state }) => state !== 'Ready');
  const progress =
    last?.resource?.progress ?? 'waiting for an active check to stop, or for the DRA plugin';
  const message = `${ready} of ${gpus.length} ${model} are ready on ${node}: ${progress}`;
  return { cause: 'Attaching', message, model, node };
}

/** A pod gets all that it lacks or nothing, so that no two keep half of the pool each. */
function attachFor(verdict: Verdict, allocation: Allocation, facts: OnDemandFacts, supply: Supply) {
  const { node: name } = allocation;
  const node = facts.nodes.get(name);
  if (facts.stoppedBy) return refuse(verdict, allocation, facts.stoppedBy);
  if (!node)
    return refuse(verdict, allocation, {
      cause: 'NoRoom',
      message: `${name} is not on the fabric`,
    });

  const { found, missing } = matchOn(name, placeholdersIn(allocation.gpus), verdict, supply);
  const counts = countsOf(missing);
  for (const model of facts.models.filter(({ model }) => counts.has(model))) {
    const queued = found.filter(({ state }) => state === 'Queued').length;
    const count = (counts.get(model.model) ?? 0) + queued;
    const obstacle =
      supply.whyPoolRefuses(node.pool, model.model, count) ?? supply.whyNoRoom(node, model, count);
    if (!obstacle) continue;
    // The node stays on offer for smaller pods, and the scheduler would choose it again.
    if (obstacle.cause === 'NoRoom' && !supply.whyNoRoom(node, model))
      verdict.memory.move = moveOf(allocation, undefined, facts.now);
    return refuse(verdict, allocation, obstacle);
  }
  const added = missing.map(({ model = '' }) => supply.add(name, model));
  awaitGpus(verdict, allocation, [...found, ...added], { facts, supply });
}

function refuse(verdict: Verdict, { gpus }: Allocation, { cause, message }: Obstacle): void {
  verdict.signal = { type: 'GpuAttachFailed', cause, message };
  verdict.wait = { cause, message, model: modelOf(gpus) };
  if (cause === 'NoRoom' || cause === 'TooManyGpus')
    verdict.memory.refusedWith = {
      model: modelOf(gpus),
      placeholders: placeholdersIn(gpus).length,
    };
}
