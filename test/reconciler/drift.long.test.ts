import { expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus, fabricSetUp } from '../support/fabric.ts';
import { attachByHand } from '../support/upstream.ts';

const cluster = new TestCluster();
const ORPHAN = 'gpuwarden_orphan_start_timestamp_seconds';
const BRIEF_GRACE = { nodeGoneGrace: '500ms' };

const annotate = ({ metadata }, annotation) =>
  cluster.kubectl(['annotate', '--overwrite', 'composableresource', metadata.name, annotation]);

test('with orphans: detach, an orphan goes after its grace time, which a restart does not renew, and not while in use', async () => {
  const flags = { orphans: 'detach', orphanGrace: '4s' };
  const { fabric, controller, node, attached, expectSettled, expectStep } = await attachedGpus(
    cluster,
    1,
    { flags },
  );
  const { device_id: uuid, cdi_device_id: device } = attachByHand(fabric, node);
  await node.plugin.start();
  const pod = await cluster.runPod(uuid);
  await expect
    .poll(async () => (await cluster.get('gpuNodes', node.name)).spec.orphans)
    .toMatchObject([{ device, uuid }]);
  const [{ since }] = (await cluster.get('gpuNodes', node.name)).spec.orphans;
  await controller.start();

  const { status } = await expectStep('WaitForClaims', pod);
  expect(Date.parse(status.operation.startedAt)).toBeGreaterThanOrEqual(Date.parse(since) + 4000);
  const warnings = (await cluster.eventsOn(node.name)).filter((event) =>
    event.startsWith('OrphanDevice'),
  );
  expect([warnings.length, attached().length]).toEqual([1, 2]);
  await cluster.delete('pods', pod);
  await expectSettled(1);
  await expect.poll(() => controller.series(ORPHAN)).toEqual([]);
});

test('where the fabric knows no UUIDs, an orphan is not mistaken for a new GPU, nor guessed at', async () => {
  const { fabric, controller, node, ask, expectResource, expectError, expectSettled } =
    await fabricSetUp(cluster, { kind: 'Redfish', builtIn: 1 });
  const orphan = attachByHand(fabric, node, { isOnHost: false });
  await ask(1);
  const { status } = await expectResource({ state: 'Online' });
  expect(status.device_id).toBe(
    fabric.pool.gpus.find(({ id }) => status.cdi_device_id.endsWith(id)).card.uuid,
  );

  await controller.start({ orphans: 'detach', orphanGrace: 0 });
  const blocked = await expectError('gives no UUID for device .* which could be');
  await annotate(blocked, `gpuwarden.dev/device-uuid=${status.device_id}`);
  await expectError("is another resource's");
  await annotate(blocked, `gpuwarden.dev/device-uuid=${orphan.device_id}`);
  await expectSettled(1);
});

test('there, a new GPU is told from the others though the agent falls silent just before the call', async () => {
  const { fabric, node, ask, expectError, expectSettled } = await fabricSetUp(cluster, {
    kind: 'Redfish',
    builtIn: 1,
  });
  const healthOfBuiltIn = async () =>
    (await cluster.list('gpus')).find(({ status }) => status?.node === node.name)?.status.health;
  await expect.poll(healthOfBuiltIn).toBe('Healthy');
  // The free GPUs are read after the last look at the agent.
  const held = [];
  fabric.intercept = (request, response) =>
    fabric.pool.gpus.some(({ id }) => request.path.endsWith(id)) &&
    held.push(() => request.app.handle(request, response)) > 0;
  await ask(1);
  await expect.poll(() => held.length).toBeGreaterThan(0);

  await node.agent.stop();
  await cluster.delete('gpuNodes', node.name);
  await expect.poll(healthOfBuiltIn).toBe('Unknown');
  fabric.intercept = () => false;
  for (const answer of held) answer();
  await expectError('is silent');
  await node.agent.start();
  await expectSettled(1);
});

test('an orphan on a node with no agent is reported, also in observe mode, which detaches nothing', async () => {
  const flags = { mode: 'observe', orphans: 'detach', orphanGrace: 0 };
  const { fabric, controller, node } = await fabricSetUp(cluster, { flags, agent: false });
  let reads = 0;
  const { cdi_device_id: device } = attachByHand(fabric, node);
  await expect
    .poll(() => controller.metric(ORPHAN, { node: node.name, device }))
    .toBeGreaterThan(0);
  fabric.intercept = ({ path }) => void (path.endsWith(node.machine) && reads++);
  await expect.poll(() => reads).toBeGreaterThan(1);
  expect(await cluster.list('resources')).toEqual([]);
});

test('a device that has left the fabric is noticed, and replaced once its host has lost it too', async () => {
  const {
    fabric,
    controller,
    node,
    uuids,
    attached,
    changes,
    expectError,
    expectResource,
    expectSettled,
  } = await attachedGpus(cluster, 1);
  const [gone] = fabric.pool.gpus.splice(0, 1);
  const { metadata } = await expectError('does not list the device on this machine');
  await cluster.expectEvent(metadata.name, 'DeviceNotListed');
  expect(
    await controller.metric('gpuwarden_unlisted_start_timestamp_seconds', {
      resource: metadata.name,
    }),
  ).toBeGreaterThan(0);
  await cluster.expectGpu(uuids[0], { health: 'Healthy', holds: [] });

  node.host.tree.unplug(node.host.gpu(gone.card.uuid).pciAddress);
  await expectResource({ state: 'Detaching' });
  await expectSettled(1);
  expect([attached(), changes()]).toEqual([[uuids[1]], ['attach', 'attach']]);
});

test('a Node that registers again in time keeps its GPU', async () => {
  const { node, changes, expectError, expectResource, expectSettled } = await attachedGpus(
    cluster,
    1,
  );
  await cluster.delete('nodes', node.name);
  await expectError('does not exist; unless it is back by');
  await cluster.lab.register(node.name, node.machine);
  await expectResource({
    conditions: expect.not.arrayContaining([expect.objectContaining({ type: 'NodePresent' })]),
  });
  await expectSettled(1);
  expect(changes()).toEqual(['attach']);
});

test('a request without a target moves on from a Node whose machine was dismantled', async () => {
  const { fabric, node, ask, attached, expectResource } = await fabricSetUp(cluster, {
    flags: BRIEF_GRACE,
  });
  await ask(1, { target_node: undefined });
  await expectResource({ state: 'Online' });
  const next = await cluster.addNode({ gpus: 0 });
  await node.agent.stop();
  fabric.pool.poweredOff.add(node.machine);
  fabric.pool.detach(fabric.pool.gpus[0]);
  fabric.pool.machines.delete(node.machine);
  await cluster.delete('nodes', node.name);

  await expect
    .poll(async () =>
      (await cluster.list('resources')).map(({ spec, status }) => [
        spec.target_node,
        status?.state,
      ]),
    )
    .toEqual([[next.name, 'Online']]);
  expect(attached(next)).toHaveLength(1);
});

test("a new machine under an old Node's name cannot vouch for the old machine's GPU", async () => {
  const { fabric, node, attached, expectStep } = await attachedGpus(cluster, 1, {
    flags: BRIEF_GRACE,
  });
  const other = await cluster.addNode({ gpus: 0, agent: false });
  await cluster.kubectl(['annotate', 'node', node.name, `gpuwarden.dev/machine=${other.machine}`]);
  await expectStep('WaitForAgent', `is no longer machine ${node.machine}`);
  expect(attached()).toHaveLength(1);
  fabric.pool.poweredOff.add(node.machine);
  await expect.poll(attached).toEqual([]);
});

test.each(['FM', 'CM', 'NEC', 'Redfish'])(
  'on %s a dead node gives up its GPU once the fabric shows it off',
  async (kind) => {
    const { fabric, node, attached, ask, setReady, expectStep } = await attachedGpus(cluster, 1, {
      kind,
      agent: { agentLeaseDuration: '3s' },
    });
    await node.agent.stop();
    await ask(0);
    await expectStep('WaitForAgent', 'the fabric does not show its machine as off');
    expect(attached()).toHaveLength(1);
    // A dead node's plugin updates no slice.
    cluster.lab.kubelet.machines.delete(node.name);
    fabric.pool.poweredOff.add(node.machine);
    await setReady('Unknown');
    await expect.poll(() => cluster.list('resources')).toEqual([]);
    expect([attached(), await cluster.taints(node)]).toEqual([[], []]);
  },
);

test("a person's word that a machine is off counts only without an agent, and never against a claim", async () => {
  const { fabric, node, uuids, attached, ask, expectStep } = await attachedGpus(cluster, 1, {
    agent: { agentLeaseDuration: '3s' },
  });
  const pod = await cluster.runPod(uuids[0]);
  const holder = node.host.startProcess(uuids[0], { command: 'notebook' });
  await ask(0);
  await annotate(await expectStep('WaitForClaims'), 'gpuwarden.dev/machine-off=true');
  await node.agent.stop();
  await cluster.expectGpu(uuids[0], { health: 'Unknown' });
  await cluster.afterFullPass(uuids[0]);
  await expectStep('WaitForClaims', pod);

  await node.agent.start({ agentLeaseDuration: '3s' });
  await cluster.expectGpu(uuids[0], { health: 'Healthy' });
  await cluster.delete('pods', pod);
  await expectStep('WaitForHolders', `process ${holder.pid}`);
  expect(attached()).toHaveLength(1);

  await node.agent.stop();
  await expect.poll(() => cluster.list('resources')).toEqual([]);
  // The fabric never showed it off, so the simulator counts this.
  expect(fabric.pool.surpriseRemovals.splice(0)).toEqual([uuids[0]]);
});

test("a Node that is mapped to another node's machine takes none of its GPUs", async () => {
  const flags = { orphans: 'detach', orphanGrace: 0 };
  const { fabric, controller, node, changes, expectError } = await attachedGpus(cluster, 1);
  const orphan = attachByHand(fabric, node);
  await node.plugin.start();
  await cluster.expectGpu(orphan.device_id, { node: node.name, health: 'Healthy' });
  await cluster.runPod(orphan.device_id);
  const impostor = await cluster.addNode({ gpus: 0 });
  await cluster.kubectl([
    'annotate',
    'node',
    impostor.name,
    `gpuwarden.dev/machine=${node.machine}`,
  ]);
  // Otherwise whichever of the two Nodes is read first takes the orphan over.
  const observed = [{ nodeNames: [node.name], settings: { mode: 'observe' } }];
  await controller.start({ ...flags, nodeOverrides: JSON.stringify(observed) });

  await expectError(
    `${node.name} has the GPU, though the fabric lists it on the machine of ${impostor.name}`,
  );
  expect(await controller.series(ORPHAN, { device: fabric.pool.gpus[0].id })).toEqual([]);
  expect(changes()).toEqual(['attach']);
});
