import { expect, test } from 'vitest';
import { runModel, SEED } from './run-model.ts';

const HISTORIES = Number(process.env.GPUWARDEN_RUNS || 300);

/** Each has to happen in one history of a hundred, or a pass would prove little. */
const EXPECTED = [
  ...['AMD hold FatalXid', 'AMD hold FellOffBus', 'AMD hold ActiveCheckFailed'],
  ...['AMD repair WaitForDriver', 'AMD repair Failed', 'AMD held GPU renamed'],
  ...['AMD held GPU back with its Node', 'eviction from an AMD device', 'cordon'],
  ...['held GPU replaced', 'driver resets', 'new MIG layout', 'Reset'],
];

test(
  `the invariants hold in ${HISTORIES} histories of a fleet with both vendors`,
  { timeout: HISTORIES * 2000 },
  async ({ annotate }) => {
    const task = { seed: SEED, runs: HISTORIES, theme: 'mixed fleet' };
    const { failure, coverage } = await runModel(task);
    if (failure) expect.fail(failure);

    const counts = EXPECTED.map((label) => [label, coverage[label] ?? 0]);
    await annotate(counts.map(([label, count]) => `${label} ${count}`).join(', '));
    expect(counts.filter(([, count]) => count < HISTORIES / 100)).toEqual([]);
  },
);
