import { expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: { resetting: 'none' } });

function kubectlWait(uuid, condition, timeout = '45s') {
  const gpu = `gpu/${uuid.toLowerCase()}`;
  return cluster.kubectl(['wait', gpu, `--for=condition=${condition}`, `--timeout=${timeout}`]);
}

async function conditionsOf(uuid) {
  const { conditions } = await cluster.gpu(uuid);
  return Object.fromEntries(conditions.map((condition) => [condition.type, condition]));
}

test('kubectl wait follows a hold from the fault to its release', async () => {
  const node = await cluster.addNode();
  const [uuid, neighbour] = node.uuids;
  await kubectlWait(uuid, 'Ready');
  const neighbourWrites = await cluster.countWrites('gpus', neighbour.toLowerCase());

  node.host.logXid(uuid, 48);
  await kubectlWait(uuid, 'Held');
  expect(await conditionsOf(uuid)).toMatchObject({
    Healthy: { status: 'False', reason: 'FatalXid' },
    Held: { status: 'True', reason: 'FatalXid', message: expect.stringContaining('Xid 48') },
    Ready: { status: 'False', reason: 'FatalXid', observedGeneration: 1 },
  });
  await expect(kubectlWait(uuid, 'Ready', '1s')).rejects.toThrow('timed out');

  await cluster.release(uuid);
  await kubectlWait(uuid, 'Held=false');
  await cluster.expectTaints(node, []);
  expect(neighbourWrites()).toBe(0);
});

test('kubectl wait does not go by conditions that are older than the spec', async () => {
  const [uuid] = (await cluster.addNode({ gpus: 1 })).uuids;
  const setMaintenance = (maintenance) =>
    cluster.patch('gpus', uuid.toLowerCase(), { spec: { maintenance } });
  const before = await conditionsOf(uuid);

  await cluster.controller.stop();
  await setMaintenance({ reason: 'new cable' });
  await expect(kubectlWait(uuid, 'Ready', '1s')).rejects.toThrow('timed out');
  await cluster.controller.start();
  await kubectlWait(uuid, 'Ready=false');
  await setMaintenance(null);
  await kubectlWait(uuid, 'Ready');

  const { Healthy, Ready } = await conditionsOf(uuid);
  expect(Healthy).toEqual({ ...before.Healthy, observedGeneration: 3 });
  expect(Ready.lastTransitionTime > before.Ready.lastTransitionTime).toBe(true);
});

test('a Gpu that was stored without conditions gains them in one write', async () => {
  const node = await cluster.addNode();
  const [uuid, neighbour] = node.uuids;
  const name = uuid.toLowerCase();
  await cluster.controller.stop();
  await cluster.patch('gpus', `${name}/status`, { status: { conditions: null } });
  const stored = await cluster.gpu(uuid);
  const writes = await cluster.countWrites('gpus', name);

  await cluster.controller.start();
  await kubectlWait(uuid, 'Ready');
  await cluster.afterFullPass(neighbour);
  expect(await cluster.gpu(uuid)).toEqual({ ...stored, conditions: expect.any(Array) });
  expect(writes()).toBe(1);
});
