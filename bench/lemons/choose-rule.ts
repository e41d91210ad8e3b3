// The rules that were tried, and how one is chosen.
import { DAY } from '../../model/time.ts';
import type { LemonRule } from '../../reconciler/record/lemons/lemon-rule.ts';
import { score, type Trial } from './score.ts';

/** Of the node-days in service. A fleet of 400 nodes can keep about eight from its big jobs. */
export const HIGHEST_COST = 0.02;

export function ruleOf(faults: number, windowDays: number, durationDays: number): LemonRule {
  return { lemonFaults: faults, lemonWindow: windowDays * DAY, lemonDuration: durationDays * DAY };
}

export const CANDIDATES = [2, 3, 4].flatMap((faults) =>
  [7, 14, 30, 60].flatMap((window) => [7, 14, 30].map((days) => ruleOf(faults, window, days))),
);

/** The one with the best recall among those that cost little enough. Of equals, the cheapest. */
export function chooseRule(trial: Trial): LemonRule | undefined {
  return CANDIDATES.map((rule) => ({ rule, ...score(rule, trial) }))
    .filter(({ cost }) => cost.part / cost.whole <= HIGHEST_COST)
    .sort((a, b) => b.recall.part - a.recall.part || a.cost.part - b.cost.part)[0]?.rule;
}
