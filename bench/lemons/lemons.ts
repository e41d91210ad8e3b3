// The rule for lemons on a real year of faults: chosen on its first half, and scored on its second.
import { DAY } from '../../model/time.ts';
import type { LemonRule } from '../../reconciler/record/lemons/lemon-rule.ts';
import { markdownTable, type Figure } from '../figures.ts';
import { count } from '../plan.ts';
import { isNamed, TRACE_DAYS, TRACE_NODES, type Fault } from '../replay/trace.ts';
import { CANDIDATES, chooseRule, HIGHEST_COST, ruleOf } from './choose-rule.ts';
import { baseRate, repeatsOfRawFaults, score, type Share, type Trial } from './score.ts';

const SIMPLE_RULE = ruleOf(2, 30, 30);

export function halvesOf(faults: Fault[]): [Trial, Trial] {
  const middle = TRACE_DAYS / 2;
  return [
    { faults, nodes: TRACE_NODES, fromDay: 0, toDay: middle },
    { faults, nodes: TRACE_NODES, fromDay: middle, toDay: TRACE_DAYS },
  ];
}

/** The figures are the second half's, and the baseline of each is the simple rule's. */
export function lemonFigures(
  faults: Fault[],
  print: (text: string) => void = console.log,
): Figure[] {
  const [first, second] = halvesOf(faults);
  const rule = chooseRule(first);
  if (!rule) throw new Error('each rule for lemons costs too much on the first half');
  const rows = [
    ...rowsOf('Second half', rule, second),
    ...rowsOf('Second half, named causes', rule, { ...second, isSeen: isNamed }),
    ...rowsOf('First half', rule, first),
  ];
  const paragraphs = [
    `Chosen: ${describe(rule)}. Of ${CANDIDATES.length} rules, it has the first half's best recall for at most ${100 * HIGHEST_COST} % of the node-days.\n` +
      `Simple: ${describe(SIMPLE_RULE)}.`,
    markdownTable(['Faults', 'Rule', 'Precision', 'Recall', 'Cost in node-days'], rows),
    `Over the whole year, with nothing merged or left out, a second fault in 30 days had a third within 30 more: ${shareText(repeatsOfRawFaults(faults, TRACE_DAYS))}.`,
  ];
  print(`\n${paragraphs.join('\n\n')}`);

  const [own, simple] = [score(rule, second), score(SIMPLE_RULE, second)];
  const what = (measure: string) => `Lemons, second half, against the simple rule: ${measure}`;
  return [
    ...(['precision', 'recall'] as const).map((measure): Figure => ({
      ...{ what: what(measure), unit: '%' },
      ...{ value: percent(own[measure]), baseline: percent(simple[measure]) },
    })),
    {
      ...{ what: what('cost in node-days'), unit: '' },
      ...{ value: Math.round(own.cost.part), baseline: Math.round(simple.cost.part) },
    },
  ];
}

function describe({ lemonFaults, lemonWindow, lemonDuration }: LemonRule): string {
  return `${lemonFaults} faults in ${lemonWindow / DAY} days, labelled for ${lemonDuration / DAY} days`;
}

const percent = ({ part, whole }: Share) => (100 * part) / whole;

function shareText(share: Share): string {
  const [part, whole] = [share.part, share.whole].map((value) => count(Math.round(value)));
  return share.whole > 0 ? `${percent(share).toFixed(1)} % (${part} of ${whole})` : 'n/a';
}

function rowsOf(title: string, rule: LemonRule, trial: Trial): string[][] {
  const cells = (scored: LemonRule) => {
    const { precision, recall, cost } = score(scored, trial);
    return [precision, recall, cost].map(shareText);
  };
  return [
    [title, 'Chosen', ...cells(rule)],
    ['', 'Simple', ...cells(SIMPLE_RULE)],
    ['', 'Any node', shareText(baseRate(trial)), '', ''],
  ];
}
