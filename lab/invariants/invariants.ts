import { BRAKES_HOLD } from './brakes-hold.ts';
import { EVICTIONS_END } from './evictions-end.ts';
import { EXACT_RULES } from './exact-rules.ts';
import { HOLDS_STAY_WITH_THE_GPU } from './holds-stay-with-the-gpu.ts';
import { NO_LEAKS } from './no-leaks.ts';
import { NO_SILENT_WAITS } from './no-silent-waits.ts';
import { NOTHING_TAKEN_IN_USE } from './nothing-taken-in-use.ts';
import { OBSERVE_ONLY_OBSERVES } from './observe-only-observes.ts';
import { OLD_EVIDENCE } from './old-evidence.ts';
import { ON_DEMAND } from './on-demand.ts';
import { ONLY_AN_INFORMED_LEADER } from './only-an-informed-leader.ts';
import { OWNED_HOLDS } from './owned-holds.ts';
import type { Action, Invariant, Snapshot, SnapshotAtRest } from './snapshot.ts';
import { UNKNOWN_CHANGES_NOTHING } from './unknown-changes-nothing.ts';

/** In the order in which docs/development/invariants.md numbers them. */
const INVARIANTS: Invariant[] = [
  EXACT_RULES,
  OWNED_HOLDS,
  UNKNOWN_CHANGES_NOTHING,
  NOTHING_TAKEN_IN_USE,
  NO_LEAKS,
  BRAKES_HOLD,
  ONLY_AN_INFORMED_LEADER,
  OBSERVE_ONLY_OBSERVES,
  NO_SILENT_WAITS,
  OLD_EVIDENCE,
  HOLDS_STAY_WITH_THE_GPU,
  EVICTIONS_END,
  ON_DEMAND,
];

export function breachesBy(action: Action, snapshot: Snapshot): string[] {
  return breaches((invariant) => invariant.onAction?.(action, snapshot));
}

export function breachesAtRest(snapshot: SnapshotAtRest): string[] {
  return breaches((invariant) => invariant.atRest?.(snapshot));
}

function breaches(judge: (invariant: Invariant) => Iterable<string> | undefined): string[] {
  const found: string[] = [];
  INVARIANTS.forEach((invariant, index) => {
    for (const breach of judge(invariant) ?? [])
      found.push(`invariant ${index + 1} (${invariant.title}): ${breach}`);
  });
  return found;
}
