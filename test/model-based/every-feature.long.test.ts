import { expect, test } from 'vitest';
import { runModel, SEED } from './run-model.ts';

/** Each has to happen in one history of fifty, or a pass would prove little. */
const THEMES = [
  {
    theme: 'every feature',
    histories: 100,
    expected: [
      'hold Acceptance',
      'served',
      'AMD hold FatalXid',
      'incident recorded',
      'Event Lemon',
    ],
  },
  {
    theme: 'crash before a hold',
    histories: 50,
    expected: ['crash between a rule and its hold', 'deferral Budget'],
  },
  {
    theme: 'mass failure',
    histories: 10,
    expected: ['holds postponed', 'crash between a rule and its hold', 'deferral Budget'],
  },
];

for (const { theme, histories, expected } of THEMES) {
  const runs = Number(process.env.GPUWARDEN_RUNS || histories);
  const timeout = 120_000 + runs * 10_000;
  test(`the invariants hold in ${runs} histories of ${theme}`, { timeout }, async () => {
    const { failure, coverage } = await runModel({ seed: SEED, runs, theme });
    if (failure) expect.fail(failure);
    expect(expected.filter((label) => !(coverage[label] >= runs / 50))).toEqual([]);
  });
}
