// Holds the controller's decisions against the trace.
import { POLICY_TABLE, type HoldReason, type Reason } from '../../model/reasons.ts';
import { MINUTE } from '../../model/time.ts';
import { GPUS_PER_NODE } from '../plan.ts';
import type { Decisions, NodeState, Profile } from './decisions.ts';
import { isNamed, spanOf, type Fault } from './trace.ts';

/** After a repair, the agent takes up to this long to read its slowest source, the BMC, again. */
const REREAD_MS = 2 * MINUTE;

/** What became of one named fault while it lasted. */
export interface Outcome {
  fault: Fault;
  /** Empty if it was not seen. */
  seenAs: Reason[];
  isActedOn: boolean;
  wasDeferred: boolean;
}

/** A time for which a node's holds and its faults stay the same. */
interface HeldSpan {
  node: string;
  from: number;
  to: number;
  holds: NodeState['holds'];
}

export interface Score {
  outcomes: Outcome[];
  /** Holds that began on a node without a named fault. */
  falseHolds: { node: string; at: number; reason: HoldReason }[];
  /** Repaired nodes that have yet to be read again, or are inside their recovery time. */
  recovering: HeldSpan[];
  /** Nodes without a named fault, with the holds that keep them out for any other cause. */
  outlasting: HeldSpan[];
  heldGpuMs: number;
  /** Of GPUs with no hold of their own, on a node that is out as a whole. */
  strandedGpuMs: number;
  mostNodesHeld: number;
}

/** What lasts past `end` is counted until then. */
export function score(faults: Fault[], decisions: Decisions, profile: Profile, end: number): Score {
  const result: Score = {
    ...{ outcomes: [], falseHolds: [], recovering: [], outlasting: [] },
    ...{ heldGpuMs: 0, strandedGpuMs: 0, mostNodesHeld: 0 },
  };
  const held: HeldSpan[] = [];
  for (const [node, states] of decisions) {
    const own = faults.filter((fault) => fault.node === node && isNamed(fault));
    const isFaulty = (time: number) => own.some((fault) => lastsAt(fault, time));
    result.outcomes.push(...own.map((fault) => outcomeOf(fault, own, states, profile)));
    for (const { at, reason } of holdStarts(states))
      if (!isFaulty(at)) result.falseHolds.push({ node, at, reason });

    const spans = heldSpans(node, states, own, end);
    held.push(...spans);
    for (const span of spans.filter(({ from }) => !isFaulty(from))) {
      const isUnread = own
        .map(spanOf)
        .some(({ to }) => to <= span.from && span.from < to + REREAD_MS);
      const holds = span.holds.filter(({ isRecovering }) => !isRecovering);
      if (isUnread || holds.length === 0) result.recovering.push(span);
      else result.outlasting.push({ ...span, holds });
    }
  }
  for (const { from, to, holds } of held) {
    const gpus = new Set(holds.map(({ uuid }) => uuid)).size;
    result.heldGpuMs += gpus * (to - from);
    if (holds.some(({ wholeNode }) => wholeNode))
      result.strandedGpuMs += (GPUS_PER_NODE - gpus) * (to - from);
  }
  return { ...result, mostNodesHeld: mostAtOnce(held) };
}

function lastsAt(fault: Fault, time: number): boolean {
  const { from, to } = spanOf(fault);
  return from <= time && time < to;
}

/** Of a dead host or kubelet, its silence is all that there is. */
export const SILENCES: Reason[] = ['AgentSilent', 'KubeletSilent'];

/** A reading that is still pending says nothing. */
function showsFault(reason: Reason): boolean {
  return SILENCES.includes(reason) || !['Healthy', 'Unknown'].includes(POLICY_TABLE[reason].health);
}

function outcomeOf(fault: Fault, ofNode: Fault[], states: NodeState[], profile: Profile): Outcome {
  const during = states.filter(({ at }) => lastsAt(fault, at));
  // Where faults overlap, a finding is the later one's.
  const isOwn = (since: number) => ofNode.findLast((one) => lastsAt(one, since)) === fault;
  const seenAs = during
    .flatMap(({ findings }) => findings)
    .flatMap(({ reason, since }) => (showsFault(reason) && isOwn(since) ? reason : []));
  const isSeen = (reason: HoldReason) => seenAs.some((seen) => seen === reason);
  const isActedOn = during
    .flatMap(({ holds }) => holds)
    .some(
      ({ reason, wholeNode, isRecovering }) =>
        isSeen(reason) && !isRecovering && (wholeNode || profile === 'default'),
    );
  const wasDeferred = during.some(({ braked }) => braked.some(isSeen));
  return { fault, seenAs: [...new Set(seenAs)], isActedOn, wasDeferred };
}

/** A hold that spreads to its whole node begins once more. */
function holdStarts(states: NodeState[]): { at: number; reason: HoldReason }[] {
  return states.flatMap(({ at, holds }, place) => {
    const before = states[place - 1]?.holds ?? [];
    const begun = holds.filter(
      ({ uuid, reason, wholeNode }) =>
        !before.some(
          (old) => old.uuid === uuid && old.reason === reason && (old.wholeNode || !wholeNode),
        ),
    );
    return [...new Set(begun.map(({ reason }) => reason))].map((reason) => ({ at, reason }));
  });
}

function heldSpans(node: string, states: NodeState[], faults: Fault[], end: number): HeldSpan[] {
  const edges = faults.map(spanOf).flatMap(({ from, to }) => [from, to, to + REREAD_MS]);
  const times = [...new Set([...states.map(({ at }) => at), ...edges])]
    .filter((time) => time < end)
    .sort((a, b) => a - b);
  return times.flatMap((from, place) => {
    const { holds = [] } = states.findLast(({ at }) => at <= from) ?? {};
    return holds.length > 0 ? { node, from, to: times[place + 1] ?? end, holds } : [];
  });
}

function mostAtOnce(spans: HeldSpan[]): number {
  const steps = spans.flatMap(({ from, to }) => [
    { at: from, by: 1 },
    { at: to, by: -1 },
  ]);
  let [now, most] = [0, 0];
  for (const { by } of steps.sort((a, b) => a.at - b.at || a.by - b.by))
    most = Math.max(most, (now += by));
  return most;
}
