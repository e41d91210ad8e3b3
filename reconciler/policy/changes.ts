import { findingKey, healthOf, type Finding } from '../../model/finding.ts';
import type { Notice } from '../../model/notice.ts';
import { describeTaint, keepsPodsAway } from '../../model/resources/dra.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic, WHY_DEFERRED, type Deferral } from '../../model/resources/hold.ts';
import { listSome } from '../../model/text.ts';

/** What people should be told of the step from one status to the next. */
export function describeChanges(before: GpuStatus | undefined, after: GpuStatus): Notice[] {
  if (after.retiredAt) {
    const message = `The GPU has left ${after.node}`;
    return before?.retiredAt ? [] : [{ type: 'Normal', reason: 'Retired', message }];
  }
  return [
    ...describeNewFindings(before?.findings, after.findings),
    ...newDriverTaints(before, after),
    ...newHolds(before, after),
    ...newDeferrals(before, after),
    ...endedHolds(before, after),
  ];
}

function added<T>(before: T[] = [], after: T[], keyOf: (item: T) => string): T[] {
  return after.filter((item) => !before.some((known) => keyOf(known) === keyOf(item)));
}

/** For a GPU's findings, and for a node's. */
export function describeNewFindings(before: Finding[] | undefined, after: Finding[]): Notice[] {
  // These come and go in normal running.
  const routine = ['ReadingPending', 'RemovedForDetach', 'LeftoverProcess', 'ProcessesUnreadable'];
  const isHarmless = (finding: Finding) =>
    healthOf([finding]) === 'Healthy' || finding.reason === 'DriverUpgrade';
  return added(before, after, findingKey)
    .filter(({ reason }) => !routine.includes(reason))
    .map((finding) => ({
      type: isHarmless(finding) ? 'Normal' : 'Warning',
      reason: finding.reason,
      message: finding.message,
    }));
}

function newDriverTaints(before: GpuStatus | undefined, after: GpuStatus): Notice[] {
  const blocking = after.driverTaints?.filter(keepsPodsAway) ?? [];
  return added(before?.driverTaints, blocking, describeTaint).map((taint) => ({
    type: 'Warning',
    reason: 'DriverTaint',
    message: `The DRA driver has tainted the GPU with ${describeTaint(taint)}`,
  }));
}

function newHolds(before: GpuStatus | undefined, after: GpuStatus): Notice[] {
  const started = added(
    holdsInForce(before),
    after.holds,
    ({ reason, action }) => `${reason}/${action}`,
  );
  const notices = started.map((hold): Notice => ({
    type: isAutomatic(hold) && hold.reason !== 'Acceptance' ? 'Warning' : 'Normal',
    reason: 'Held',
    message: `${hold.action} for ${hold.reason}: ${hold.message}`,
  }));
  const isEvicting = (status: GpuStatus | undefined) =>
    holdsInForce(status).some(({ evictingSince }) => evictingSince);
  if (isEvicting(after) && !isEvicting(before)) {
    notices.push({
      type: 'Warning',
      reason: 'Evicting',
      message: `Evicting ${listSome(after.pods)}`,
    });
  }
  return notices;
}

function newDeferrals(before: GpuStatus | undefined, after: GpuStatus): Notice[] {
  // A silence is noted on a taint that is in force too, where it holds no action back.
  const changesNothing = ({ cause, action, reason }: Deferral) =>
    cause === 'Silenced' &&
    after.holds.some((hold) => hold.reason === reason && hold.action === action);
  const deferred = after.deferred.filter((deferral) => !changesNothing(deferral));
  return added(
    before?.deferred,
    deferred,
    ({ reason, cause, action }) => `${reason}/${cause}/${action}`,
  ).map(({ action, reason, cause }) => ({
    type: 'Warning',
    reason: 'Deferred',
    message: `Would ${action} for ${reason}, but ${WHY_DEFERRED[cause]}`,
  }));
}

function endedHolds(before: GpuStatus | undefined, after: GpuStatus): Notice[] {
  const ended = added(after.holds, holdsInForce(before), ({ reason }) => reason);
  if (ended.length === 0) return [];
  const message = `The hold for ${ended.map(({ reason }) => reason).join(', ')} has ended`;
  return after.holds.length === 0
    ? [{ type: 'Normal', reason: 'Undrained', message: `${message}; the GPU is in service` }]
    : [{ type: 'Normal', reason: 'Released', message }];
}
