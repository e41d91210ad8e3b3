import { expect, test } from 'vitest';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { pluginPod, runPluginPod, useDevicePlugin } from '../support/device-plugin.ts';
import { fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();

async function addPluginNode({ agent = {}, replicas = 1, ...options } = {}) {
  const node = await cluster.addNode({ ...options, agent: false });
  const plugin = await useDevicePlugin(cluster, node, { replicas });
  await node.agent.start(agent);
  for (const uuid of node.uuids) await cluster.expectGpu(uuid, { health: 'Healthy' });
  return { node, plugin, host: node.host, uuid: node.uuids[0] };
}

async function setUp(flags = {}, options = {}) {
  const controller = await cluster.startController({
    schedulerSettle: '100ms',
    evictionNodes: 1000,
    ...flags,
  });
  return { controller, ...(await addPluginNode(options)) };
}

test("a fault cordons the node and evicts only that GPU's pod; a reset brings both back", async () => {
  const { controller, node, plugin, host, uuid } = await setUp();
  const [victim, neighbour] = [
    await runPluginPod(cluster, node),
    await runPluginPod(cluster, node),
  ];
  await cluster.expectGpu(uuid, {
    isolation: { mode: 'Cordon', cause: 'DevicePlugin' },
    pods: [`default/${victim}`],
  });
  const labels = { mode: 'Cordon', cause: 'DevicePlugin' };
  expect(await controller.metric('gpuwarden_isolation_gpus', labels)).toBe(2);

  await plugin.markUnhealthy(uuid);
  host.logXid(uuid, 48);
  await cluster.expectEvent(
    node.name,
    /Cordoned: .* held for FatalXid.* a device plugin hands out/,
  );
  await cluster.expectGone(victim);
  expect(cluster.disruptions.get(victim)).toBe('DeletionByGpuwarden');
  expect(cluster.hardwareFaults.get(victim)).toBe('FatalXid');
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [], faultTimes: [expect.any(String)] });
  await cluster.expectCordon(node, 'none');
  expect(resetsOn(node)).toEqual([`--gpu-reset -i ${uuid}`]);
  expect(await cluster.isRunning(neighbour)).toBe(true);

  const successor = await runPluginPod(cluster, node);
  await cluster.expectGpu(uuid, { pods: [`default/${successor}`] });
  expect(plugin.starts).toBe(2);
  expect((await cluster.get('nodes', node.name)).spec.taints).toBeUndefined();
});

test('a cordon keeps new pods away, is put back if lifted, and goes with the last hold', async () => {
  const { controller, node, host, uuid } = await setUp({ resetting: 'none' });
  const running = await runPluginPod(cluster, node);
  host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await cluster.expectCordon(node, 'ours');
  expect(
    await controller.metric('gpuwarden_cordon_start_timestamp_seconds', { node: node.name }),
  ).toBeGreaterThan(0);
  await cluster.kubectl(['uncordon', node.name]);
  await cluster.expectCordon(node, 'ours');

  const late = cluster.uniqueName('pod');
  await cluster.lab.apply(pluginPod(late, node));
  await expect
    .poll(async () => (await cluster.get('pods', late)).status.conditions?.[0].message)
    .toContain('unschedulable');
  expect(await cluster.isRunning(running)).toBe(true);

  await cluster.release(uuid);
  await cluster.expectCordon(node, 'none');
  await expect.poll(() => cluster.isRunning(late)).toBe(true);
});

test("someone else's cordon is neither claimed nor lifted", async () => {
  const { node, host, uuid } = await setUp();
  await cluster.kubectl(['cordon', node.name]);
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, { holds: [], faultTimes: [expect.any(String)] });
  await cluster.afterFullPass(uuid);
  expect([await cluster.cordon(node), resetsOn(node).length]).toEqual(['theirs', 1]);
});

test('observe mode cordons nothing', async () => {
  const { node, host, uuid } = await setUp({ mode: 'observe' });
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, { deferred: [{ cause: 'ObserveMode' }] });
  await cluster.afterFullPass(uuid);
  expect(await cluster.cordon(node)).toBe('none');
});

test.each([
  ['time-sliced shares', () => ({ replicas: 2 })],
  ['MIG devices', () => ({ cards: [newGpuCard({ migDevices: 2 }), newGpuCard()] })],
])('a drain finds the pods on %s of the GPU, and no other', async (_, options) => {
  const { node, uuid } = await setUp({}, options());
  const pods = [];
  for (let count = 0; count < 3; count++) pods.push(await runPluginPod(cluster, node));
  await cluster.patch('gpus', uuid.toLowerCase(), { spec: { maintenance: { reason: 'riser' } } });
  for (const pod of pods.slice(0, 2)) {
    await cluster.expectGone(pod);
    expect(cluster.disruptions.get(pod)).toBe('EvictionByEvictionAPI');
  }
  await cluster.afterFullPass(uuid);
  expect(await cluster.isRunning(pods[2])).toBe(true);
});

test('a pod that has the name of one that was on the bad GPU is left running', async () => {
  const { node, plugin, host, uuid } = await setUp({ resetting: 'none' });
  const pod = await runPluginPod(cluster, node);
  await node.agent.start({ checkInterval: '1h' });
  await expect
    .poll(() => node.agent.metric('gpuwarden_collections_total', { collector: 'pod-resources' }))
    .toBe(1);
  await cluster.expectGpu(uuid, { pods: [`default/${pod}`] });

  await cluster.delete('pods', pod);
  await cluster.expectGone(pod);
  const rightful = await runPluginPod(cluster, node);
  await cluster.startPod(pluginPod(pod, node));
  expect(plugin.allocations.get(`default/${pod}`)).toEqual([node.uuids[1]]);
  expect((await cluster.gpu(uuid)).pods).toEqual([`default/${pod}`]);

  host.logXid(uuid, 48);
  await cluster.expectGone(rightful);
  await cluster.afterFullPass(uuid);
  expect(await cluster.isRunning(pod)).toBe(true);
});

test('an allocation that only the kubelet knows of yet stops the reset', async () => {
  const { node, plugin, host, uuid } = await setUp({}, { agent: { checkInterval: '1h' } });
  await expect.poll(async () => (await cluster.report(node)).podResources).toBeDefined();
  plugin.allocations.set('default/just-admitted', [uuid]);
  host.logXid(uuid, 48);
  await expect
    .poll(async () => (await cluster.report(node)).orderResults)
    .toMatchObject([
      { state: 'Refused', message: expect.stringContaining('default/just-admitted') },
    ]);
  await cluster.expectGpu(uuid, { repair: { step: 'WaitForClaims' } });
  expect(resetsOn(node)).toEqual([]);
});

test('a finished pod that an old kubelet still lists does not stop the reset', async () => {
  const { node, host, uuid } = await setUp();
  cluster.lab.kubelet.runtime.images.set('example.com/brief', () => ({ exitCode: 0, output: '' }));
  const pod = pluginPod(cluster.uniqueName('pod'), node);
  pod.spec.containers[0].image = 'example.com/brief';
  pod.spec.restartPolicy = 'Never';
  await cluster.lab.apply(pod);
  await cluster.expectGpu(uuid, { pods: [`default/${pod.metadata.name}`] });
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, { holds: [], faultTimes: [expect.any(String)] });
  expect((await cluster.get('pods', pod.metadata.name)).status.phase).toBe('Succeeded');
});

test('without the kubelet nothing is evicted or reset, and the wait says why', async () => {
  const { node, plugin, host, uuid } = await setUp();
  const pod = await runPluginPod(cluster, node);
  await cluster.expectGpu(uuid, { pods: [`default/${pod}`] });
  plugin.closeSocket();
  await cluster.expectNodeReasons(node, ['AllocationsUnreadable']);
  host.logXid(uuid, 48);
  const message = expect.stringContaining('pod-resources/kubelet.sock');
  await cluster.expectGpu(uuid, { evictionBlocker: { message }, repair: { message } });
  expect([await cluster.cordon(node), await cluster.isRunning(pod)]).toEqual(['ours', true]);

  await plugin.openSocket();
  await cluster.expectGone(pod);
  await cluster.expectCordon(node, 'none');
});

test('the budget counts every GPU of a cordoned node, and a loss past it cordons nothing', async () => {
  const { controller, node, host, uuid } = await setUp({ budgetGpus: 3, resetting: 'none' });
  const second = await addPluginNode();
  for (const faulty of node.uuids) host.logXid(faulty, 48);
  for (const faulty of node.uuids) await cluster.expectGpu(faulty, { reason: 'FatalXid' });
  await cluster.release(node.uuids[1]);
  await cluster.expectGpu(node.uuids[1], { holds: [] });
  expect(await controller.metric('gpuwarden_budget_used_gpus', { class: 'Hardware' })).toBe(2);

  second.host.logXid(second.uuid, 79);
  await cluster.expectGpu(second.uuid, { holds: [], deferred: [{ cause: 'Budget' }] });
  expect(await cluster.cordon(second.node)).toBe('none');
  await cluster.release(uuid);
  await cluster.expectCordon(second.node, 'ours');
});

test('with DEVICE_RESOURCE_TYPE=DEVICE_PLUGIN, GPUs are attached, swapped and detached', async () => {
  const { fabric, controller, node, ask, attached, expectSettled, expectStep } = await fabricSetUp(
    cluster,
    { agent: false, isStarted: false },
  );
  const plugin = await useDevicePlugin(cluster, node);
  await node.agent.start();
  await controller.start({}, { DEVICE_RESOURCE_TYPE: 'DEVICE_PLUGIN' });
  const expectOffered = async (count) => {
    await expectSettled(count);
    await cluster.expectCordon(node, 'none');
    await expect
      .poll(
        async () => (await cluster.get('nodes', node.name)).status.allocatable['nvidia.com/gpu'],
      )
      .toBe(String(count));
  };
  await ask(2);
  await expectOffered(2);
  const pod = await runPluginPod(cluster, node);
  const [busy] = plugin.allocations.get(`default/${pod}`);
  await cluster.expectGpu(busy, { pods: [`default/${pod}`] });

  const idle = attached().find((uuid) => uuid !== busy);
  node.host.setReading(idle, 'remapped_rows.failure', 'Yes');
  await expect.poll(attached).not.toContain(idle);
  await expectOffered(2);

  await ask(1);
  await expectOffered(1);
  expect(attached()).toEqual([busy]);
  await ask(0);
  await expectStep('WaitForClaims', `pod default/${pod}`);
  expect([await cluster.cordon(node), await cluster.isRunning(pod)]).toEqual(['ours', true]);
  await cluster.delete('pods', pod);
  await expectOffered(0);
  expect(fabric.pool.surpriseRemovals).toEqual([]);
}, 240_000);

test('a detach does not wait for a plugin that started after the last search for holders', async () => {
  const { controller, node, ask, expectSettled } = await fabricSetUp(cluster, {
    agent: false,
    isStarted: false,
  });
  await useDevicePlugin(cluster, node);
  await node.agent.start({ holderScanInterval: '1h', letGoTimeout: '1h' });
  await controller.start({}, { DEVICE_RESOURCE_TYPE: 'DEVICE_PLUGIN' });
  await ask(2);
  await expectSettled(2);
  await ask(1);
  await expectSettled(1);
  expect((await cluster.report(node)).orderResults).toContainEqual(
    expect.objectContaining({
      state: 'Refused',
      message: expect.stringContaining('nvidia-device'),
    }),
  );
});

test('a plugin that still marks a released GPU is restarted before the cordon goes', async () => {
  const { node, plugin, host, uuid } = await setUp({ resetting: 'none' });
  await plugin.markUnhealthy(uuid);
  host.logXid(uuid, 48);
  await cluster.expectCordon(node, 'ours');
  await expect
    .poll(async () => (await cluster.report(node)).podResources.allocatable)
    .toEqual([node.uuids[1]]);
  const waiting = cluster.uniqueName('pod');
  await cluster.lab.apply(pluginPod(waiting, node));

  await cluster.release(uuid);
  await cluster.expectEvent(uuid, /PluginRestarted: Restarted NVIDIA's device plugin/);
  await cluster.expectGpu(uuid, { pods: [`default/${waiting}`] });
  expect(plugin.starts).toBe(2);
});
