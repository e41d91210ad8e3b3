import { expect, test } from 'vitest';
import { MUTATIONS } from './mutations.ts';
import { runModel, SEED } from './run-model.ts';

for (const mutation of MUTATIONS) {
  const only = `invariant ${mutation.invariant} `;
  test(`${only}is found broken if ${mutation.mistake}`, { timeout: 900_000 }, async (context) => {
    const { theme, after } = mutation;
    const task = { seed: SEED, runs: 5000, only, after, theme };
    const { failure, played } = await runModel(task, mutation);
    expect(failure ?? 'no breach').toContain(only);
    await context.annotate(`history ${played}: ${failure.split('\n')[0]}`);
  });
}

test('a mutation whose text is gone fails, and says so', async () => {
  const mutation = { ...MUTATIONS[0], text: 'made-up text' };
  await expect(runModel({ seed: SEED, runs: 1 }, mutation)).rejects.toThrow('needs an update');
});
