import { evicts } from '../../model/health.ts';
import { isLoss } from '../../model/reasons.ts';
import { isSilenced } from '../../model/resources/controls.ts';
import {
  findDeferral,
  isAutomatic,
  isForAttachOrDetach,
  isForProfile,
  isUnderstood,
  type Deferral,
  type Hold,
} from '../../model/resources/hold.ts';
import { isoTime } from '../../model/time.ts';
import { byUrgency, type Brakes } from './brakes.ts';
import type { NodeFacts } from './node-facts.ts';
import { actionForNow, type WantedHold } from './wanted-holds.ts';

/** One GPU's holds while they are being decided. */
export interface HoldDraft {
  uuid: string;
  wanted: WantedHold[];
  previous: Hold[];
  previouslyDeferred: Deferral[];
  hasPods: boolean;
  canTaint: boolean;
  holds: Hold[];
  deferred: Deferral[];
  lastEvictionAt: string | undefined;
}

interface HoldRequest {
  draft: HoldDraft;
  wanted: WantedHold;
}

/** Turns wanted holds into holds and deferrals, as far as the mode, switches and budget allow. */
export function admitHolds(drafts: HoldDraft[], brakes: Brakes, facts: NodeFacts): void {
  const requests = drafts.flatMap((draft) => draft.wanted.map((wanted) => ({ draft, wanted })));
  requests.sort((a, b) => byUrgency(urgencyOf(a, facts), urgencyOf(b, facts)));

  for (const request of requests) {
    const { draft, wanted } = request;
    const previous = draft.previous.find(({ reason }) => reason === wanted.reason);
    const switchedOff = previous ? undefined : startObstacle(draft, wanted, facts);
    if (switchedOff) {
      // People read this before they switch to enforce, so it says what would really follow.
      const mayEvict = !wanted.isHistory && facts.settings.evicting(facts.node?.metadata.labels);
      defer(draft, mayEvict ? wanted : { ...wanted, action: 'Taint' }, switchedOff, facts);
      continue;
    }

    // A node's hold is one decision for all its GPUs.
    const group = requests.filter(
      (other) =>
        other === request ||
        (wanted.owner === 'NodeCheck' && other.wanted.reason === wanted.reason),
    );
    const uuids = group.map((other) => other.draft.uuid);
    const wasAdmitted =
      previous &&
      !isForProfile(previous) &&
      !findDeferral(draft.previouslyDeferred, wanted.reason, 'Budget');
    // The node budget is asked later, once for all of the node's holds.
    const gpuBudget = wanted.budget === 'Nodes' ? undefined : wanted.budget;
    const fits =
      !gpuBudget || wasAdmitted || brakes.admit(uuids, gpuBudget, urgencyOf(request, facts));
    if (!fits) defer(draft, wanted, 'Budget', facts);
    else if (wanted.isHistory) defer(draft, wanted, 'History', facts);
    // To taint a lost GPU costs nothing more. A cordon would cost its neighbours.
    const isFree = isLoss(wanted.reason) && (previous || facts.isolation.mode === 'DeviceTaint');
    if (!fits && !isFree) continue;
    if (!fits && gpuBudget) brakes.countPastBudget(draft.uuid, gpuBudget);

    const { owner, reason, remedy, budget, message } = wanted;
    const action = fits ? actionForNow(wanted) : 'Taint';
    const since = previous?.since ?? isoTime(facts.now);
    draft.holds.push({
      owner,
      reason,
      action,
      remedy,
      budget,
      message,
      since,
      evictingSince: previous?.evictingSince,
      needsNvLinks: wanted.needsNvLinks ?? previous?.needsNvLinks,
    });
  }
}

/** Decides which holds remove pods now. That lasts until the GPU is empty. */
export function admitEvictions(draft: HoldDraft, brakes: Brakes, facts: NodeFacts): void {
  const { name, now, settings } = facts;
  draft.holds = draft.holds.map((hold) => {
    const idle = { ...hold, evictingSince: undefined };
    if (!isUnderstood(hold)) return idle;
    const silence = silenceOn(draft, hold, facts);
    const switchedOff =
      silence ?? (evicts(hold.action) ? evictionObstacle(hold, facts) : undefined);
    if (switchedOff) {
      defer(draft, hold, switchedOff, facts);
      return { ...idle, action: 'Taint' };
    }
    if (!evicts(hold.action) || !draft.hasPods || !draft.canTaint) return idle;
    if (hold.evictingSince) return hold;

    if (isAutomatic(hold)) {
      if (!brakes.mayStartEvicting(name, settings.evictionNodes, now)) {
        defer(draft, hold, 'EvictionRate', facts);
        return idle;
      }
      draft.lastEvictionAt = isoTime(now);
    }
    return { ...hold, evictingSince: isoTime(now) };
  });
}

/** A hold that no rule can carry out must not look as if it kept pods away. */
export function deferIfCannotTaint(draft: HoldDraft, facts: NodeFacts): void {
  if (draft.canTaint) return;
  // An attach or a detach reports this as its own wait, if it matters.
  const holds = draft.holds.filter((hold) => !isForAttachOrDetach(hold));
  for (const hold of holds) defer(draft, hold, 'CannotTaint', facts);
}

type Cause = Deferral['cause'] | undefined;

function silenceOn({ uuid }: HoldDraft, hold: WantedHold, { name, silences }: NodeFacts): Cause {
  const subject = { uuid, node: name, reason: hold.reason };
  return isAutomatic(hold) && isSilenced(silences, subject) ? 'Silenced' : undefined;
}

export function startObstacle(draft: HoldDraft, wanted: WantedHold, facts: NodeFacts): Cause {
  const { settings, node, isPaused } = facts;
  const silence = silenceOn(draft, wanted, facts);
  if (silence) return silence;
  if (settings.mode === 'observe') return 'ObserveMode';
  // An attach's or a detach's hold guards an operation that has begun, and a person's drain wins.
  if (isPaused && (isAutomatic(wanted) || wanted.reason === 'NodeMaintenance')) return 'Paused';
  return isAutomatic(wanted) && !settings.tainting(node?.metadata.labels)
    ? 'TaintingOff'
    : undefined;
}

function evictionObstacle({ reason }: Hold, { settings, node, isPaused }: NodeFacts): Cause {
  if (settings.mode === 'observe') return 'ObserveMode';
  if (isPaused && reason !== 'Maintenance') return 'Paused';
  return settings.evicting(node?.metadata.labels) ? undefined : 'EvictingOff';
}

// Waiting is timed on the controller's clock alone, so that nodes queue fairly.
function urgencyOf({ draft, wanted: { reason, action } }: HoldRequest, { now }: NodeFacts) {
  const known = findDeferral(draft.previouslyDeferred, reason, 'Budget');
  return { reason, action, since: known?.since ?? isoTime(now) };
}

export function defer(
  draft: HoldDraft,
  hold: WantedHold | Hold,
  cause: Deferral['cause'],
  { now }: NodeFacts,
): void {
  const { reason, action, budget } = hold;
  const known = findDeferral(draft.previouslyDeferred, reason, cause);
  draft.deferred.push({ reason, action, cause, budget, since: known?.since ?? isoTime(now) });
}
