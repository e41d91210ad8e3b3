import { expect, test } from 'vitest';
import { resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: {} });

test('a driver that stays hung taints its GPUs, evicts nothing, and ends when it answers', async () => {
  const node = await cluster.addNode({ agent: { probeTimeout: '2s' } });
  const { host, uuids } = node;
  const pod = await cluster.runPod(uuids[0]);
  host.tree.behaviour = { hang: 'unkillable' };
  await cluster.expectGpu(uuids[0], { health: 'Unknown', holds: [] });

  const held = {
    health: 'Faulty',
    holds: [{ reason: 'DriverHung', action: 'Taint', remedy: 'Reboot' }],
  };
  await expect.poll(() => cluster.gpu(uuids[1]), { timeout: 60_000 }).toMatchObject(held);
  await cluster.expectGpu(uuids[0], held);
  await cluster.expectTaints(node, [
    'gpu-0 unhealthy=DriverHung:NoSchedule',
    'gpu-1 unhealthy=DriverHung:NoSchedule',
  ]);
  await cluster.afterFullPass(uuids[0]);
  expect([await cluster.isRunning(pod), resetsOn(node)]).toEqual([true, []]);

  host.tree.behaviour = {};
  for (const uuid of uuids) await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
}, 150_000);
