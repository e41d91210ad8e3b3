import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import {
  cardOf,
  isDrainedOnRequest,
  onRecord,
  type Fault,
  type Invariant,
  type Scene,
} from './scene.ts';

export const OLD_EVIDENCE: Invariant = {
  title: 'Old evidence evicts no later pod, and one logged fault counts once',

  *onDeed(deed, scene) {
    if (deed.kind === 'Eviction' && deed.startedAt !== undefined) {
      const { pod, uuids, startedAt } = deed;
      const hasSlippedIn = scene.pods?.find(({ name }) => name === pod)?.cameUnderNewName;
      if (!hasSlippedIn && uuids.every((uuid) => hasOnlyOldEvidence(scene, uuid, startedAt)))
        yield `${pod} was evicted for a log line that was left unacted before it started`;
    }
    if (deed.kind !== 'Gpu' || !deed.before?.status || !deed.after?.status) return;
    const { uuid, faultTimes } = deed.after.status;
    const counted = deed.before.status.faultTimes;
    const faults = cardOf(scene, uuid)?.faults ?? [];
    if (faultTimes.length <= Math.max(counted.length, faults.length)) return;
    for (const hold of newHolds(deed.before.status, deed.after.status)) {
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

function hasOnlyOldEvidence(scene: Scene, uuid: string, podStartedAt: number): boolean {
  const grounds = cardOf(scene, uuid)?.faults.filter(({ evicts }) => evicts) ?? [];
  return (
    grounds.length > 0 &&
    grounds.every(({ wasLeftUnacted, since }) => wasLeftUnacted && since < podStartedAt) &&
    !isDrainedOnRequest(scene, uuid)
  );
}

/** A failed remap is on the card for good, so each boot reads the same one. */
function countsOnce({ isOnlyLogged, reason }: Fault): boolean {
  return isOnlyLogged === true || reason === 'RemapFailure';
}
