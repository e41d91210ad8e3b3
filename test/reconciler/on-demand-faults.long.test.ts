// Attach on demand, on the real scheduler: when no GPU can come, and when things break.
import { expect, onTestFinished, test } from 'vitest';
import { TestCluster } from '../support/cluster.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { onDemandSetUp, OWN, stallPlugin } from '../support/on-demand.ts';

const cluster = new TestCluster();
const sizes = async () => (await cluster.list('requests')).map(({ spec }) => spec.resource.size);

test('the GPU of a pod that is deleted in mid-attach arrives, and its idle time outlasts the setting', async () => {
  const setUp = await onDemandSetUp(cluster);
  const { submit, expectStep, expectSettled, controller, changes, node, offers } = setUp;
  const resume = stallPlugin(node);
  const pod = await submit();
  await expectStep('Publish');
  await cluster.delete('pods', pod);
  resume();
  await expectSettled(1);
  const idleSince = async () =>
    (await cluster.list('resources'))[0].metadata.annotations?.['gpuwarden.dev/idle-since'];
  await expect.poll(idleSince).toBeDefined();
  const since = await idleSince();

  await controller.start({ onDemand: '[]' });
  await expect.poll(offers).toEqual([]);
  expect(await idleSince()).toBe(since);
  await controller.start({ onDemand: '[]', onDemandIdle: '1s' });
  await expect.poll(sizes).toEqual([]);
  expect(changes()).toEqual(['attach', 'detach']);
});

test('a pod whose second GPU another cluster has taken fails early, and its first goes to the next pod', async () => {
  const setUp = await onDemandSetUp(cluster, { nodes: 2, pool: 2 });
  const { submit, expectRuns, expectOffered, fabric, nodes, attached } = setUp;
  await expectOffered(2);
  // Its count goes on saying 2.
  fabric.fixedFreeCount = 2;
  fabric.pool.gpus[1].machine = 'of another cluster';
  const pair = await submit({ on: nodes[0], request: { count: 2 } });
  await cluster.expectEvent(
    pair,
    /^FailedScheduling: .*reason=PoolEmpty.*the pool has no free H100/,
  );
  await cluster.expectEvent(pair, /^NoGpuOnDemand: PoolEmpty/);
  await cluster.delete('pods', pair);
  fabric.fixedFreeCount = undefined;

  const single = await submit({ on: nodes[1] });
  expect(await expectRuns(single, nodes[1])).toEqual([fabric.pool.gpus[0].card.uuid]);
  expect(attached(nodes[0])).toEqual([]);
});

test("a held GPU is no supply, and a person's request is left as it is", async () => {
  const setUp = await onDemandSetUp(cluster, { flags: { onDemandIdle: '0' } });
  const { submit, expectRuns, expectSettled, ask, attached, name } = setUp;
  await ask(1);
  await expectSettled(1);
  const [held] = attached();
  await cluster.patch('gpus', held.toLowerCase(), { spec: { maintenance: { reason: 'test' } } });
  await cluster.expectGpu(held, { reason: 'Maintenance' });
  await expect.poll(() => cluster.taints(setUp.node)).toHaveLength(1);
  const { generation } = (await cluster.get('requests', name)).metadata;

  const pod = await submit();
  expect(await expectRuns(pod)).not.toContain(held);
  await cluster.delete('pods', pod);
  await expect.poll(sizes).toEqual([1]);
  expect(attached()).toEqual([held]);
  expect(await cluster.get('requests', name)).toMatchObject({
    metadata: { generation },
    status: { state: 'Running' },
  });
});

test.each(['FM', 'Redfish'])(
  'on %s, a GPU that arrives bad is swapped for the waiting pod, and is then not on offer',
  async (kind) => {
    const { submit, expectRuns, expectOffered, expectSettled, fabric, uuids } = await onDemandSetUp(
      cluster,
      { kind, pool: 2 },
    );
    fabric.pool.gpus[0].card.defect = 'remapFailure';
    expect(await expectRuns(await submit())).toEqual([uuids[1]]);
    await expectSettled(1);
    await cluster.expectEvent(await submit(), `PoolEmpty: .*known to be bad: ${uuids[0]}`);
    await expectOffered(0);
  },
);

test('nothing is offered in a pause, with the fabric down, beside CoHDI or in observe mode', async () => {
  const setUp = await onDemandSetUp(cluster);
  const { submit, expectOffered, expectPlaceholder, expectRuns, controller, fabric, offers } =
    setUp;
  await expectOffered(3);
  // It takes a placeholder just before the pause.
  await controller.stop();
  const pod = await submit();
  await expectPlaceholder(pod);
  await cluster.call('POST', '/apis/gpuwarden.dev/v1alpha1/gpupauses', {
    ...{ apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'GpuPause' },
    ...{ metadata: { name: 'fleet' }, spec: { reason: 'test' } },
  });
  onTestFinished(() => cluster.delete('pauses', 'fleet'));
  await controller.start();
  await expectOffered(0);
  await cluster.expectEvent(pod, /^FailedScheduling: .*reason=Paused/);

  await fabric.stop();
  await expect.poll(() => controller.metric('gpuwarden_fabric_up')).toBe(0);
  await cluster.delete('pauses', 'fleet');
  await cluster.expectEvent(pod, /^NoGpuOnDemand: FabricDown/);
  await expectOffered(0);

  const pool = { name: 'h100-fabric0', generation: 1, resourceSliceCount: 1 };
  await cluster.lab.apply({
    ...{ apiVersion: 'resource.k8s.io/v1', kind: 'ResourceSlice', metadata: { name: 'cohdi' } },
    spec: { driver: 'gpu.nvidia.com', allNodes: true, pool },
  });
  await fabric.start();
  await cluster.expectEvent(pod, /^NoGpuOnDemand: CohdiActive: the ResourceSlice cohdi/);
  await controller.start({ mode: 'observe' });
  await cluster.delete('slices', 'cohdi');
  await cluster.expectEvent(pod, /^NoGpuOnDemand: ObserveMode: a GPU would be attached/);
  expect([await offers(), await sizes(), fabric.changes]).toEqual([[], [], []]);

  await controller.start();
  await expectRuns(pod);
  await controller.start({ mode: 'observe' });
  await expect.poll(offers).toEqual([]);
});

test('a claim that real GPUs cannot meet gets no more than it asks for, and one for a MIG device none', async () => {
  const setUp = await onDemandSetUp(cluster, { pool: 6 });
  const { controller, submit, attaches, placeholderNode } = setUp;
  const expectOneGpu = (state) =>
    expect.poll(() => controller.metric('gpuwarden_on_demand_gpus', { state })).toBe(1);
  const forMig = await submit({ select: `${OWN}.type == "mig"` });
  const first = await submit();
  await expect.poll(() => cluster.isRunning(first)).toBe(true);
  await expectOneGpu('in_use');
  await cluster.delete('pods', first);
  await expectOneGpu('idle');

  // Placeholders all have the same blank address, and no two GPUs do.
  const constraints = [{ matchAttribute: 'resource.kubernetes.io/pciBusID' }];
  const pod = await submit({ request: { count: 2 }, constraints });
  await expect
    .poll(() => cluster.eventsOn(pod), { timeout: 180_000, interval: 1000 })
    .toContainEqual(expect.stringMatching(/^NoGpuOnDemand: ClaimNotMet/));
  expect([attaches(), await placeholderNode(forMig)]).toEqual([2, undefined]);
  for (const name of [pod, forMig])
    expect((await cluster.get('pods', name)).spec.nodeName).toBeUndefined();
}, 240_000);

test('SIGKILL at each step leaks no GPU and strands no pod', async () => {
  const setUp = await onDemandSetUp(cluster, { nodes: 2, flags: { onDemandIdle: '8s' } });
  const { submit, expectRuns, expectOffered, controller, changes, fabric, statuses } = setUp;
  fabric.changeTimeMs = 500;
  async function killOnce(isDue) {
    await expect.poll(isDue, { interval: 10 }).toBeTruthy();
    await controller.stop('SIGKILL');
    await controller.start();
  }
  await expectOffered(3);
  const pod = await submit();
  const claim = async () => (await cluster.get('claims', pod)).status;
  await killOnce(async () => (await sizes()).length > 0);
  await killOnce(() => changes().length > 0);
  await killOnce(async () => (await statuses())[0]?.device_id);
  await killOnce(async () => (await claim()).devices ?? cluster.isRunning(pod));
  await expectRuns(pod);

  await cluster.delete('pods', pod);
  await killOnce(async () => !(await sizes()).includes(1));
  await killOnce(() => changes().length > 1);
  await expect.poll(sizes).toEqual([]);
  expect([changes(), fabric.pool.free().length]).toEqual([['attach', 'detach'], 3]);
  await expectOffered(3);
});

test("without the scheduler's gate no pod is bound to a placeholder, and without the API server's none is offered", async () => {
  const plane = cluster.lab.cluster;
  const { submit, expectOffered, controller, offers } = await onDemandSetUp(cluster, {
    isStarted: false,
  });
  plane.withoutBindingGate = ['scheduler'];
  await plane.restart();
  await controller.start();
  await expectOffered(3);
  const pod = await submit();
  await cluster.expectEvent(pod, /^NoGpuOnDemand: NotTaken|^Scheduled/);
  expect((await cluster.get('pods', pod)).spec.nodeName).toBeUndefined();

  await controller.stop();
  plane.withoutBindingGate = ['apiServer', 'scheduler', 'controllerManager'];
  await plane.restart();
  await controller.start();
  await cluster.expectEvent(pod, /^NoGpuOnDemand: GateOff: .*DRADeviceBindingConditions/);
  expect(await offers()).toEqual([]);
  const { stdout } = await commandsFor(cluster).attempt('doctor', '--namespace', 'gpuwarden');
  expect(stdout).toMatch(/FAIL +binding-gate +the API server does not keep/);
  const node = await cluster.addNode();
  node.host.logXid(node.uuids[0], 79);
  await cluster.expectGpu(node.uuids[0], { action: 'ForceEvict' });
});
