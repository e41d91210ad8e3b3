import { BRAKES_HOLD } from './brakes-hold.ts';
import { EXACT_RULES } from './exact-rules.ts';
import { NO_LEAKS } from './no-leaks.ts';
import { NO_SILENT_WAITS } from './no-silent-waits.ts';
import { NOTHING_TAKEN_IN_USE } from './nothing-taken-in-use.ts';
import { OBSERVE_ONLY_OBSERVES } from './observe-only-observes.ts';
import { ONLY_AN_INFORMED_LEADER } from './only-an-informed-leader.ts';
import { OWNED_HOLDS } from './owned-holds.ts';
import type { Deed, Invariant, Scene, SceneAtRest } from './scene.ts';
import { UNKNOWN_CHANGES_NOTHING } from './unknown-changes-nothing.ts';

/** In the order in which docs/development.md numbers them. */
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
];

export function breachesBy(deed: Deed, scene: Scene): string[] {
  return breaches((invariant) => invariant.onDeed?.(deed, scene));
}

export function breachesAtRest(scene: SceneAtRest): string[] {
  return breaches((invariant) => invariant.atRest?.(scene));
}

function breaches(judge: (invariant: Invariant) => Iterable<string> | undefined): string[] {
  return INVARIANTS.flatMap((invariant, index) =>
    [...(judge(invariant) ?? [])].map(
      (breach) => `invariant ${index + 1} (${invariant.title}): ${breach}`,
    ),
  );
}
