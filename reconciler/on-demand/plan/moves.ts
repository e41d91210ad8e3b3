// A pod that is told to drop its placeholders, until the scheduler has placed it again.
import type { Obstacle } from '../../../model/on-demand.ts';
import { MINUTE, SECOND } from '../../../model/time.ts';
import type { KnownGpu } from '../facts.ts';
import type { Move } from './memory.ts';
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

/** The scheduler looks at a condition every 5 s, and then backs off for up to 10 s. */
const DROP_MS = 20 * SECOND;
/** Once it has dropped the allocation, it backs off again. */
const PLACE_MS = 15 * SECOND;
const MISSES_LIFE_MS = 10 * MINUTE;

export function startMove(
  verdict: Verdict,
  allocation: Allocation,
  gpus: KnownGpu[],
  pass: Pass,
): void {
  const node = gpus[0]?.node;
  pass.supply.keep(gpus);
  verdict.kept = gpus;
  verdict.memory.move = moveOf(allocation, node, pass.facts.now);
  verdict.signal = { type: 'GpuReschedule', ...rescheduling(gpus) };
  verdict.wait = { ...rescheduling(gpus), model: modelOf(allocation.gpus), node };
}

/** It got a GPU before the scheduler saw its taint. The detach and the pod would wait for each other. */
export function startOver(verdict: Verdict, allocation: Allocation, now: number): void {
  const { node, gpus } = allocation;
  const message = `a GPU that the pod got on ${node} is being detached, so it is scheduled again; this is no error`;
  verdict.memory.move = moveOf(allocation, undefined, now);
  verdict.signal = { type: 'GpuReschedule', cause: 'Rescheduling', message };
  verdict.wait = { cause: 'Rescheduling', message, model: modelOf(gpus) };
}

/**
 * Keeps its GPUs for a pod that the scheduler is placing again, and notices if it passes them by.
 * `targets` are the nodes of all moves.
 */
export function followMove(
  verdict: Verdict,
  { facts: { now }, supply }: Pass,
  targets: string[],
): void {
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
    // It is not to blame for a plugin that restarts, or for a placeholder that was meant for another.
    const isExcused =
      there?.found.some(({ isUnpublished }) => isUnpublished) === true ||
      (allocation !== undefined &&
        allocation.node !== move.node &&
        targets.includes(allocation.node));
    const isMissed =
      isAllThere && !isExcused && (areReady(there.found) || allocation?.node !== move.node);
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

export function moveOf({ gpus, at }: Allocation, node: string | undefined, now: number): Move {
  return { gpus, node, allocatedAt: at, until: now + DROP_MS };
}

function rescheduling(gpus: KnownGpu[]): Obstacle {
  const what = gpus.length === 1 ? 'a GPU' : `${gpus.length} GPUs`;
  const verb = gpus.some(({ state }) => state === 'Attaching') ? 'is getting' : 'has';
  const message = `${gpus[0]?.node} ${verb} ${what} for the pod, so it is scheduled again; this is no error`;
  return { cause: 'Rescheduling', message };
}
