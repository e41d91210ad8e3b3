// What to do for each pod that has placeholders, or has just dropped them.
import type { Obstacle } from '../../../model/on-demand.ts';
import { MINUTE, SECOND } from '../../../model/time.ts';
import type { KnownGpu, OnDemandFacts, PendingPod, Signal, WantedGpu } from '../facts.ts';
import type { Move, PodMemory } from './memory.ts';
import { match, type Supply } from './supply.ts';

/** The scheduler looks at a condition every 5 s, and then backs off for up to 10 s. */
const DROP_MS = 20 * SECOND;
/** Once it has dropped the allocation, it backs off again. */
const PLACE_MS = 15 * SECOND;
const MISSES_LIFE_MS = 10 * MINUTE;
const MOST_MISSES = 3;

type Allocation = NonNullable<PendingPod['allocation']>;

export interface Verdict {
  pod: PendingPod;
  memory: PodMemory;
  signal?: Signal;
  wait?: Obstacle & { model: string; node?: string };
  /** The GPUs that are kept for it while it moves. */
  kept?: KnownGpu[];
}

const placeholdersIn = (gpus: WantedGpu[]) => gpus.filter(({ model }) => model !== undefined);
const modelOf = (gpus: WantedGpu[]) => placeholdersIn(gpus)[0]?.model ?? '';
const areReady = (gpus: KnownGpu[]) => gpus.every(({ state }) => state === 'Ready');

export function servePods(
  facts: OnDemandFacts,
  supply: Supply,
  known: Map<string, PodMemory>,
): Verdict[] {
  const verdicts = facts.pods
    .toSorted(byAge)
    .map((pod): Verdict => ({ pod, memory: { ...known.get(pod.uid) } }));
  for (const verdict of verdicts) followMove(verdict, facts, supply);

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
  return verdicts;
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
  else if (missing.length === 0) awaitGpus(verdict, allocation, found, pass);
  // With no real GPU to go to, it would only take the same placeholders again.
  if (verdict.pod.takesAll && !verdict.pod.canDoWithout) verdict.signal = undefined;
  return obstacle !== undefined || missing.length === 0;
}

/** The move that the pod is still on. */
function currentMove({ pod: { allocation }, memory: { move } }: Verdict, now: number) {
  // A controller that has just started knows it only from the claim.
  if (!move && allocation?.signal?.type === 'GpuReschedule')
    return moveOf(allocation, allocation.node, now);
  if (!move) return undefined;
  // Its condition was not written, so it is planned afresh.
  if (allocation?.at === move.allocatedAt && !allocation.signal) return undefined;
  return allocation || move.isDropped ? move : { ...move, isDropped: true, until: now + PLACE_MS };
}

/** Keeps its GPUs for a pod that the scheduler is placing again, and notices if it passes them by. */
function followMove(verdict: Verdict, { now }: OnDemandFacts, supply: Supply): void {
  const { pod, memory } = verdict;
  const { allocation } = pod;
  if (memory.misses && memory.misses.until <= now) memory.misses = undefined;
  // It is repeated, since a crash can have left it off one of the pod's claims.
  verdict.signal = allocation?.signal;
  const move = currentMove(verdict, now);
  memory.move = pod.isServed ? undefined : move;
  if (!move || pod.isServed) return;

  // The real GPUs of an allocation stay the pod's until the scheduler drops it.
  const hasOwn = allocation?.signal && allocation.node === move.node;
  const wanted = hasOwn ? placeholdersIn(move.gpus) : move.gpus;
  const there = move.node ? matchOn(move.node, wanted, verdict, supply) : undefined;
  const isAllThere = there?.missing.length === 0;
  if (allocation?.signal && move.until <= now) return;
  if (allocation ? !allocation.signal : move.until <= now) {
    const isMissed = isAllThere && (areReady(there.found) || allocation?.node !== move.node);
    const count = (memory.misses?.count ?? 0) + 1;
    if (isMissed) memory.misses = { count, until: now + MISSES_LIFE_MS };
    memory.move = undefined;
    return;
  }
  if (!move.node) return;

  // Another pod may have taken them, and left its own.
  const kept = isAllThere ? there.found : findSpareGpus(verdict, move.gpus, supply);
  const node = kept?.[0]?.node;
  memory.move = node || allocation ? { ...move, node: node ?? move.node } : undefined;
  if (!kept) return;
  supply.keep(kept);
  verdict.kept = kept;
  verdict.wait = { ...rescheduling(kept), model: modelOf(move.gpus), node };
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
  if ((memory.misses?.count ?? 0) >= MOST_MISSES)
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

/** Selectors cannot all be worked out here. After a miss, only what was attached for a pod counts. */
function matchOn(node: string, wanted: WantedGpu[], { memory }: Verdict, supply: Supply) {
  const spare = supply.spareOn(node);
  if (!memory.misses) return match(wanted, spare);
  return match(
    wanted.map((gpu) => (gpu.model === undefined ? gpu : { ...gpu, products: [] })),
    spare.filter(({ resource }) => resource?.isOwn),
  );
}

/** All that the pod needs on one node, and ready ones before those that are on their way. */
function findSpareGpus(verdict: Verdict, wanted: WantedGpu[], supply: Supply) {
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

interface Pass {
  facts: OnDemandFacts;
  supply: Supply;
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
  const ready = gpus.filter(({ state }) => state === 'Ready').length;
  const model = modelOf(allocation.gpus);
  const progress =
    last?.resource?.progress ?? 'waiting for an active check to stop, or for the DRA plugin';
  const message = `${ready} of ${gpus.length} ${model} are ready on ${node}: ${progress}`;
  verdict.wait = { cause: 'Attaching', message, model, node };
}

function startMove(verdict: Verdict, allocation: Allocation, gpus: KnownGpu[], pass: Pass): void {
  const node = gpus[0]?.node;
  pass.supply.keep(gpus);
  verdict.kept = gpus;
  verdict.memory.move = moveOf(allocation, node, pass.facts.now);
  verdict.signal = { type: 'GpuReschedule', ...rescheduling(gpus) };
  verdict.wait = { ...rescheduling(gpus), model: modelOf(allocation.gpus), node };
}

function moveOf({ gpus, at }: Allocation, node: string | undefined, now: number): Move {
  return { gpus, node, allocatedAt: at, until: now + DROP_MS };
}

function rescheduling(gpus: KnownGpu[]): Obstacle {
  const what = gpus.length === 1 ? 'a GPU' : `${gpus.length} GPUs`;
  const verb = gpus.some(({ state }) => state === 'Attaching') ? 'is getting' : 'has';
  const message = `${gpus[0]?.node} ${verb} ${what} for the pod, so it is scheduled again; this is no error`;
  return { cause: 'Rescheduling', message };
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
    const obstacle =
      supply.whyPoolRefuses(node.pool, model.model) ??
      supply.whyNoRoom(node, model, (counts.get(model.model) ?? 0) + queued);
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
}
