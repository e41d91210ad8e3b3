import { expect, test } from 'vitest';
import { runModel, SEED } from './run-model.ts';

const HISTORIES = Number(process.env.GPUWARDEN_RUNS || 2000);

/** Each has to happen in one history of a hundred, or a pass would prove little. */
const EXPECTED = [
  ...['hold FatalXid', 'hold FellOffBus', 'hold GpuMissing', 'hold RemapFailure'],
  ...['hold LeftoverProcess', 'hold Maintenance', 'hold RepeatOffender', 'hold SwappedOut'],
  ...['deferral Budget', 'deferral EvictionRate', 'deferral ObserveMode', 'deferral Paused'],
  ...['rule written', 'rule removed', 'cordon', 'held GPU renamed', 'health Unknown'],
  ...['eviction by gpuwarden', 'eviction for a rule', 'eviction from a named claim'],
  ...["eviction from a device plugin's GPU", 'eviction from a MIG device', 'new MIG layout'],
  ...['deferral Silenced', 'deferral History', 'mode changes', 'hold ActiveCheckFailed'],
  ...['held GPU back with its Node', 'kernel log replayed', 'test passes'],
  ...['Reset', 'Remove', 'Attach', 'Detach', 'order Refused', 'order Failed'],
  ...['Event Swapping', 'Event OrphanDevice', 'Event AgentSilent', 'Event Undrained'],
  ...['API: reply lost', 'API: request lost', 'conflict'],
  ...['API: crash before a write', 'API: crash after a write'],
  ...['fabric: reply lost', 'fabric: request lost', 'fabric: effect comes late'],
  ...['watch breaks', 'leader change', 'lost the leader Lease'],
];

test(
  `the invariants hold in ${HISTORIES} histories from the seed ${SEED}`,
  { timeout: HISTORIES * 600 },
  async ({ annotate }) => {
    const { failure, played, coverage } = await runModel({ seed: SEED, runs: HISTORIES });
    if (failure) expect.fail(failure);

    expect(played).toBe(HISTORIES);
    const counts = EXPECTED.map((label) => [label, coverage[label] ?? 0]);
    await annotate(counts.map(([label, count]) => `${label} ${count}`).join(', '));
    expect(counts.filter(([, count]) => count < HISTORIES / 100)).toEqual([]);
  },
);

test('they hold under the training profile', { timeout: 600_000 }, async () => {
  const { failure, coverage } = await runModel({ seed: SEED, runs: 300, theme: 'training' });
  if (failure) expect.fail(failure);
  const labels = [
    'hold PcieLinkNarrow',
    'deferral NodeBudget',
    'cordon',
    'Event Uncordoned',
    'Reset',
  ];
  expect(labels.filter((label) => !(coverage[label] >= 10))).toEqual([]);
});

test('a seed always gives the same histories, with the same course', async () => {
  const task = { seed: SEED, runs: 20 };
  expect(await runModel(task)).toEqual(await runModel(task));
});
