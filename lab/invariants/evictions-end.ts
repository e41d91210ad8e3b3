import type { Invariant } from './snapshot.ts';

/** A scheduler that lags by some seconds lets this many replacements in before it sees a cordon. */
const MOST_IN_A_ROW = 5;

export const EVICTIONS_END: Invariant = {
  title: 'Evictions end',

  *onAction(action) {
    if (action.kind === 'Eviction' && (action.evictedInARow ?? 0) > MOST_IN_A_ROW)
      yield `${action.pod} was evicted from ${action.uuids.join(', ')}, like the ${action.evictedInARow} pods that it replaces`;
  },
};
