import { healthOf } from '../../model/finding.ts';
import { evicts } from '../../model/health.ts';
import type { DeviceTaintRule } from '../../model/resources/dra.ts';
import { holdsInForce, isInService } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import { endedHolds } from './owned-holds.ts';
import {
  cardOf,
  isReleased,
  publishedNames,
  REPORTING_MS,
  selectedBy,
  subjectOf,
  type Card,
  type Invariant,
  type Snapshot,
} from './snapshot.ts';

export const UNKNOWN_CHANGES_NOTHING: Invariant = {
  title: 'Unknown never evicts, and never puts a GPU back',

  *onAction(action, snapshot) {
    if (action.kind === 'Rule' && action.before && !action.after)
      yield* judgeRemoval(action.before, snapshot);
    if (action.kind !== 'Gpu' || !action.after?.status) return;
    const { before, after } = action;
    const { uuid, health, findings } = action.after.status;
    const known = before?.status?.holds ?? [];
    for (const hold of holdsInForce(after.status)) {
      const isNew = !known.some(({ reason }) => reason === hold.reason);
      const grounds = findings.filter(({ reason }) => reason === hold.reason);
      if (healthOf(grounds) !== 'Unknown') continue;
      if (evicts(hold.action)) yield `${uuid} evicts for ${hold.reason}`;
      else if (isNew && !cardOf(snapshot, uuid)?.isDriverHung)
        yield `${uuid} was taken out for ${hold.reason}, though its driver is not hung`;
    }
    for (const hold of endedHolds(before, after)) {
      const isForFault = hold.owner === 'Check' && hold.budget === 'Hardware';
      if (!isForFault || isReleased(after, Date.parse(hold.since))) continue;
      if (health === 'Unknown') yield `the ${hold.reason} hold of ${uuid} ended without a reading`;
      else if (isStillFaulty(cardOf(snapshot, uuid), hold, snapshot.now))
        yield `the ${hold.reason} hold of ${uuid} ended, though its fault stands`;
    }
  },
};

/** A rule whose hold was lost in a crash is all that keeps its GPU out. */
function* judgeRemoval(rule: DeviceTaintRule, snapshot: Snapshot) {
  const gpu = snapshot.gpus.find(({ metadata }) => metadata.name === subjectOf(rule));
  if (gpu?.status?.health !== 'Unknown' || !isInService(gpu.status)) return;
  const { uuid, deferred } = gpu.status;
  const fault = cardOf(snapshot, uuid)?.fault;
  if (!fault || fault.reason !== rule.spec.taint.value || deferred.length > 0) return;
  const isItsRule =
    fault.since <= Date.parse(rule.metadata.creationTimestamp) &&
    publishedNames(snapshot).get(selectedBy(rule)) === uuid;
  if (isItsRule && !isReleased(gpu, fault.since))
    yield `the ${fault.reason} rule of ${uuid} went without a reading`;
}

/** A log that has lost the fault's line is no recovery. */
function isStillFaulty(card: Card | undefined, { reason, since }: Hold, now: number): boolean {
  const fault = card?.fault;
  return fault?.reason === reason && fault.since <= Math.min(Date.parse(since), now - REPORTING_MS);
}
