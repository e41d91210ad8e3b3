import { expect, test } from 'vitest';
import { runModel, SEED } from './run-model.ts';

const HISTORIES = Number(process.env.GPUWARDEN_RUNS || 60);

/** Each has to happen in one history of a hundred, or a pass would prove little. */
const EXPECTED = [
  ...['served', 'served with several GPUs', 'placeholder beside a real GPU'],
  ...['placeholder dropped for GpuAttachFailed', 'pod deleted while it has a placeholder'],
  ...['told PoolEmpty', 'told NoRoom', 'told TooManyGpus', 'told Paused', 'told FabricDown'],
  ...['told ObserveMode', 'no offer while the mode is observe'],
  ...['no offer while the fleet is paused', 'no offer while the fabric is down'],
  ...['own request grows', 'own request shrinks', 'Detach', 'Event Swapping', 'resize'],
  ...['API: crash before a write', 'API: crash after a write', 'leader change'],
];

test(
  `the invariants hold in ${HISTORIES} histories with attach on demand`,
  { timeout: HISTORIES * 10_000 },
  async ({ annotate }) => {
    const task = { seed: SEED, runs: HISTORIES, theme: 'on demand' };
    const { failure, coverage } = await runModel(task);
    if (failure) expect.fail(failure);

    const counts = EXPECTED.map((label) => [label, coverage[label] ?? 0]);
    await annotate(counts.map(([label, count]) => `${label} ${count}`).join(', '));
    expect(counts.filter(([, count]) => count < HISTORIES / 100)).toEqual([]);
  },
);
