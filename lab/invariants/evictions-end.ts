import type { Invariant } from './scene.ts';

/** A scheduler that lags by some seconds lets this many replacements in before it sees a cordon. */
const MOST_IN_A_ROW = 5;

export const EVICTIONS_END: Invariant = {
  title: 'Evictions end',

  *onDeed(deed) {
    if (deed.kind === 'Eviction' && (deed.evictedInARow ?? 0) > MOST_IN_A_ROW)
      yield `${deed.pod} was evicted from ${deed.uuids.join(', ')}, like the ${deed.evictedInARow} pods that it replaces`;
  },
};
