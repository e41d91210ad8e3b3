import { healthOf } from '../../model/finding.ts';
import { holdsInForce, type Hold } from '../../model/resources/gpu.ts';
import { SECOND } from '../../model/time.ts';
import { endedHolds } from './owned-holds.ts';
import { cardOf, isReleased, type Card, type Invariant } from './scene.ts';

/** A fault that has only just come back may not have reached the controller. */
const REPORTING_MS = 10 * SECOND;

export const UNKNOWN_CHANGES_NOTHING: Invariant = {
  title: 'Unknown neither takes a GPU out nor puts one back',

  *onDeed(deed, scene) {
    if (deed.kind !== 'Gpu' || !deed.after?.status) return;
    const { before, after } = deed;
    const { uuid, health, findings } = deed.after.status;
    const known = before?.status?.holds ?? [];
    for (const hold of holdsInForce(after.status)) {
      const isNew = !known.some(({ reason }) => reason === hold.reason);
      const grounds = findings.filter(({ reason }) => reason === hold.reason);
      if (isNew && healthOf(grounds) === 'Unknown')
        yield `${uuid} was taken out for ${hold.reason}`;
    }
    for (const hold of endedHolds(before, after)) {
      const isForFault = hold.owner === 'Check' && hold.budget === 'Hardware';
      if (!isForFault || isReleased(after, Date.parse(hold.since))) continue;
      if (health === 'Unknown') yield `the ${hold.reason} hold of ${uuid} ended without a reading`;
      else if (isStillFaulty(cardOf(scene, uuid), hold, scene.now))
        yield `the ${hold.reason} hold of ${uuid} ended, though its fault stands`;
    }
  },
};

function isStillFaulty(card: Card | undefined, { reason, since }: Hold, now: number): boolean {
  const fault = card?.fault;
  return fault?.reason === reason && fault.since <= Math.min(Date.parse(since), now - REPORTING_MS);
}
