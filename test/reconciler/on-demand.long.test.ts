// Attach on demand, on the real scheduler.
import { expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.ts';
import { onDemandSetUp } from '../support/on-demand.ts';

const cluster = new TestCluster();

test('a pending pod gets a GPU from the pool, the next pod reuses it, and then it goes back', async () => {
  const { submit, expectRuns, expectOffered, attached, changes, nodes } = await onDemandSetUp(
    cluster,
    { nodes: 2, flags: { onDemandIdle: '4s' } },
  );
  await expectOffered(3);
  const first = await submit();
  const uuids = await expectRuns(first);
  expect(nodes.flatMap(attached)).toEqual(uuids);
  await expectOffered(2);

  await cluster.delete('pods', first);
  await expectOffered(0);
  const second = await submit();
  expect(await expectRuns(second)).toEqual(uuids);
  await cluster.delete('pods', second);
  await expect.poll(() => cluster.list('requests')).toEqual([]);
  expect(changes()).toEqual(['attach', 'detach']);
  await expectOffered(3);
});
