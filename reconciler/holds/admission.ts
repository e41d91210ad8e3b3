import { evicts } from '../../model/health.ts';
import { isLoss } from '../../model/reasons.ts';
import { findDeferral, isAutomatic, type Deferral, type Hold } from '../../model/resources/gpu.ts';
import { isoTime } from '../../model/time.ts';
import { byUrgency, type Brakes } from './brakes.ts';
import type { NodeFacts } from './node-facts.ts';
import type { WantedHold } from './wanted-holds.ts';

/** One GPU's holds while they are being decided. */
export interface Docket {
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

interface Application {
  docket: Docket;
  wanted: WantedHold;
}

/** Turns wanted holds into holds and deferrals, as far as the mode, switches and budget allow. */
export function admitHolds(dockets: Docket[], brakes: Brakes, facts: NodeFacts): void {
  const applications = dockets.flatMap((docket) =>
    docket.wanted.map((wanted) => ({ docket, wanted })),
  );
  applications.sort((a, b) => byUrgency(urgencyOf(a, facts), urgencyOf(b, facts)));

  for (const application of applications) {
    const { docket, wanted } = application;
    const previous = docket.previous.find(({ reason }) => reason === wanted.reason);
    const switchedOff = previous ? undefined : startObstacle(wanted, facts);
    if (switchedOff) {
      defer(docket, wanted, switchedOff, facts);
      continue;
    }

    // A node's hold is one decision for all its GPUs.
    const group = applications.filter(
      (other) =>
        other === application ||
        (wanted.owner === 'NodeCheck' && other.wanted.reason === wanted.reason),
    );
    const uuids = group.map((other) => other.docket.uuid);
    const wasAdmitted =
      previous && !findDeferral(docket.previouslyDeferred, wanted.reason, 'Budget');
    const fits =
      !wanted.budget ||
      wasAdmitted ||
      brakes.admit(uuids, wanted.budget, urgencyOf(application, facts));
    if (!fits) defer(docket, wanted, 'Budget', facts);
    else if (wanted.isHistory) defer(docket, wanted, 'History', facts);
    if (!fits && !isLoss(wanted.reason)) continue;
    if (!fits && wanted.budget) brakes.countPastBudget(docket.uuid, wanted.budget);

    const { owner, reason, remedy, budget, message } = wanted;
    const action = fits && !wanted.isHistory ? wanted.action : 'Taint';
    const since = previous?.since ?? isoTime(facts.now);
    docket.holds.push({
      owner,
      reason,
      action,
      remedy,
      budget,
      message,
      since,
      evictingSince: previous?.evictingSince,
    });
  }
}

/** Decides which holds remove pods now. That lasts until the GPU is empty. */
export function admitEvictions(docket: Docket, brakes: Brakes, facts: NodeFacts): void {
  const { name, now, settings } = facts;
  docket.holds = docket.holds.map((hold) => {
    const idle = { ...hold, evictingSince: undefined };
    if (!evicts(hold.action)) return idle;
    const switchedOff = evictionObstacle(facts);
    if (switchedOff) {
      defer(docket, hold, switchedOff, facts);
      return { ...idle, action: 'Taint' };
    }
    if (!docket.hasPods || !docket.canTaint) return idle;
    if (hold.evictingSince) return hold;

    if (isAutomatic(hold)) {
      if (!brakes.mayStartEvicting(name, settings.evictionNodes, now)) {
        defer(docket, hold, 'EvictionRate', facts);
        return idle;
      }
      docket.lastEvictionAt = isoTime(now);
    }
    return { ...hold, evictingSince: isoTime(now) };
  });
}

/** A hold that no rule can carry out must not look as if it kept pods away. */
export function noteUntaintable(docket: Docket, facts: NodeFacts): void {
  if (docket.canTaint) return;
  // An attach or a detach reports this as its own wait, if it matters.
  const holds = docket.holds.filter(({ owner }) => owner !== 'Attach' && owner !== 'Detach');
  for (const hold of holds) defer(docket, hold, 'CannotTaint', facts);
}

function startObstacle(
  wanted: WantedHold,
  { settings, node }: NodeFacts,
): Deferral['cause'] | undefined {
  if (settings.mode === 'observe') return 'ObserveMode';
  return isAutomatic(wanted) && !settings.tainting(node?.metadata.labels)
    ? 'TaintingOff'
    : undefined;
}

function evictionObstacle({ settings, node }: NodeFacts): Deferral['cause'] | undefined {
  if (settings.mode === 'observe') return 'ObserveMode';
  return settings.evicting(node?.metadata.labels) ? undefined : 'EvictingOff';
}

// Waiting is timed on the controller's clock alone, so that nodes queue fairly.
function urgencyOf({ docket, wanted: { reason, action } }: Application, { now }: NodeFacts) {
  const known = findDeferral(docket.previouslyDeferred, reason, 'Budget');
  return { reason, action, since: known?.since ?? isoTime(now) };
}

function defer(
  docket: Docket,
  hold: WantedHold | Hold,
  cause: Deferral['cause'],
  { now }: NodeFacts,
): void {
  const { reason, action, budget } = hold;
  const known = findDeferral(docket.previouslyDeferred, reason, cause);
  docket.deferred.push({ reason, action, cause, budget, since: known?.since ?? isoTime(now) });
}
