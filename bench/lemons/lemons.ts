// The rule for lemons on a real year of faults: chosen on its first half, and scored on its second.
import { DAY } from '../../model/time.ts';
import type { LemonRule } from '../../reconciler/record/lemons/lemon-rule.ts';
import type { Figure } from '../figures.ts';
import { isNamed, TRACE_DAYS, TRACE_NODES, type Fault } from '../replay/trace.ts';
import { chooseRule, ruleOf } from './choose-rule.ts';
import { baseRate, score, type Share, type Trial } from './score.ts';

export const SIMPLE_RULE = ruleOf(2, 30, 30);

export function halvesOf(faults: Fault[]): [Trial, Trial] {
  const middle = TRACE_DAYS / 2;
  return [
    { faults, nodes: TRACE_NODES, fromDay: 0, toDay: middle },
    { faults, nodes: TRACE_NODES, fromDay: middle, toDay: TRACE_DAYS },
  ];
}

/** The baseline of each figure is the simple rule's. */
export function lemonFigures(faults: Fault[]): Figure[] {
  const [first, second] = halvesOf(faults);
  const rule = chooseRule(first);
  if (!rule) throw new Error('each rule for lemons costs too much on the first half');
  const chosen = (what: string, valueOf: (rule: LemonRule) => number): Figure => ({
    ...{ what: `Lemons, the chosen rule: ${what}`, unit: '' },
    ...{ value: valueOf(rule), baseline: valueOf(SIMPLE_RULE) },
  });
  return [
    chosen('faults', ({ lemonFaults }) => lemonFaults),
    chosen('within days', ({ lemonWindow }) => lemonWindow / DAY),
    chosen('labelled for days', ({ lemonDuration }) => lemonDuration / DAY),
    ...figuresOf('first half', rule, first),
    ...figuresOf('second half', rule, second),
    ...figuresOf('second half, named faults', rule, { ...second, isSeen: isNamed }),
  ];
}

const percent = ({ part, whole }: Share) => (100 * part) / whole;
const counts = ({ part, whole }: Share) => `${Math.round(part)} of ${Math.round(whole)}`;

function figuresOf(title: string, rule: LemonRule, trial: Trial): Figure[] {
  const [own, simple] = [score(rule, trial), score(SIMPLE_RULE, trial)];
  const base = baseRate(trial);
  const scores = (['precision', 'recall', 'cost'] as const).map(
    (measure): Figure => ({
      what: `Lemons, ${title}: ${measure} (${counts(own[measure])}; baseline ${counts(simple[measure])})`,
      ...{ value: percent(own[measure]), baseline: percent(simple[measure]), unit: '%' },
    }),
  );
  return [
    ...scores,
    { what: `Lemons, ${title}: base rate (${counts(base)})`, value: percent(base), unit: '%' },
  ];
}
