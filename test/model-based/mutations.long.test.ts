import { expect, test } from 'vitest';
import { MUTATIONS } from './mutations.ts';
import { runModel, SEED } from './run-model.ts';

test.for(MUTATIONS)(
  'invariant $invariant is found broken if $mistake',
  { timeout: 900_000 },
  async (mutation, { annotate }) => {
    const only = `invariant ${mutation.invariant} `;
    const { failure, played } = await runModel({ seed: SEED, runs: 5000, only }, mutation);
    expect(failure ?? 'no breach').toContain(only);
    await annotate(`history ${played}: ${failure.split('\n')[0]}`);
  },
);

test('a mutation whose text is gone fails, and says so', async () => {
  const mutation = { ...MUTATIONS[0], text: 'made-up text' };
  await expect(runModel({ seed: SEED, runs: 1 }, mutation)).rejects.toThrow('needs an update');
});
