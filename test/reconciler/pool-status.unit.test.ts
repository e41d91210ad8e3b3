import { expect, test } from 'vitest';
import { poolStatus } from '../../reconciler/agent-pools/pool-status.ts';

test.each([
  [1, 2, 'RollingOut'],
  [2, 2, 'Ready'],
  [3, 2, 'Ready'],
  [3, 1, 'RollingOut'],
])(
  'a DaemonSet of generation 2, observed at %i and with %i of 2 pods ready, is %s',
  (observedGeneration, numberReady, reason) => {
    const counts = { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberReady };
    const daemonSet = {
      metadata: { name: 'agents', namespace: 'gpuwarden', generation: 2 },
      spec: { template: { spec: { containers: [] } } },
      status: { ...counts, observedGeneration },
    };
    const { conditions } = poolStatus({ metadata: {} }, daemonSet, undefined);
    expect(conditions).toMatchObject([{ reason }]);
  },
);
