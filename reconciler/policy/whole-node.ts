// Under the training profile, any hold keeps new work off its whole node.
import { usesNodeBudget, type GpuStatus } from '../../model/resources/gpu.ts';
import {
  findDeferral,
  isForProfile,
  isUnderstood,
  type Deferral,
  type Hold,
} from '../../model/resources/hold.ts';
import { isoTime } from '../../model/time.ts';
import { defer, startObstacle, type HoldDraft } from './admission.ts';
import { byUrgency, type LoadElsewhere, type Urgency } from './brakes.ts';
import type { NodeFacts } from './node-facts.ts';

/**
 * Marks the holds that take the whole node. The node budget is apart from those of GPUs, so a rack
 * of failed fans never keeps a dead GPU from being tainted or its pod from being evicted.
 */
export function holdWholeNode(
  drafts: HoldDraft[],
  lastStatuses: GpuStatus[],
  load: LoadElsewhere,
  facts: NodeFacts,
): void {
  const isTraining = facts.settings.profile === 'training';
  const asks = (draft: HoldDraft, hold: Hold) =>
    isTraining && (hasTakenNode(draft, hold) || mayTakeNode(draft, hold, facts));
  const urgencies = drafts.flatMap((draft) =>
    draft.holds
      .filter((hold) => hold.budget && asks(draft, hold))
      .map((hold) => urgencyOf(draft, hold, facts.now)),
  );
  const [urgency] = urgencies.sort(byUrgency);
  const fits = urgency && (lastStatuses.some(usesNodeBudget) || hasRoom(urgency, load));

  for (const draft of drafts) {
    draft.holds = draft.holds.flatMap((hold) => {
      const alone = { ...hold, wholeNode: undefined };
      if (!asks(draft, hold)) return alone;
      if (fits || !hold.budget) return { ...hold, wholeNode: true };
      if (!emptiesNodeAnyway(hold, facts))
        defer(draft, { ...hold, action: 'Taint' }, 'NodeBudget', facts);
      return isForProfile(hold) ? [] : alone;
    });
  }
}

/** A hold for a re-test or for acceptance follows the earlier one with no gap, even during a pause. */
function hasTakenNode({ previous }: HoldDraft, { reason }: Hold): boolean {
  return previous.some(
    (hold) => hold.wholeNode && [hold.reason, 'Retesting', 'Acceptance'].includes(reason),
  );
}

/** A lost GPU is tainted past its budget because that costs nothing more. A cordon would. */
function mayTakeNode(draft: HoldDraft, hold: Hold, facts: NodeFacts): boolean {
  const isPastBudget = findDeferral(draft.deferred, hold.reason, 'Budget');
  return isUnderstood(hold) && !isPastBudget && !startObstacle(draft, hold, facts);
}

function emptiesNodeAnyway(hold: Hold, { isolation }: NodeFacts): boolean {
  return !isForProfile(hold) && (hold.owner === 'NodeCheck' || isolation.mode === 'Cordon');
}

function urgencyOf({ previouslyDeferred }: HoldDraft, { reason }: Hold, now: number): Urgency {
  const known = findDeferral(previouslyDeferred, reason, 'NodeBudget');
  return { reason, action: 'Taint', since: known?.since ?? isoTime(now) };
}

function hasRoom(urgency: Urgency, load: LoadElsewhere): boolean {
  const spare = load.nodeLimit() - load.heldNodes();
  const isAhead = (deferral: Deferral) =>
    deferral.cause === 'NodeBudget' && byUrgency(deferral, urgency) < 0;
  if (spare <= 0) return false;
  const ahead = new Set<string>();
  for (const { node, deferred } of load.waiting()) {
    if (deferred.some(isAhead)) ahead.add(node);
    if (ahead.size >= spare) return false;
  }
  return true;
}
