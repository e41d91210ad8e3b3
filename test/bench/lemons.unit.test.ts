import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { chooseRule, ruleOf } from '../../bench/lemons/choose-rule.ts';
import { halvesOf, lemonFigures } from '../../bench/lemons/lemons.ts';
import { baseRate, repeatsOfRawFaults, score } from '../../bench/lemons/score.ts';
import { isNamed, readTrace } from '../../bench/replay/trace.ts';
import { LEMON_SETTINGS } from '../../model/settings/lemon-settings.ts';

describe('on a made-up trace, worked out by hand', () => {
  const fault = (node, startDay, endDay, description = 'Fan') => ({
    node,
    startDay,
    endDay,
    description,
  });
  const faults = [
    fault('a', 10, 11),
    // One outage, after which it is a lemon from day 16.
    fault('a', 14, 15),
    fault('a', 14.5, 16, 'Link'),
    // Foretold. It is a lemon again from day 21 to day 31.
    fault('a', 20, 21, 'Unknown Error'),
    fault('b', 80, 81),
    // Too near the end for precision, and only 5 of its days count.
    fault('b', 90, 95),
    fault('b', 101, 102),
  ];
  const trial = { faults, nodes: 3, fromDay: 0, toDay: 100 };
  const rule = ruleOf(2, 14, 10);

  test('precision, recall and cost', () => {
    expect(score(rule, trial)).toEqual({
      precision: { part: 1, whole: 2 },
      recall: { part: 1, whole: 5 },
      cost: { part: 4 + 10 + 5, whole: 300 - 10 },
    });
  });

  test('a fault that is not seen makes no lemon, and its time out costs nothing', () => {
    expect(score(rule, { ...trial, isSeen: isNamed })).toEqual({
      precision: { part: 0, whole: 1 },
      recall: { part: 0, whole: 4 },
      cost: { part: 9 + 5, whole: 290 },
    });
  });

  test('a later period knows the faults before it', () => {
    expect(score(rule, { ...trial, fromDay: 18 })).toMatchObject({
      recall: { part: 1, whole: 3 },
      cost: { part: 2 + 10 + 5 },
    });
  });

  test('the raw count merges nothing, and leaves out the last 30 days', () => {
    expect(repeatsOfRawFaults(faults, 100)).toEqual({ part: 2, whole: 3 });
  });

  test('the base rate', () => {
    // Of days 0 to 70, a is in service on 17 before day 20, and b is within 30 of a fault on 21.
    expect(baseRate(trial)).toEqual({ part: 17 + 21, whole: 3 * 71 - 4 });
  });
});

const trace = readTrace();

describe.skipIf(!trace)('on the real trace, if it is among the samples', () => {
  const [first] = halvesOf(trace);
  const defaults = Object.fromEntries(
    Object.entries(LEMON_SETTINGS).map(([key, { type, fallback }]) => [
      key,
      type.schema.parse(fallback),
    ]),
  );

  test('the default settings are the rule that its first half chooses', () => {
    const faults = trace.filter(({ startDay }) => startDay < first.toDay);
    expect(chooseRule({ ...first, faults })).toEqual(defaults);
  });

  test('the guide gives what the benchmark prints', () => {
    const squeezed = (text) => text.replace(/ +/g, ' ');
    const guide = squeezed(readFileSync('docs/guides/lemons.md', 'utf8'));
    let printed = '';
    lemonFigures(trace, (text) => (printed += squeezed(text)));
    const results = printed.split('\n').filter((line) => line.includes('% ('));
    expect(results).toHaveLength(10);
    for (const line of results) expect(guide).toContain(line);
  }, 60_000);
});
