import { expect, test } from 'vitest';
import { REGRESSIONS } from './regressions.ts';
import { runModel } from './run-model.ts';

test.for(REGRESSIONS)('$behaviour', async ({ given, invariant, undo }) => {
  expect((await runModel({ given })).failure).toBeUndefined();
  const { failure = 'the histories no longer meet the bug' } = await runModel({ given }, undo);
  expect(failure).toContain(`invariant ${invariant} `);
});
