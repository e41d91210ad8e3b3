import { messageOf } from '../model/errors.ts';
import { observe, type Observation } from '../model/finding.ts';
import { groupOf, type Check, type CheckContext, type CheckLimits, type Numbers } from './check.ts';
import { CounterGrowth } from './history/counter-growth.ts';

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

/** For a single look, as at a saved file: nothing has to last, and nothing has a past but `earlier`. */
export function evaluateOnce<Readings>(
  checks: Check<Readings>[],
  readings: Partial<Readings>,
  settings: CheckLimits,
  earlier: Partial<Readings> = {},
): Observation[] {
  return checks.flatMap((check) => {
    try {
      if (!hasNeeds(check, readings)) return [];
      const growth = hasNeeds(check, earlier) ? growthBetween(check, earlier, readings) : {};
      return evaluate(check, readings, { settings, growth, best: {} }) ?? [];
    } catch (error) {
      return [failureOf(check, error)];
    }
  });
}

function growthBetween<Readings>(
  { counters }: Check<Readings>,
  first: Readings,
  last: Readings,
): Numbers {
  const growth = new CounterGrowth();
  growth.record(counters?.(first) ?? {}, 0, Infinity);
  return growth.record(counters?.(last) ?? {}, 0, Infinity);
}
