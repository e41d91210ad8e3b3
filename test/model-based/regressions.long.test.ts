import { expect, test } from 'vitest';
import { CLUSTER_REGRESSIONS } from './regressions/cluster.ts';
import { REGRESSIONS } from './regressions/controller.ts';
import { LOST_RECORD_REGRESSIONS } from './regressions/lost-record.ts';
import { ON_DEMAND_REGRESSIONS } from './regressions/on-demand.ts';
import { runModel } from './run-model.ts';

const ALL = [REGRESSIONS, CLUSTER_REGRESSIONS, LOST_RECORD_REGRESSIONS, ON_DEMAND_REGRESSIONS];

for (const { behaviour, given, invariant, undo } of ALL.flat()) {
  test(behaviour, async () => {
    expect((await runModel({ given })).failure).toBeUndefined();
    const { failure = 'the histories no longer meet the bug' } = await runModel({ given }, undo);
    expect(failure).toContain(`invariant ${invariant} `);
  });
}
