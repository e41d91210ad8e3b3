import { expect, onTestFinished, test } from 'vitest';
import { startProxy } from '../support/api-proxy.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';

const cluster = new TestCluster();
const SENTINEL = 'var/run/reboot-required';
const WITH_COMMAND = { rebootCommand: `[/usr/bin/touch, /${SENTINEL}]` };
const ASKS_FOR_REBOOT = 'GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)';

async function setUp(flags = {}, agent = {}) {
  const controller = await cluster.startController({
    schedulerSettle: '100ms',
    evictionNodes: 1000,
    ...flags,
  });
  const node = await cluster.addNode({ agent });
  const reboot = async () => {
    await node.agent.stop();
    await node.host.reboot();
    await node.agent.start(agent);
  };
  return { controller, node, host: node.host, uuid: node.uuids[0], reboot };
}

async function conditionOf(node) {
  const { conditions } = (await cluster.get('nodes', node.name)).status;
  expect(conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
  return conditions.find(({ type }) => type === 'GpuRebootRequired');
}
const expectCondition = (node, expected) =>
  expect.poll(() => conditionOf(node)).toMatchObject(expected);
const rebootOf = async (node) => (await cluster.get('gpuNodes', node.name)).spec?.reboot;
const expectReboot = (node, expected) => expect.poll(() => rebootOf(node)).toMatchObject(expected);
const commandsOn = ({ host }) => host.tree.read('smi/chroots')?.match(/touch/g)?.length ?? 0;

async function runPlainPod(node) {
  const name = cluster.uniqueName('web');
  const spec = { nodeName: node.name, containers: [{ name: 'web', image: 'example.com/web' }] };
  const metadata = { name, namespace: 'default', labels: { app: name } };
  await cluster.startPod({ apiVersion: 'v1', kind: 'Pod', metadata, spec });
  return name;
}

async function protect(pod) {
  await cluster.lab.apply({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name: pod, namespace: 'default' },
    spec: { minAvailable: 1, selector: { matchLabels: { app: pod } } },
  });
  return () =>
    cluster.call('DELETE', `/apis/policy/v1/namespaces/default/poddisruptionbudgets/${pod}`);
}

test('the evidence is stored before the reset, and outlasts it, a reboot and the Node', async () => {
  const proxy = await startProxy(cluster.lab);
  const agent = {
    kubeconfig: await proxy.kubeconfigFor('agent', cluster.nextNodeName),
    checkInterval: '1h',
  };
  const { node, host, uuid, reboot } = await setUp({}, agent);
  const resetsWhenStored = [];
  proxy.onWritten = (_, body) => {
    if (body.includes('"ecc.errors.uncorrected.volatile.total":"2"'))
      resetsWhenStored.push(resetsOn(node).length);
  };
  host.setReading(uuid, 'serial', '1654000000042');
  host.setReading(uuid, 'ecc.errors.uncorrected.volatile.total', '2');
  host.logXid(uuid, 48);
  host.logXid(uuid, 45);
  const { evidence } = await cluster.expectGpu(uuid, {
    holds: [],
    faultTimes: [expect.any(String)],
  });
  expect(resetsWhenStored[0]).toBe(0);
  expect(evidence).toMatchObject([
    {
      node: node.name,
      readings: {
        serial: '1654000000042',
        vbios_version: '96.00.74.00.01',
        'ecc.errors.uncorrected.volatile.total': '2',
      },
      kernelLines: [
        expect.stringContaining(host.xidLine(uuid, 48)),
        expect.stringContaining('): 45,'),
      ],
    },
  ]);
  expect((await cluster.gpu(node.uuids[1])).evidence).toBeUndefined();

  await reboot();
  await node.agent.stop();
  await cluster.delete('nodes', node.name);
  await cluster.expectGpu(uuid, { reason: 'Retired', evidence });
});

test('a lost GPU asks for a reboot and leaves its neighbour running, whatever the driver adds', async () => {
  const { controller, node, host, uuid, reboot } = await setUp();
  const neighbour = await cluster.runPod(node.uuids[1]);
  expect(await conditionOf(node)).toBeUndefined();
  host.dropOffBus(uuid);
  host.logXid(uuid, 79);
  host.logXid(uuid, 154, ASKS_FOR_REBOOT);
  await expectCondition(node, {
    status: 'True',
    reason: 'FellOffBus',
    message: expect.stringContaining(uuid),
  });
  await cluster.expectGpu(uuid, {
    holds: [{ reason: 'FellOffBus' }, { reason: 'RebootRequired' }],
    evidence: [{ readings: { serial: expect.any(String) } }],
  });
  const labels = { uuid, state: 'Open' };
  expect(
    await controller.metric('gpuwarden_reboot_request_start_timestamp_seconds', labels),
  ).toBeGreaterThan(0);
  await cluster.expectNoAlarm([node.uuids[1]]);
  expect([await cluster.isRunning(neighbour), await cluster.cordon(node)]).toEqual([true, 'none']);

  await reboot();
  await expectCondition(node, { status: 'False', reason: 'NoRebootNeeded' });
  await cluster.expectTaints(node, []);
  await cluster.expectIncidents(node, [
    { reason: 'FellOffBus', outcome: 'Rebooted', pods: [], interventions: [{ action: 'Reboot' }] },
  ]);
});

test('with a command, a failed reset drains the node within its budgets, and then runs it once', async () => {
  const { controller, node, host, uuid, reboot } = await setUp({}, WITH_COMMAND);
  const [neighbour, web] = [await cluster.runPod(node.uuids[1]), await runPlainPod(node)];
  const unprotect = await protect(web);
  host.tree.behaviour = { reset: 'fails' };
  host.logXid(uuid, 48);
  await expectCondition(node, { status: 'True', reason: 'ResetFailed' });
  await cluster.expectGone(neighbour);
  // Most often before the incident has been written with that pod.
  await controller.start();
  expect(cluster.disruptions.get(neighbour)).toBe('EvictionByEvictionAPI');
  await expectReboot(node, {
    step: 'Drain',
    message: expect.stringContaining(`${web} cannot be evicted`),
  });
  expect([await cluster.cordon(node), commandsOn(node)]).toEqual(['ours', 0]);
  const labels = { node: node.name, step: 'Drain' };
  expect(
    await controller.metric('gpuwarden_reboot_start_timestamp_seconds', labels),
  ).toBeGreaterThan(0);

  // No try may be under way: if the budget lifts just after its dry run, the condition comes late.
  const askForTime = (time) =>
    cluster.patch('pods', web, {
      metadata: { annotations: { 'gpuwarden.dev/finish-within': time } },
    });
  await askForTime('1h');
  await expectReboot(node, { message: expect.stringContaining(`${web} may finish until`) });
  await unprotect();
  await askForTime(null);
  await expectReboot(node, { step: 'WaitForReboot' });
  expect([await cluster.get('pods', web), host.tree.read(SENTINEL)]).toEqual([undefined, '']);
  for (const pod of [neighbour, web]) expect(cluster.hardwareFaults.get(pod)).toBe('NodeReboot');
  await controller.start();
  await cluster.afterFullPass(uuid);
  expect([commandsOn(node), node.plugin.starts]).toEqual([1, 1]);

  await reboot();
  await cluster.expectCordon(node, 'none');
  await cluster.expectTaints(node, []);
  expect([await rebootOf(node), commandsOn(node)]).toEqual([undefined, 1]);
  const outages = node.uuids.map((uuid) => ({ uuid, until: expect.any(String) }));
  await cluster.expectIncidents(node, [
    {
      outcome: 'Rebooted',
      outages,
      pods: [{ name: neighbour, isEvicted: true }],
      interventions: [],
    },
  ]);
});

test('a GPU that a reboot does not bring back asks for no second one', async () => {
  const { node, host, uuid, reboot } = await setUp({ bootGrace: '0' }, WITH_COMMAND);
  const { pciAddress } = host.gpu(uuid);
  host.dropOffBus(uuid);
  await expectReboot(node, { step: 'WaitForReboot' });
  host.tree.unplug(pciAddress);
  await reboot();
  await expectCondition(node, { status: 'False', reason: 'RebootDidNotHelp' });
  await cluster.expectCordon(node, 'none');
  await cluster.expectGpu(node.uuids[1], { holds: [] });
  await cluster.afterFullPass(node.uuids[1]);
  expect([(await cluster.gpu(uuid)).health, commandsOn(node)]).toEqual(['Lost', 1]);
});

test('a command that fails is tried again, and undrain calls the reboot off', async () => {
  const { node, host, uuid } = await setUp({}, { rebootCommand: '[/usr/bin/absent]' });
  host.dropOffBus(uuid);
  await expect.poll(async () => (await rebootOf(node))?.failures).toBeGreaterThan(1);
  await cluster.expectEvent(node.name, /Rebooting: the reboot command .*absent/);
  await cluster.release(node.uuids[1]);
  await cluster.expectCordon(node, 'none');
  await cluster.expectGpu(uuid, { holds: [{ reason: 'FellOffBus' }] });
  expect([await rebootOf(node), (await conditionOf(node)).status]).toEqual([undefined, 'True']);
});

test('work outside Kubernetes on a good GPU puts the command off', async () => {
  const { node, host, uuid } = await setUp({ leftoverGrace: '1h' }, WITH_COMMAND);
  const work = host.startProcess(node.uuids[1], { command: 'python3' });
  await afterReadings(node.agent, 'holders');
  host.dropOffBus(uuid);
  await expectReboot(node, { message: expect.stringContaining(`process ${work.pid}`) });
  expect(commandsOn(node)).toBe(0);
  await work.stop();
  await expectReboot(node, { step: 'WaitForReboot' });
});

test.each([
  ['the budget', { budgetGpus: 1 }, [{ reason: 'NodeReboot', cause: 'Budget' }]],
  ['--evicting', { evicting: 'none' }, []],
])('%s keeps the node from being drained for a reboot', async (_, flags, deferred) => {
  const { node, host, uuid } = await setUp(flags, WITH_COMMAND);
  const web = await runPlainPod(node);
  host.dropOffBus(uuid);
  await expectCondition(node, { status: 'True' });
  await cluster.afterFullPass(uuid);
  await cluster.expectGpu(node.uuids[1], { holds: [], deferred });
  expect([await cluster.isRunning(web), commandsOn(node), await cluster.cordon(node)]).toEqual([
    true,
    0,
    'none',
  ]);
});

test('neither observe mode nor a pause asks for a reboot', async () => {
  const { controller, node, host, uuid } = await setUp({ mode: 'observe' }, WITH_COMMAND);
  host.dropOffBus(uuid);
  await cluster.expectGpu(uuid, { deferred: [{ cause: 'ObserveMode' }] });
  await cluster.lab.apply({
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'GpuPause',
    metadata: { name: 'fleet' },
  });
  onTestFinished(() => cluster.delete('pauses', 'fleet'));
  await controller.start({ mode: 'enforce' });
  await cluster.expectGpu(uuid, { deferred: [{ cause: 'Paused' }] });
  await cluster.afterFullPass(uuid);
  expect([await conditionOf(node), commandsOn(node)]).toEqual([undefined, 0]);
});

test('a fabric GPU is swapped instead, and its evidence is kept', async () => {
  const { node, attached, expectSettled } = await attachedGpus(cluster, 1, { agent: WITH_COMMAND });
  const [lost] = attached();
  node.host.logXid(lost, 79);
  node.host.dropOffBus(lost);
  await expect.poll(attached).not.toContain(lost);
  await expectSettled(1);
  await cluster.expectGpu(lost, {
    evidence: [{ kernelLines: [expect.stringContaining('): 79,')] }],
  });
  expect([await conditionOf(node), commandsOn(node)]).toEqual([undefined, 0]);
});
