import { healthOf } from '../../model/finding.ts';
import { holdsInForce } from '../../model/resources/gpu.ts';
import { endedHolds } from './owned-holds.ts';
import type { Invariant } from './scene.ts';

export const UNKNOWN_CHANGES_NOTHING: Invariant = {
  title: 'Unknown neither takes a GPU out nor puts one back',

  *onDeed(deed) {
    if (deed.kind !== 'Gpu' || deed.after?.status?.health !== 'Unknown') return;
    const { before, after } = deed;
    const { uuid, findings } = deed.after.status;
    const known = before?.status?.holds ?? [];
    for (const hold of holdsInForce(after.status)) {
      const isNew = !known.some(({ reason }) => reason === hold.reason);
      const grounds = findings.filter(({ reason }) => reason === hold.reason);
      if (isNew && healthOf(grounds) === 'Unknown')
        yield `${uuid} was taken out for ${hold.reason}`;
    }
    for (const hold of endedHolds(before, after)) {
      const isReleased = Date.parse(after.spec?.releasedAt ?? '') >= Date.parse(hold.since);
      if (hold.owner === 'Check' && hold.budget === 'Hardware' && !isReleased)
        yield `the ${hold.reason} hold of ${uuid} ended without a reading`;
    }
  },
};
