import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import {
  cardOf,
  isDrainedOnRequest,
  onRecord,
  type Fault,
  type Invariant,
  type Snapshot,
} from './snapshot.ts';

export const OLD_EVIDENCE: Invariant = {
  title: 'Old evidence evicts no later pod, and one logged fault counts once',

  *onAction(action, snapshot) {
    if (action.kind === 'Eviction' && action.startedAt !== undefined) {
      const { pod, uuids, startedAt } = action;
      const hasSlippedIn = snapshot.pods?.find(({ name }) => name === pod)?.cameUnderNewName;
      if (!hasSlippedIn && uuids.every((uuid) => hasOnlyOldEvidence(snapshot, uuid, startedAt)))
        yield `${pod} was evicted for a log line that was left unacted before it started`;
    }
    if (action.kind !== 'Gpu' || !action.before?.status || !action.after?.status) return;
    const { uuid, faultTimes } = action.after.status;
    const counted = action.before.status.faultTimes;
    const faults = cardOf(snapshot, uuid)?.faults ?? [];
    if (faultTimes.length <= Math.max(counted.length, faults.length)) return;
    for (const hold of newHolds(action.before.status, action.after.status)) {
      const fault = faults.findLast(({ reason }) => reason === hold.reason);
      if (fault && countsOnce(fault) && counted.some((time) => Date.parse(time) >= fault.since))
        yield `the ${fault.reason} of ${uuid} was counted again`;
    }
  },
};

export function newHolds(before: GpuStatus, after: GpuStatus): Hold[] {
  return holdsInForce(after).filter(
    (hold) => !onRecord(before).holds.some(({ reason }) => reason === hold.reason),
  );
}

function hasOnlyOldEvidence(snapshot: Snapshot, uuid: string, podStartedAt: number): boolean {
  const grounds = cardOf(snapshot, uuid)?.faults.filter(({ evicts }) => evicts) ?? [];
  return (
    grounds.length > 0 &&
    grounds.every(({ wasLeftUnacted, since }) => wasLeftUnacted && since < podStartedAt) &&
    !isDrainedOnRequest(snapshot, uuid)
  );
}

/** A failed remap is on the card for good, so each boot reads the same one. */
function countsOnce({ isOnlyLogged, reason }: Fault): boolean {
  return isOnlyLogged === true || reason === 'RemapFailure';
}
