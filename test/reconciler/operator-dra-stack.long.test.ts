// The GPU Operator's DRA stack, whose monitors claim GPUs with adminAccess. Its pods are simulated.
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import {
  DRA_STACK_LABELS,
  DRA_STACK_MANIFESTS,
  OPERATOR_NAMESPACE,
} from '../../lab/cluster/gpu-operator.ts';
import { OPENS_NO_GPU } from '../../lab/cluster/lab-pod.ts';
import { adminClaimSpec, gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { addCheck, PASS } from '../support/active-checks.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();
const FLAGS = { schedulerSettle: '100ms', evictionNodes: 1000 };
const BACK = { health: 'Healthy', holds: [], faultTimes: [expect.any(String)] };

beforeAll(async () => {
  for (const manifest of DRA_STACK_MANIFESTS) await cluster.lab.apply(manifest);
  await cluster.kubectl(['label', 'ns', 'default', 'resource.kubernetes.io/admin-access=true']);
});

const operandsOn = async (node) =>
  (await cluster.runningOn(node, 'nvidia-')).sort((a, b) => a.name.localeCompare(b.name));
const uidsOn = async (node) => (await operandsOn(node)).map(({ uid }) => uid);
const labelsOf = async ({ name }) => (await cluster.get('nodes', name)).metadata.labels;

async function expectWholeStack(node) {
  await expect.poll(() => operandsOn(node)).toHaveLength(4);
  expect(await labelsOf(node)).toMatchObject(DRA_STACK_LABELS);
}

async function setUp(flags = {}, options = {}) {
  await cluster.startController({ ...FLAGS, ...flags });
  const node = await cluster.addNode({ labels: DRA_STACK_LABELS, ...options });
  await expectWholeStack(node);
  await cluster.expectHolders(node, ['nv-hostengine']);
  return { node, host: node.host, uuid: node.uuids[0] };
}

/** A tenant's bare pod with adminAccess to all of the node's GPUs. */
async function runAdminPod(node, annotations = undefined) {
  const name = cluster.uniqueName('admin');
  await cluster.lab.apply({ ...gpuClaim(name), spec: adminClaimSpec('All') });
  const pod = gpuPod(name);
  pod.metadata.annotations = annotations;
  pod.spec.nodeSelector = { 'kubernetes.io/hostname': node.name };
  await cluster.startPod(pod);
  return name;
}

test('monitors are no users, a taint-only repair pauses them, and the plugin last', async () => {
  const { node, host, uuid } = await setUp();
  await cluster.restartPlugin(node, { keepsNvmlOpen: true });
  await cluster.expectHolders(node, ['gpu-kubelet-plu', 'nv-hostengine']);
  const [job, neighbour] = [await cluster.runPod(uuid), await cluster.runPod(node.uuids[1])];
  await cluster.expectGpu(uuid, { pods: [`default/${job}`] });
  await cluster.expectNoAlarm(node.uuids);
  const before = await uidsOn(node);

  host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  const message = `the GPU is allocated to claim default/${job} (pod ${job})`;
  await cluster.expectGpu(uuid, { repair: { step: 'WaitForClaims', message } });
  expect(await uidsOn(node)).toEqual(before);

  host.tree.behaviour = { stallAfter: '--gpu-reset' };
  await cluster.delete('pods', job);
  await expect.poll(() => host.tree.read('smi/stalled')).toBeDefined();
  // The validator is the slowest to end, and the plugin has outlived even that.
  const { items } = await cluster.call('GET', `/api/v1/namespaces/${OPERATOR_NAMESPACE}/pods`);
  const left = items.filter(({ spec }) => spec.nodeName === node.name);
  expect(left.filter(({ spec }) => spec.resourceClaims)).toEqual([]);
  expect(await operandsOn(node)).toEqual([]);
  const labels = await labelsOf(node);
  expect(Object.keys(DRA_STACK_LABELS).map((key) => labels[key])).toEqual(
    Array(4).fill('paused-by-gpuwarden'),
  );
  expect([...node.plugin.stranded]).toEqual([]);

  host.tree.behaviour = {};
  await cluster.expectGpu(uuid, BACK);
  await expectWholeStack(node);
  expect([resetsOn(node).length, await cluster.isRunning(neighbour)]).toEqual([1, true]);
});

test('an evicting hold takes the job and leaves the monitors, which a reset then pauses', async () => {
  const { node, host, uuid } = await setUp();
  const [victim, neighbour] = [await cluster.runPod(uuid), await cluster.runPod(node.uuids[1])];
  const before = await uidsOn(node);
  const obstacle = host.startProcess(uuid, { command: 'Xorg' });
  host.logXid(uuid, 119);
  await cluster.expectGone(victim);
  await cluster.expectGpu(uuid, { action: 'ForceEvict', repair: { step: 'WaitForHolders' } });
  expect([cluster.disruptions.get(victim), await uidsOn(node)]).toEqual([
    'DeletionByGpuwarden',
    before,
  ]);

  // DCGM cannot be scheduled beside any taint, so a neighbour's hold keeps it away after the reset.
  const other = node.uuids[1];
  host.setReading(other, 'remapped_rows.pending', 'Yes');
  await cluster.expectGpu(other, { repair: { step: 'WaitForClaims' } });
  await obstacle.stop();
  await cluster.expectGpu(uuid, BACK);
  await cluster.expectEvent(node.name, RegExp(`^MonitoringResumed: .*Pending .*${other}`));
  await expect.poll(() => cluster.runningOn(node, 'nvidia-dra-validator')).toHaveLength(1);
  expect(await cluster.runningOn(node, 'nvidia-dcgm')).toEqual([]);
  expect([node.plugin.starts, await cluster.isRunning(neighbour)]).toEqual([1, true]);

  // A check gives way to the first claim that has waited long, and DCGM's must not be that.
  const check = await addCheck(cluster);
  await check.expectRuns(1);
  const waitingMonitors = async () =>
    (await cluster.call('GET', `/apis/resource.k8s.io/v1/resourceclaims`)).items
      .filter(({ metadata, status }) => metadata.name.includes('dcgm') && !status.allocation)
      .map(({ metadata }) => metadata.uid);
  const older = await waitingMonitors();
  const pending = ['--field-selector', 'status.phase=Pending'];
  await cluster.kubectl(['-n', OPERATOR_NAMESPACE, 'delete', 'pods', ...pending]);
  await expect
    .poll(async () => (await waitingMonitors()).some((uid) => !older.includes(uid)))
    .toBe(true);
  await cluster.lab.apply(gpuClaim('wanted'));
  onTestFinished(() => cluster.delete('claims', 'wanted'));
  await cluster.lab.apply(gpuPod('wanted'));
  await cluster.expectEvent(check.name, /GaveWay: .* claim default\/wanted is waiting/);
  expect((await cluster.eventsOn(check.name)).join()).not.toContain(OPERATOR_NAMESPACE);
  await cluster.delete('checks', check.name);
  await cluster.delete('pods', 'wanted');

  await cluster.delete('pods', neighbour);
  await cluster.expectGpu(other, BACK);
  await expectWholeStack(node);
});

test('beside monitors, active checks run and a leftover process is found', async () => {
  const { node, host, uuid } = await setUp({ resetting: 'none' });
  const before = await uidsOn(node);
  const check = await addCheck(cluster, {}, () => PASS);
  await check.expectRuns(2);
  await check.expectStatus({ running: 0, waiting: 0 });
  host.startProcess(uuid, { command: 'python3' });
  await cluster.expectGpu(uuid, { holds: [{ reason: 'LeftoverProcess' }], pods: [] });
  expect(await uidsOn(node)).toEqual(before);
});

test("a tenant's adminAccess pod is no leftover, and is in the way only with the GPU open", async () => {
  await cluster.startController({ ...FLAGS, leftoverGrace: 0 });
  const node = await cluster.addNode();
  const [uuid, other] = node.uuids;
  const idle = await runAdminPod(node, { [OPENS_NO_GPU]: 'true' });
  const working = await runAdminPod(node);
  await cluster.expectHolders(node, ['python3']);
  await cluster.expectNoAlarm(node.uuids);

  node.host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await cluster.expectGpu(uuid, {
    pods: [],
    repair: { step: 'WaitForHolders', message: expect.stringContaining(`pod default/${working}`) },
  });
  expect([await cluster.isRunning(working), resetsOn(node)]).toEqual([true, []]);

  await cluster.patch('gpus', other.toLowerCase(), { spec: { maintenance: { reason: 'riser' } } });
  await cluster.expectGone(working);
  await cluster.expectGpu(uuid, BACK);
  expect(await cluster.isRunning(idle)).toBe(true);
});

test('a DaemonSet with adminAccess is not paused while it works on another GPU', async () => {
  const { node, host, uuid } = await setUp();
  const [exporter] = await cluster.runningOn(node, 'nvidia-dcgm-exporter');
  host.startProcess(node.uuids[1], { command: 'burn-in', podUid: exporter.uid });
  await expect.poll(async () => (await cluster.report(node)).gpus[1].holders).toHaveLength(2);
  host.logXid(uuid, 119);
  await cluster.expectGpu(uuid, BACK);
  await expectWholeStack(node);
  expect(await uidsOn(node)).toContain(exporter.uid);
});

test('an attach finds the plugin to restart, and a detach gets past the claims', async () => {
  const { node, uuids, ask, expectSettled } = await fabricSetUp(cluster, {
    builtIn: 1,
    labels: { ...DRA_STACK_LABELS, 'nvidia.com/gpu.deploy.dcgm-dra': 'false' },
  });
  onTestFinished(() => expect([...node.plugin.stranded]).toEqual([]));
  await expect.poll(() => operandsOn(node)).toHaveLength(3);
  await ask(1);
  await expectSettled(1);
  // DCGM starts only now, and so claims and opens the new GPU too.
  await cluster.label(node, DRA_STACK_LABELS);
  await expectWholeStack(node);
  await expect.poll(() => node.host.isHeld(uuids[0])).toBe(true);
  const job = await cluster.runPod(node.uuids[0]);

  await ask(0);
  await expectSettled(0);
  await expectWholeStack(node);
  const { items } = await cluster.call('GET', '/apis/resource.k8s.io/v1/resourceclaims');
  const allocated = items
    .flatMap(({ status }) => status.allocation?.devices.results ?? [])
    .filter(({ pool }) => pool === node.name);
  expect(allocated.map(({ device }) => device)).toEqual(Array(4).fill('gpu-0'));
  expect(await cluster.isRunning(job)).toBe(true);
});
