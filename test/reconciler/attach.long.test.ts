import { expect, test } from 'vitest';
import { composabilityRequest } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import { TestCluster } from '../support/cluster.ts';
import { fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();

test.each(['replyLost', 'gatewayError', 'requestLost'])(
  'after %s there are exactly the GPUs asked for',
  async (mishap) => {
    const { fabric, node, attached, ask, expectSettled } = await fabricSetUp(cluster, {
      flags: { fabricCallTimeout: '2s' },
      pool: 5,
    });
    fabric.changeTimeMs = 600;
    fabric.mishaps.push(mishap);
    await ask(2);
    await expectSettled(2);
    expect(attached()).toHaveLength(2);
    expect(fabric.changes).toEqual(
      Array(mishap === 'requestLost' ? 3 : 2).fill({ kind: 'attach', machine: node.machine }),
    );
  },
);

test('a controller killed in mid-call finds its GPU, and leaves one attached by hand alone', async () => {
  const { fabric, controller, node, uuids, attached, ask, expectResource } =
    await fabricSetUp(cluster);
  fabric.pool.attach(node.machine);
  fabric.changeTimeMs = 1500;
  await ask(1);
  await expect.poll(() => fabric.changes).toHaveLength(1);
  await controller.start();
  await expectResource({ state: 'Online', device_id: uuids[1] });
  await ask(0);
  await expect.poll(() => cluster.list('resources')).toEqual([]);
  expect(attached()).toEqual([uuids[0]]);
});

test('the taint follows a new GPU to the minor that a reboot in mid-attach gives it', async () => {
  const { fabric, node, ask, expectStep, expectSettled } = await fabricSetUp(cluster, {
    builtIn: 1,
  });
  const { tree } = node.host;
  fabric.pool.gpus[0].opStatus = 'not yet';
  await ask(1);
  await expectStep('Check', 'no known health');
  await cluster.expectTaints(node, ['gpu-1 attaching=Attaching:NoSchedule']);

  await node.agent.stop();
  await node.plugin.stop();
  await node.host.reboot(tree.plugged().reverse());
  await node.agent.start();
  await cluster.expectTaints(node, ['gpu-0 attaching=Attaching:NoSchedule']);
  fabric.pool.gpus[0].opStatus = '0';
  await expectSettled(1);
});

test('a request deleted in mid-attach leaks nothing', async () => {
  const { fabric, name, ask, expectSettled } = await fabricSetUp(cluster);
  fabric.changeTimeMs = 1000;
  await ask(2);
  await expect.poll(() => fabric.changes).toHaveLength(1);
  await cluster.delete('requests', name);
  await expect.poll(() => cluster.get('requests', name)).toBeUndefined();
  await expectSettled(0);
});

test('an empty pool is a visible wait', async () => {
  const { fabric, controller, name, ask, expectStep, expectSettled } = await fabricSetUp(cluster, {
    pool: 0,
  });
  await ask(1);
  await expectStep('AttachOnFabric', 'HTTP 404');
  await expect
    .poll(async () => (await cluster.get('requests', name)).status.error)
    .toContain('no such resource is available');
  expect(
    await controller.metric('gpuwarden_attach_start_timestamp_seconds', { step: 'AttachOnFabric' }),
  ).toBeGreaterThan(0);
  fabric.pool.add(1);
  await expectSettled(1);
});

test('with swapping off, a GPU that arrives critical is recorded, held, never published, and can be given back', async () => {
  const { fabric, node, uuids, ask, expectStep, expectResource, expectSettled } = await fabricSetUp(
    cluster,
    { flags: { swapping: 'none' } },
  );
  fabric.pool.gpus[0].opStatus = '2';
  await ask(1);
  await expectStep('Check', 'FabricCritical');
  await expectResource({ state: 'Attaching', device_id: uuids[0] });
  expect(node.plugin.starts).toBe(1);
  await ask(0);
  await expectSettled(0);
});

test('an Online GPU that the fabric calls critical is drained', async () => {
  const { fabric, uuids, ask, expectSettled } = await fabricSetUp(cluster, {
    flags: { swapping: 'none' },
  });
  await ask(1);
  await expectSettled(1);
  const pod = await cluster.runPod(uuids[0]);
  fabric.pool.gpus[0].opStatus = '20';
  await cluster.expectGpu(uuids[0], {
    health: 'Faulty',
    action: 'Drain',
    reason: 'FabricCritical',
    remedy: 'Replace',
  });
  await expect.poll(() => cluster.get('pods', pod)).toBeUndefined();
});

test('requests without a target go to eligible nodes', async () => {
  const { node, fabric, ask } = await fabricSetUp(cluster);
  const second = await cluster.addNode({ gpus: 0 });
  const placed = async () =>
    (await cluster.list('resources'))
      .map(({ spec, status }) => `${spec.target_node} ${status?.state}`)
      .sort();
  await cluster.patch('nodes', node.name, { spec: { unschedulable: true } });
  await ask(1, { target_node: undefined, other_spec: { milli_cpu: 64_000, memory: 2 ** 39 } });
  await expect.poll(placed).toEqual([`${second.name} Online`]);
  await cluster.patch('nodes', node.name, { spec: { unschedulable: false } });
  await ask(2, { target_node: undefined, allocation_policy: 'differentnode' });
  await expect.poll(placed).toEqual([`${node.name} Online`, `${second.name} Online`].sort());
  expect(fabric.changes).toHaveLength(2);
});

test('requests that cannot be met say why, and touch no fabric', async () => {
  const { node, name, fabric, ask } = await fabricSetUp(cluster);
  const error = async () => (await cluster.get('requests', name)).status?.error;
  await ask(1, { type: 'cxlmemory' });
  await expect.poll(error).toContain('cxlmemory is not supported');
  await ask(1, { target_node: 'nowhere' });
  await expect.poll(error).toContain('the Node nowhere does not exist');
  await ask(1, { other_spec: { milli_cpu: 64_001 } });
  await expect.poll(error).toContain('below other_spec');
  await ask(1_000_000);
  await expect.poll(error).toContain('at most 128');
  const contradiction = {
    type: 'gpu',
    model: FABRIC_MODEL,
    size: 1,
    allocation_policy: 'differentnode',
    target_node: node.name,
  };
  await expect(cluster.lab.apply(composabilityRequest('bad', contradiction))).rejects.toThrow(
    'target_node cannot be used',
  );
  expect(fabric.changes).toEqual([]);
});
