import { expect, test } from 'vitest';
import { CLUSTER_REGRESSIONS } from './cluster-regressions.ts';
import { REGRESSIONS } from './regressions.ts';
import { runModel } from './run-model.ts';

for (const { behaviour, given, invariant, undo } of [...REGRESSIONS, ...CLUSTER_REGRESSIONS]) {
  test(behaviour, async () => {
    expect((await runModel({ given })).failure).toBeUndefined();
    const { failure = 'the histories no longer meet the bug' } = await runModel({ given }, undo);
    expect(failure).toContain(`invariant ${invariant} `);
  });
}
