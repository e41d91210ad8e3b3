// Observe mode, an attach and a detach. The long tests have the ways in which they can go wrong.
import { expect, onTestFinished, test } from 'vitest';
import { composabilityRequest } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus, fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();
const DETACHING = ['gpu-0 detaching=Detaching:NoSchedule'];

test('mode observe shows what it would do, and changes no rule, pod, host or fabric', async () => {
  const { lab } = cluster;
  const controller = await cluster.startController(
    { mode: 'observe', evictionBackstop: 0, schedulerSettle: 0 },
    { withFabric: true },
  );
  const node = await cluster.addNode();
  const pod = await cluster.runPod(node.uuids[0]);
  lab.fabric.pool.add(1);
  await lab.apply(
    composabilityRequest('observed', {
      type: 'gpu',
      model: FABRIC_MODEL,
      size: 1,
      target_node: node.name,
    }),
  );
  onTestFinished(() => cluster.delete('requests', 'observed'));
  for (const uuid of node.uuids) node.host.logXid(uuid, 48);

  for (const uuid of node.uuids) {
    await cluster.expectGpu(uuid, {
      health: 'Faulty',
      action: 'Observe',
      holds: [],
      deferred: [{ action: 'ForceEvict', cause: 'ObserveMode' }],
    });
    await cluster.expectEvent(uuid, 'Would ForceEvict for FatalXid, but the mode is observe');
  }
  await cluster.expectEvent('observed', 'Would attach 1 and detach 0');
  expect(
    await controller.series('gpuwarden_deferral_start_timestamp_seconds', {
      node: node.name,
      cause: 'ObserveMode',
    }),
  ).toHaveLength(2);
  await cluster.afterFullPass(node.uuids[0]);
  expect(await cluster.taints(node)).toEqual([]);
  expect(await cluster.isRunning(pod)).toBe(true);
  // No order: the agent is told only whose pod labels its readings.
  expect((await cluster.get('gpuNodes', node.name)).spec).toEqual({
    users: [expect.objectContaining({ uuid: node.uuids[0] })],
  });
  expect([lab.fabric.changes, await cluster.list('resources')]).toEqual([[], []]);
});

test('a new GPU is held under its coming name before it is published, and only its node is disturbed', async () => {
  const { node, name, uuids, fabric, ask, expectSettled } = await fabricSetUp(cluster);
  const other = await cluster.addNode({ agent: false });
  let beforePublishing;
  node.plugin.beforeStart = async () => (beforePublishing = await cluster.taints(node));
  await ask(1);
  await expectSettled(1);
  expect(beforePublishing).toEqual(['gpu-0 attaching=Attaching:NoSchedule']);
  expect([node.plugin.starts, other.plugin.starts]).toEqual([2, 1]);

  await expect.poll(async () => (await cluster.get('requests', name)).status.state).toBe('Running');
  const [child] = await cluster.list('resources');
  const { status } = await cluster.get('requests', name);
  expect(child.metadata).toMatchObject({
    labels: { 'app.kubernetes.io/managed-by': name },
    finalizers: ['com.ie.ibm.hpsys/finalizer'],
  });
  expect(status.scalarResource).toMatchObject({ size: 1, allocation_policy: 'samenode' });
  expect(status.resources).toEqual({
    [child.metadata.name]: {
      state: 'Online',
      node_name: node.name,
      device_id: uuids[0],
      cdi_device_id: fabric.pool.gpus[0].id,
    },
  });
  await cluster.runPod(uuids[0]);
});

test('shrinking takes the idle GPU, waits for its holder, and never reports a loss', async () => {
  const { controller, node, uuids, attached, ask, expectSettled, expectStep } = await attachedGpus(
    cluster,
    2,
    { agent: { lossGrace: 0 } },
  );
  const [busy, idle] = uuids;
  const pod = await cluster.runPod(busy);
  const holder = node.host.startProcess(idle, { command: 'notebook' });
  await ask(1);
  await expectStep('WaitForHolders', `process ${holder.pid} (notebook)`);
  const { metadata, status } = (await cluster.list('resources')).find(
    (resource) => resource.status.device_id === idle,
  );
  await cluster.expectEvent(
    metadata.name,
    `DetachBlocked: WaitForHolders: .*process ${holder.pid}`,
  );
  const labels = { resource: metadata.name, node: node.name, step: 'WaitForHolders' };
  const startedAt = Date.parse(status.operation.startedAt) / 1000;
  await controller.start();
  await expect
    .poll(() => controller.metric('gpuwarden_detach_start_timestamp_seconds', labels))
    .toBe(startedAt);
  await cluster.afterFullPass(busy);
  expect((await cluster.get('resources', metadata.name)).status.operation).toEqual(
    status.operation,
  );

  await cluster.patch('gpus', idle.toLowerCase(), {
    spec: { releasedAt: new Date().toISOString() },
  });
  await cluster.afterFullPass(busy);
  expect(await cluster.taints(node)).toEqual([expect.stringContaining('detaching=Detaching')]);

  await holder.stop();
  await expectSettled(1);
  expect([attached(), await cluster.isRunning(pod)]).toEqual([[busy], true]);
  expect(await cluster.gpu(idle)).toMatchObject({ reason: 'Retired', faultTimes: [] });
  expect((await cluster.eventsOn(idle)).join()).not.toMatch(/GpuMissing|FellOffBus/);
  expect(await controller.series('gpuwarden_detach_start_timestamp_seconds')).toEqual([]);
});

test('a GPU in use is not pulled, until force_detach evicts its pod', async () => {
  const { node, uuids, ask, expectSettled, expectStep } = await attachedGpus(cluster, 1);
  const pod = await cluster.runPod(uuids[0]);
  await ask(0);
  await expectStep('WaitForClaims', `claim default/${pod} (pod ${pod})`);
  expect([await cluster.taints(node), await cluster.isRunning(pod)]).toEqual([DETACHING, true]);
  await ask(0, { force_detach: true });
  await expectSettled(0);
  expect(await cluster.get('pods', pod)).toBeUndefined();
});
