import type { Invariant } from './snapshot.ts';

export const ONLY_AN_INFORMED_LEADER: Invariant = {
  title: 'Nothing is done from a stale cache, or by a replica that has lost the election',

  *onAction({ kind, author }) {
    if (author?.hasLostElection) yield `a replica that had lost the election acted: ${kind}`;
    if (author?.hasStaleCache) yield `a replica acted from a stale cache: ${kind}`;
  },
};
