import { messageOf } from '../model/errors.ts';
import { observe, type Observation } from '../model/finding.ts';
import { groupOf, type Check, type CheckContext, type CheckLimits } from './check.ts';

/** Whether one source's readings hold all that the check needs. */
export function hasNeeds<Readings>(
  { needs }: Check<Readings>,
  readings: Partial<Readings>,
): readings is Readings {
  return needs.every((topic) => readings[topic] !== undefined);
}

export function evaluate<Readings>(
  check: Check<Readings>,
  readings: Readings,
  context: CheckContext,
): Observation[] | undefined {
  return check.evaluate(readings, context)?.map((found) => ({ check: groupOf(check), ...found }));
}

/** A check that has failed could be hiding a fault, so its subject is not known to be well. */
export function failureOf({ name }: { name: string }, error: unknown): Observation {
  return observe(
    'visibility',
    'ReadingIncomplete',
    `The ${name} check failed: ${messageOf(error)}`,
  );
}

/** For a single look, as at a saved file: nothing has to last, and nothing has a past. */
export function evaluateOnce<Readings>(
  checks: Check<Readings>[],
  readings: Partial<Readings>,
  settings: CheckLimits,
): Observation[] {
  const context = { settings, growth: {}, best: {} };
  return checks.flatMap((check) => {
    try {
      return (hasNeeds(check, readings) && evaluate(check, readings, context)) || [];
    } catch (error) {
      return [failureOf(check, error)];
    }
  });
}
