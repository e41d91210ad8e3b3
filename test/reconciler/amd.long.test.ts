// AMD's GPUs beside NVIDIA's, under one controller that has no setting for either.
import { expect, onTestFinished, test } from 'vitest';
import { amdClaim } from '../../lab/cluster/amd-dra-plugin.ts';
import { composabilityRequest, gpuPod } from '../../lab/cluster/manifests.ts';
import { newAmdCard } from '../../lab/hardware/simulated-amd-host.ts';
import { addCheck, FAIL, PASS } from '../support/active-checks.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { runPluginPod, useDevicePlugin } from '../support/device-plugin.ts';
import { fabricSetUp, wanting } from '../support/fabric.ts';

const cluster = new TestCluster();
const OWN = 'device.attributes["gpu.amd.com"]';
// The driver then gets 6 s for its own reset.
const FLAGS = { schedulerSettle: '100ms', retryDelay: '50ms', evictionNodes: 1000 };

const addAmdNode = (options = {}) => cluster.addNode({ vendor: 'AMD', ...options });
const orderOn = async (node) => (await cluster.get('gpuNodes', node.name)).spec?.order;
const expectTainted = (node, devices) =>
  expect
    .poll(async () => (await cluster.taints(node)).map((taint) => taint.split(' ')[0]))
    .toEqual(devices);
const expectRebootCondition = (node, expected) =>
  expect
    .poll(async () => (await cluster.get('nodes', node.name)).status.conditions)
    .toContainEqual(expect.objectContaining({ type: 'GpuRebootRequired', ...expected }));

async function cli(...args) {
  const { stdout, stderr } = await commandsFor(cluster).attempt(...args);
  return stdout + stderr;
}

async function runPod(node, expression) {
  const name = cluster.uniqueName('pod');
  await cluster.lab.apply(amdClaim(name, expression));
  const pod = gpuPod(name);
  pod.spec.nodeSelector = { 'kubernetes.io/hostname': node.name };
  await cluster.startPod(pod);
  return name;
}

async function reboot(node, order = undefined) {
  await node.agent.stop();
  await node.host.reboot(order);
  await cluster.restartPlugin(node, {});
  await node.agent.start();
}

test("each partition is tainted until the driver's own reset has worked, while NVIDIA's GPU is reset by order", async () => {
  await cluster.startController(FLAGS);
  const [amd, nvidia] = await Promise.all([addAmdNode({ release: 'early' }), cluster.addNode()]);
  const [bad, good] = amd.uuids;
  amd.host.partition(bad, 'DPX');
  await cluster.restartPlugin(amd, {});
  const pod = await runPod(amd, `${OWN}.type == "amdgpu-partition"`);

  amd.host.uncorrectableError(bad);
  await expectTainted(amd, ['gpu-0-128', 'gpu-1-129']);
  await cluster.expectGpu(bad, {
    ...{ vendor: 'AMD', action: 'Taint', remedy: 'Reset', pods: [`default/${pod}`] },
    repair: { step: 'WaitForDriver' },
  });
  const explained = await cli('explain', bad.slice(0, 12));
  expect(explained).toContain('gpu-0-128, gpu-1-129');
  expect(explained).toContain(`The driver's own reset or a reboot of ${amd.name}`);
  expect(explained).not.toMatch(/nvidia/i);
  expect(await cli('status')).toContain(bad.slice(0, 12));
  expect(await cli('doctor', '--namespace', 'gpuwarden')).toContain(
    `gpu.nvidia.com has ResourceSlices for ${nvidia.name}; gpu.amd.com has ResourceSlices for ${amd.name}`,
  );
  expect(await cli('cleanup', '--dry-run')).toContain(
    `Would remove the DeviceTaintRule ${bad.toLowerCase()}-unhealthy`,
  );

  amd.host.finishReset(bad);
  nvidia.host.logXid(nvidia.uuids[0], 48);
  await expectTainted(amd, []);
  await cluster.expectIncidents(amd, [{ uuid: bad, outcome: 'Recovered' }]);
  await cluster.expectIncidents(nvidia, [{ outcome: 'Reset' }]);
  expect(resetsOn(nvidia)).toHaveLength(1);
  expect(await orderOn(amd)).toBeUndefined();
  expect(await cluster.isRunning(pod)).toBe(true);
  await cluster.expectNoAlarm([good]);

  await cli('silence', good, '--for', '1h');
  const [silence] = await cluster.list('silences');
  onTestFinished(() => cluster.delete('silences', silence.metadata.name));
  expect(silence.spec.uuid).toBe(good);
  amd.host.uncorrectableError(good);
  await cluster.expectGpu(good, { holds: [], deferred: [{ cause: 'Silenced' }] });
});

test('rules follow a held GPU through a repartition and a boot, and leave its successor', async () => {
  await cluster.startController(FLAGS);
  const cards = [newAmdCard(), newAmdCard()];
  const node = await addAmdNode({ cards });
  const [held, other] = node.uuids;
  expect(await cli('drain', held, '--reason', 'test')).toContain(held);
  await expectTainted(node, ['gpu-0-128']);
  node.host.partition(held, 'QPX');
  await cluster.restartPlugin(node, {});
  await expectTainted(node, ['gpu-0-128', 'gpu-1-129', 'gpu-2-130', 'gpu-3-131']);

  await reboot(node, cards.toReversed());
  await cluster.expectGpu(other, { devices: [{ device: 'gpu-0-128' }], holds: [] });
  node.host.partition(other, 'QPX');
  await cluster.restartPlugin(node, {});
  await expectTainted(node, ['gpu-8-136']);

  cards[0] = newAmdCard();
  await reboot(node, cards.toReversed());
  await cluster.expectGpu(cards[0].uuid, { devices: [{ device: 'gpu-8-136' }], holds: [] });
  await cluster.expectGpu(held, { reason: 'Retired' });
  await expectTainted(node, []);
});

test("the driver's taint on other layouts is no fault, and a lost GPU loses only its own pod", async () => {
  await cluster.startController(FLAGS);
  const node = await addAmdNode({ release: 'auto-partition' });
  const [lost, good] = node.uuids;
  const on = (uuid) =>
    `${OWN}.pciAddr == "${node.host.gpu(uuid).pciAddress}" && ${OWN}.memoryPartition == "nps4"`;
  const [doomed, spared] = [await runPod(node, on(lost)), await runPod(node, on(good))];
  const { spec } = await cluster.get('slices', `${node.name}-gpu.amd.com`);
  expect(spec.devices.filter(({ taints }) => taints)).toHaveLength(6);
  await cluster.expectNoAlarm(node.uuids);
  const { driverTaints, conditions } = await cluster.gpu(good);
  expect(driverTaints).toBeUndefined();
  expect(conditions).toContainEqual(expect.objectContaining({ reason: 'InService' }));

  node.host.pageFault(good, 3);
  await expect.poll(() => cli('explain', good)).toMatch(/logged a page fault\s+at/);

  node.host.dropOffBus(lost);
  await cluster.expectGone(doomed);
  await expectTainted(
    node,
    ['cpx-nps1', 'cpx-nps4', 'dpx-nps2', 'spx-nps1'].map((layout) => `gpu-0-${layout}`),
  );
  await expectRebootCondition(node, { status: 'True' });
  expect(await cluster.isRunning(spared)).toBe(true);
});

test("with AMD's device plugin the node is cordoned, and only the pods of that GPU are evicted", async () => {
  await cluster.startController(FLAGS);
  const node = await addAmdNode({ agent: false });
  const [drained] = node.uuids;
  for (const uuid of node.uuids) node.host.partition(uuid, 'DPX');
  const resource = 'amd.com/dpx_nps1';
  const plugin = await useDevicePlugin(cluster, node, { resource });
  plugin.closeSocket();
  await node.agent.start();
  await cluster.expectNodeReasons(node, ['AllocationsUnreadable']);
  await plugin.openSocket();
  const pods = [];
  for (let count = 0; count < 3; count++) pods.push(await runPluginPod(cluster, node, resource));
  await cluster.expectGpu(drained, {
    isolation: { mode: 'Cordon', cause: 'DevicePlugin' },
    pods: pods
      .slice(0, 2)
      .map((pod) => `default/${pod}`)
      .sort(),
  });

  await cli('drain', drained, '--reason', 'test');
  await cluster.expectCordon(node, 'ours');
  for (const pod of pods.slice(0, 2)) await cluster.expectGone(pod);
  expect(await cluster.isRunning(pods[2])).toBe(true);
  await cli('undrain', drained);
  await cluster.expectCordon(node, 'none');
});

test("a user's command tests each GPU on its own node, and a failure leads to a reboot and a re-test", async () => {
  await cluster.startController(FLAGS);
  // Both have the same addresses.
  const [node, twin] = await Promise.all([addAmdNode(), addAmdNode({ release: 'early' })]);
  const [bad] = node.uuids;
  twin.host.partition(twin.uuids[1], 'DPX');
  await cluster.restartPlugin(twin, {});
  await cluster.expectGpu(twin.uuids[1], { isPartitioned: true });
  const cuda = await addCheck(
    cluster,
    { tool: 'gpu-fryer', reaction: 'Hold', runAfterRepair: true },
    () => FAIL,
  );
  let isMended = false;
  const own = await addCheck(cluster, { reaction: 'Hold', dependsOn: [cuda.name] }, ({ uuids }) =>
    uuids.includes(bad) && !isMended ? FAIL : PASS,
  );
  await own.expectStatus({ passed: 2, failed: 1, unsupported: 1 });
  for (const { container, uuids } of own.runs)
    expect(container.env).toContainEqual({ name: 'GPU_UUID', value: uuids.join() });

  await cluster.expectEvent(bad, "AwaitingReset: waiting for the driver's own reset");
  await expectRebootCondition(node, { status: 'True', reason: 'ResetFailed' });
  isMended = true;
  await reboot(node);
  await cluster.expectGpu(bad, { holds: [], checks: [{ result: 'pass' }] });
  await expectRebootCondition(node, { status: 'False', reason: 'NoRebootNeeded' });
  await cluster.expectIncidents(node, [{ uuid: bad, outcome: 'Rebooted' }]);
  expect((await cluster.eventsOn(node.name)).join()).not.toContain('RebootDidNotHelp');
  expect(cuda.runs).toEqual([]);
  expect(await orderOn(node)).toBeUndefined();
});

test('under the training profile a fault keeps work off the whole node, and its gate runs only what suits AMD', async () => {
  await cluster.startController({ ...FLAGS, profile: 'training' });
  const gate = { requiredForAcceptance: true };
  const cuda = await addCheck(cluster, { ...gate, tool: 'gpu-fryer' }, () => FAIL);
  const own = await addCheck(cluster, gate);
  await own.expectStatus({ requiredSince: expect.any(String) });
  const node = await addAmdNode({ agent: false });
  const [whole, split] = node.uuids;
  node.host.partition(split, 'DPX');
  await cluster.restartPlugin(node, {});
  await node.agent.start();
  await cluster.expectGpu(whole, { acceptance: { checks: [{ name: own.name }] } });
  await cluster.expectCordon(node, 'ours');
  await own.expectRuns(1);
  own.runs[0].end(PASS);
  await cluster.expectCordon(node, 'none');
  await expectTainted(node, []);
  expect([own.tested(), cuda.tested()]).toEqual([[whole], []]);

  const pod = await runPod(node, `${OWN}.type == "amdgpu-partition"`);
  node.host.uncorrectableError(whole);
  await cluster.expectCordon(node, 'ours');
  // Its hive is held too, if a report was made before the driver had named the GPU.
  await expect
    .poll(() => cluster.taints(node))
    .toContain('gpu-0-128 unhealthy=UncorrectableError:NoSchedule');
  node.host.finishReset(whole);
  await cluster.expectCordon(node, 'none');
  await expectTainted(node, []);
  expect(await cluster.isRunning(pod)).toBe(true);
});

test("when the driver's reset fails, the hive is tainted and the node asks for a reboot", async () => {
  await cluster.startController({ ...FLAGS, resetting: 'none', budgetGpus: 10 });
  const node = await addAmdNode();
  const [bad] = node.uuids;
  const pod = await runPod(node, `${OWN}.type == "amdgpu"`);
  node.host.hang(bad);
  await cluster.expectGpu(bad, { health: 'Unknown', holds: [] });
  node.host.failReset(bad);
  await expectTainted(node, ['gpu-0-128', 'gpu-8-136']);
  await expectRebootCondition(node, { status: 'True', reason: 'DriverResetFailed' });
  expect(await cluster.isRunning(pod)).toBe(true);
  expect(await cli('explain', bad)).not.toMatch(/nvidia|swap/i);

  await reboot(node);
  await expectTainted(node, []);
  await expectRebootCondition(node, { status: 'False', reason: 'NoRebootNeeded' });
  await cluster.expectIncidents(node, [{ outcome: 'Rebooted' }, { outcome: 'Rebooted' }]);
  expect(await orderOn(node)).toBeUndefined();
});

test('an attach or a detach is refused by the model or by the node, and the fabric is left alone', async () => {
  const { fabric, name, ask, expectError, expectSettled, attached } = await fabricSetUp(cluster);
  const node = await addAmdNode();
  const expectRefusal = (request, error) =>
    expect
      .poll(async () => (await cluster.get('requests', request)).status)
      .toMatchObject({ state: 'NodeAllocating', error: expect.stringContaining(error) });
  await ask(1, { model: 'MI300X' });
  await expectRefusal(name, 'gpuwarden does not attach or detach AMD GPUs, and MI300X is one');
  await cluster.lab.apply(composabilityRequest('onto-amd', wanting(1, { target_node: node.name })));
  onTestFinished(() => cluster.delete('requests', 'onto-amd'));
  await expectRefusal('onto-amd', `or any on a node that has them, as ${node.name} does`);
  await cluster.lab.apply({
    apiVersion: 'cro.hpsys.ibm.ie.com/v1alpha1',
    kind: 'ComposableResource',
    metadata: { name: 'by-hand' },
    spec: { type: 'gpu', model: wanting(1).model, target_node: node.name },
  });
  await expectError(/^AttachOnFabric: gpuwarden does not attach or detach AMD GPUs/);
  await cluster.delete('resources', 'by-hand');
  await expectSettled(0);
  expect(fabric.changes).toEqual([]);

  // As if another operator had attached it under AMD's name.
  await ask(1);
  await expectSettled(1);
  const [{ metadata }] = await cluster.list('resources');
  await ask(1, { model: 'MI300X' });
  await expectRefusal(name, 'MI300X is one');
  await cluster.patch('resources', metadata.name, { spec: { model: 'MI300X' } });
  await cluster.delete('requests', name);
  await expectError(/^WaitForFabric: gpuwarden does not attach or detach AMD GPUs/);
  expect(await cluster.gpu(attached()[0])).toMatchObject({ holds: [] });
  const pooled = fabric.pool.gpus.find(({ machine }) => machine);
  fabric.pool.poweredOff.add(pooled.machine);
  fabric.pool.detach(pooled);
  await expectSettled(0);
});
