// Thirteen things that CoHDI's operator gets wrong, one test or group each.
import { expect, onTestFinished, test } from 'vitest';
import { PLUGIN_NAMESPACE, pluginDaemonSet } from '../../lab/cluster/dra-plugin.ts';
import { composabilityRequest, daemonSet, gpuClaim } from '../../lab/cluster/manifests.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus, fabricSetUp, wanting } from '../support/fabric.ts';
import { attachByHand } from '../support/upstream.ts';

const cluster = new TestCluster();

test.each([
  ['FM', {}],
  ['CM', { countsOnAcceptance: false }],
  ['NEC', { inventoryLagMs: 500 }],
  ['Redfish', {}],
])(
  '1: on %s, a change that outlasts every timeout ends with exactly one device',
  async (kind, traits) => {
    const { fabric, attached, ask, expectSettled } = await fabricSetUp(cluster, {
      kind,
      flags: { fabricCallTimeout: '1s', retryDelay: '100ms' },
    });
    Object.assign(fabric, traits, { changeTimeMs: 3000 });
    await ask(1);
    await expectSettled(1);
    await fabric.stop();
    expect(attached()).toHaveLength(1);
  },
);

test.each([
  ['FM', 'FabricCritical', ({ pool }) => (pool.gpus[0].opStatus = '2')],
  ['FM', 'RemapFailure', ({ pool }) => (pool.gpus[0].card.defect = 'remapFailure')],
  ['CM', 'AddFailed', ({ mishaps }) => mishaps.push('changeFails')],
])(
  '2: on %s, a device that arrives with %s is recorded, kept from pods, and returned',
  async (kind, reason, spoil) => {
    const { fabric, node, uuids, attached, changes, ask, expectResource, expectSettled } =
      await fabricSetUp(cluster, { kind });
    const exposed = [];
    node.plugin.beforeStart = async () => {
      const bad = node.host.tree.bound().find(({ uuid }) => uuid === uuids[0]);
      exposed.push(
        Boolean(bad) && !(await cluster.taints(node)).join().includes(`gpu-${bad.minor} detaching`),
      );
    };
    spoil(fabric);
    await ask(1);
    await expectResource({
      device_id: uuids[0],
      fault: expect.objectContaining({ reason, onArrival: true }),
    });
    await expectSettled(1);
    expect([attached(), changes()]).toEqual([[uuids[1]], ['attach', 'attach', 'detach']]);
    expect(new Set(exposed)).toEqual(new Set([false]));
  },
);

test('3: a GPU attached by hand is reported, and left alone', async () => {
  const { fabric, controller, node, attached, ask, expectResource } = await fabricSetUp(cluster, {
    flags: { orphanGrace: 0 },
  });
  const { device_id: uuid, cdi_device_id: device } = attachByHand(fabric, node);
  await cluster.expectEvent(node.name, `OrphanDevice: Device ${device} .* left alone`);
  await ask(1);
  await expectResource({ state: 'Online' });
  await ask(0);
  await expect.poll(() => cluster.list('resources')).toEqual([]);
  expect(attached()).toEqual([uuid]);
  expect(await controller.series('gpuwarden_orphan_start_timestamp_seconds')).toMatchObject([
    { labels: { node: node.name, device } },
  ]);
});

test('4: a Node deleted with one GPU Online and one in mid-attach leaks neither', async () => {
  const { fabric, node, name, attached, changes, ask, expectStep } = await attachedGpus(
    cluster,
    1,
    { flags: { nodeGoneGrace: '200ms' } },
  );
  fabric.changeTimeMs = 1000;
  await ask(2);
  await expect.poll(changes).toHaveLength(2);
  await cluster.delete('nodes', node.name);
  await expectStep('WaitForAgent', `the Node ${node.name} does not exist`);
  await cluster.delete('requests', name);
  expect(attached()).toHaveLength(2);

  fabric.changeTimeMs = 50;
  fabric.pool.poweredOff.add(node.machine);
  await expect.poll(() => cluster.get('requests', name)).toBeUndefined();
  expect([attached(), await cluster.taints(node)]).toEqual([[], []]);
});

test('5: a detach taints first, then waits for a claim that has neither pod nor process', async () => {
  const { node, uuids, attached, ask, expectStep, expectSettled } = await attachedGpus(cluster, 1);
  const name = cluster.uniqueName('claim');
  await cluster.lab.apply(gpuClaim(name));
  await cluster.allocate(name, node);
  await ask(0, { force_detach: true });
  await expectStep('WaitForClaims', `claim default/${name} (no pod)`);
  expect([await cluster.taints(node), attached()]).toEqual([
    ['gpu-0 detaching=Detaching:NoSchedule'],
    [uuids[0]],
  ]);
  await cluster.delete('claims', name);
  await expectSettled(0);
});

test('6: the link is never cut after a failed host removal', async () => {
  const { node, changes, ask, expectSettled, expectResource } = await attachedGpus(cluster, 2);
  node.host.tree.behaviour = { removalFails: true };
  await ask(1);
  const { status } = await expectResource({
    operation: expect.objectContaining({ step: 'RemoveFromHost', failures: 2 }),
  });
  expect([status.operation.message, changes()]).toEqual([
    expect.stringMatching(/Failed to remove the GPU|ordered to remove/),
    ['attach', 'attach'],
  ]);
  node.host.tree.behaviour = {};
  await expectSettled(1);
});

test("7: Online takes passed checks and the node's own slice, and ends with ill health", async () => {
  const {
    fabric,
    node,
    uuids,
    attached,
    ask,
    expectStep,
    expectError,
    expectResource,
    expectSettled,
  } = await fabricSetUp(cluster);
  const device = { name: 'gpu-0', attributes: { uuid: { string: uuids[0] } } };
  await cluster.lab.apply({
    apiVersion: 'resource.k8s.io/v1',
    kind: 'ResourceSlice',
    metadata: { name: 'stale' },
    spec: {
      driver: 'gpu.nvidia.com',
      allNodes: true,
      pool: { name: 'elsewhere', generation: 1, resourceSliceCount: 1 },
      devices: [device],
    },
  });
  onTestFinished(() => cluster.delete('slices', 'stale'));
  let publish;
  const published = new Promise((resolve) => (publish = resolve));
  node.plugin.beforeStart = () => published;
  node.host.tree.behaviour = { failure: { exitCode: 255, output: 'Unknown Error' } };
  await ask(1);
  await expectError('Check: the GPU is Unknown');
  node.host.tree.behaviour = {};
  await expectStep('Publish');
  await cluster.afterFullPass(uuids[0]);
  await expectResource({ state: 'Attaching' });
  publish();
  await expectSettled(1);

  fabric.pool.gpus[0].opStatus = '2';
  await expectResource({ state: 'Detaching', device_id: uuids[0] });
  await expectSettled(1);
  expect(attached()).toEqual([uuids[1]]);
});

test('8: force_detach is an edit in place, and a lost child is replaced', async () => {
  const { changes, ask, expectSettled } = await attachedGpus(cluster, 1);
  const [{ metadata }] = await cluster.list('resources');
  await ask(1, { force_detach: true });
  await expect
    .poll(() => cluster.list('resources'))
    .toMatchObject([{ metadata: { uid: metadata.uid }, spec: { force_detach: true } }]);
  expect(changes()).toEqual(['attach']);

  await cluster.delete('resources', metadata.name);
  await expect.poll(() => cluster.get('resources', metadata.name)).toBeUndefined();
  await expectSettled(1);
});

test.each(['dra-driver-nvidia-gpu', 'nvidia-dra-driver-gpu'])(
  '9: the plugin of the chart %s is restarted once, on one node, and its controller never',
  async (chart) => {
    const kubectl = (...args) => cluster.kubectl(['-n', PLUGIN_NAMESPACE, ...args]);
    const install = async (...manifests) => {
      await kubectl('delete', 'daemonsets,pods', '--all', '--force');
      for (const manifest of manifests) await cluster.lab.apply(manifest);
    };
    await install(pluginDaemonSet(chart));
    onTestFinished(() => install(pluginDaemonSet()));
    const { node, ask, expectSettled } = await fabricSetUp(cluster);
    const other = await cluster.addNode({ agent: false });
    await cluster.startPod({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {
        name: `${chart}-controller`,
        namespace: 'default',
        labels: { 'app.kubernetes.io/name': chart },
      },
      spec: {
        nodeName: node.name,
        containers: [{ name: 'main', image: 'example.com/controller' }],
      },
    });

    await ask(1);
    await expectSettled(1);
    expect(node.plugin.starts).toBe(2);
    await ask(0);
    await expectSettled(0);
    await expect.poll(() => node.plugin.starts).toBe(3);
    expect([other.plugin.starts, await cluster.isRunning(`${chart}-controller`)]).toEqual([
      1,
      true,
    ]);
  },
);

test('10: a slow machine holds up no other, and all share one token', async () => {
  const { fabric, node, attached, ask, expectResource, expectSettled } = await fabricSetUp(cluster);
  const other = await cluster.addNode({ gpus: 0 });
  const held = [];
  fabric.intercept = ({ method, path }, response) =>
    method === 'PATCH' && path.includes(node.machine) && held.push(response);
  await ask(2);
  await expect.poll(() => held).toHaveLength(1);
  await cluster.lab.apply(composabilityRequest('other', wanting(1, { target_node: other.name })));
  await expectResource({ state: 'Online', machine: other.machine });
  expect([held.length, attached(), fabric.tokens.size]).toEqual([1, [], 1]);

  await cluster.delete('requests', 'other');
  fabric.intercept = () => false;
  held[0].status(500).json({ detail: { message: 'timed out' } });
  await expectSettled(2);
});

test('11: differentnode takes only eligible nodes, and scales to 0', async () => {
  const { node, name, ask, attached, expectSettled } = await fabricSetUp(cluster);
  const [cordoned, notReady, offFabric] = [
    await cluster.addNode({ gpus: 0, agent: false }),
    await cluster.addNode({ gpus: 0, agent: false }),
    cluster.uniqueName('a-control-plane'),
  ];
  const second = await cluster.addNode({ gpus: 0 });
  await cluster.patch('nodes', cordoned.name, { spec: { unschedulable: true } });
  await cluster.patch('nodes', `${notReady.name}/status`, {
    status: { conditions: [{ type: 'Ready', status: 'False' }] },
  });
  await cluster.lab.register(offFabric, 'not a machine');
  onTestFinished(() => cluster.delete('nodes', offFabric));
  const spread = { target_node: undefined, allocation_policy: 'differentnode' };
  const status = async () => (await cluster.get('requests', name)).status;

  await ask(3, spread);
  await expect
    .poll(status)
    .toMatchObject({ error: expect.stringContaining('3 more nodes are needed, but 2 are') });
  await ask(2, spread);
  await expect.poll(status).toMatchObject({ state: 'Running', scalarResource: { size: 2 } });
  expect([attached(node).length, attached(second).length]).toEqual([1, 1]);
  await ask(0, spread);
  await expectSettled(0);
  expect([attached(second), (await status()).state]).toEqual([[], 'Running']);
});

test('12: several NEC GPUs each get their own UUID, on two machines at once, and the right one leaves', async () => {
  const { fabric, uuids, attached, ask, statuses, expectSettled } = await fabricSetUp(cluster, {
    kind: 'NEC',
    pool: 4,
    builtIn: 1,
  });
  const other = await cluster.addNode({ gpus: 0 });
  fabric.inventoryLagMs = 400;
  await ask(3);
  await cluster.lab.apply(composabilityRequest('other', wanting(1, { target_node: other.name })));
  await expect
    .poll(async () =>
      (await statuses())
        .flatMap((status) => (status?.state === 'Online' ? status.device_id : []))
        .sort(),
    )
    .toEqual(uuids.toSorted());
  expect(fabric.jobs.map(({ status }) => status)).toEqual(Array(4).fill('COMPLETED'));
  await cluster.delete('requests', 'other');

  const busy = attached()[1];
  const pod = await cluster.runPod(busy);
  await ask(1);
  await expectSettled(1);
  expect([attached(), await cluster.isRunning(pod)]).toEqual([[busy], true]);
});

test('13: a driver pod that does not return is named, and costs no GPU', async () => {
  const { node, uuids, changes, ask, expectError, expectSettled } = await attachedGpus(cluster, 1, {
    pool: 2,
    flags: { arrivalTimeout: '100ms' },
  });
  await ask(0);
  await expectSettled(0);
  node.host.tree.driver = 'absent';
  await ask(1);
  await expectError(`no NVIDIA driver has taken it: no driver pod .* is on ${node.name}`);

  const labels = { 'app.kubernetes.io/component': 'nvidia-driver' };
  const machine = cluster.lab.kubelet.machines.get(node.name);
  cluster.lab.kubelet.machines.delete(node.name);
  await cluster.lab.apply(daemonSet('nvidia-driver', 'default', { labels }));
  onTestFinished(() => cluster.kubectl(['delete', 'daemonset', 'nvidia-driver']));
  await expectError('the driver pod default/nvidia-driver-\\w+ is Pending and not ready');

  // Such a GPU can still be given back.
  cluster.lab.kubelet.machines.set(node.name, machine);
  await ask(0);
  await expectSettled(0);
  await ask(1);
  await expectError('no NVIDIA driver has taken it');
  node.host.tree.driver = 'container';
  await expectSettled(1);
  expect(changes()).toEqual(['attach', 'detach', 'attach', 'detach', 'attach']);
  await cluster.runPod(uuids[0]);
});
