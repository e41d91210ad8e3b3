// A job that a fault does not hit must not pay for it, and evictions have to end.
import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { runPluginPod, useDevicePlugin } from '../support/device-plugin.ts';

const cluster = new TestCluster();
const ENFORCE = { mode: 'enforce', evictionNodes: 1000 };
const DEPLOYMENTS = '/apis/apps/v1/namespaces/default/deployments';

test('a switch to enforce spares the pod that came after the Xid, and says so beforehand', async () => {
  const controller = await cluster.startController({ mode: 'observe' });
  const node = await cluster.addNode({ gpus: 3 });
  const [survived, hit, confirmed] = node.uuids;
  const earlier = await cluster.runPod(hit);
  await cluster.expectGpu(hit, { pods: [`default/${earlier}`] });
  for (const uuid of node.uuids) node.host.logXid(uuid, 95);
  for (const uuid of node.uuids)
    await cluster.expectGpu(uuid, { deferred: [{ action: 'ForceEvict' }] });
  const [later, onBadMemory] = [await cluster.runPod(survived), await cluster.runPod(confirmed)];
  node.host.setReading(confirmed, 'ecc.errors.uncorrected.volatile.total', '1');
  await cluster.expectGpu(survived, { deferred: [{ action: 'Taint', cause: 'ObserveMode' }] });
  const { stdout } = await commandsFor(cluster).attempt('status');
  expect(stdout).toMatch(/would Taint/i);
  expect(stdout).toMatch(/would ForceEvict/i);

  await controller.start(ENFORCE);
  await cluster.expectGone(earlier);
  await cluster.expectGone(onBadMemory);
  await cluster.expectGpu(survived, { action: 'Taint', deferred: [{ cause: 'History' }] });
  await cluster.afterFullPass(survived);
  expect(await cluster.isRunning(later)).toBe(true);

  // The fault comes back, and this time it hits that pod.
  node.host.logXid(survived, 95);
  await cluster.expectGone(later);
});

test.each([
  ['pause', 'pauses', { kind: 'GpuPause', spec: {} }],
  [
    'silence',
    'silences',
    { kind: 'GpuSilence', spec: { reason: 'FatalXid', until: '2100-01-01T00:00:00Z' } },
  ],
])('so does the end of a %s', async (name, kind, object) => {
  await cluster.startController(ENFORCE);
  await cluster.lab.apply({ apiVersion: 'gpuwarden.dev/v1alpha1', metadata: { name }, ...object });
  onTestFinished(() => cluster.delete(kind, name));
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  node.host.logXid(uuid, 95);
  await cluster.expectGpu(uuid, { action: 'Observe' });
  const later = await cluster.runPod(uuid);

  await cluster.delete(kind, name);
  await cluster.expectGpu(uuid, { action: 'Taint', deferred: [{ cause: 'History' }] });
  await cluster.afterFullPass(uuid);
  expect(await cluster.isRunning(later)).toBe(true);

  await cluster.delete('pods', later, { gracePeriodSeconds: 0 });
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
});

test('the mode can be enforce on a few nodes first', async () => {
  const nodeOverrides = JSON.stringify([{ nodeSelector: 'canary', settings: { mode: 'enforce' } }]);
  const settings = { mode: 'observe', nodeOverrides };
  await cluster.startController(settings);
  const canary = await cluster.addNode({ gpus: 1, agent: settings, labels: { canary: 'true' } });
  const other = await cluster.addNode({ gpus: 1, agent: settings });
  const [hit, spared] = [
    await cluster.runPod(canary.uuids[0]),
    await cluster.runPod(other.uuids[0]),
  ];
  await cluster.expectGpu(other.uuids[0], { pods: [`default/${spared}`] });
  for (const { host, uuids } of [canary, other]) host.logXid(uuids[0], 95);
  await cluster.expectGone(hit);
  await expect.poll(() => resetsOn(canary)).toHaveLength(1);
  await cluster.expectGpu(other.uuids[0], { holds: [], deferred: [{ cause: 'ObserveMode' }] });
  expect([await cluster.taints(other), await cluster.isRunning(spared)]).toEqual([[], true]);

  await cluster.label(other, { canary: 'true' });
  await cluster.expectGone(spared);
  await expect.poll(() => resetsOn(other)).toHaveLength(1);
});

test('a switch to observe in mid-eviction leaves no rule that evicts', async () => {
  const controller = await cluster.startController(ENFORCE);
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  const pod = await cluster.runPod(uuid);
  await cluster.patch('pods', pod, { metadata: { finalizers: ['example.com/slow'] } });
  onTestFinished(() => cluster.patch('pods', pod, { metadata: { finalizers: null } }));
  node.host.logXid(uuid, 95);
  await cluster.expectTaints(node, ['gpu-0 unhealthy=FatalXid:NoExecute']);
  // Nothing replaces this pod, so its claim needs no cordon.
  expect(await cluster.cordon(node)).toBe('none');

  await controller.start({ mode: 'observe' });
  await cluster.expectGpu(uuid, { action: 'Taint' });
  await cluster.expectTaints(node, ['gpu-0 unhealthy=FatalXid:NoSchedule']);
});

test.each([
  ['evicted by force', (node, uuid) => node.host.logXid(uuid, 95)],
  ['drained', (node, uuid) => node.host.setReading(uuid, 'remapped_rows.failure', 'Yes')],
])('replicas of one named claim that are %s move to another GPU', async (_, breakGpu) => {
  await cluster.startController({ ...ENFORCE, resetting: 'none' });
  const node = await cluster.addNode();
  const name = cluster.uniqueName('replica');
  await cluster.lab.apply(gpuClaim(name));
  const { metadata, spec } = gpuPod(name);
  const everSeen = new Set();
  cluster.lab.kubelet.pods.onChange((pod) => {
    if (pod?.metadata.name.startsWith(`${name}-`)) everSeen.add(pod.metadata.uid);
  });
  await cluster.call('POST', DEPLOYMENTS, {
    metadata: { name },
    spec: {
      replicas: 2,
      selector: { matchLabels: metadata.labels },
      template: { metadata: { labels: metadata.labels }, spec },
    },
  });
  onTestFinished(() => cluster.call('DELETE', `${DEPLOYMENTS}/${name}`));
  await expect.poll(() => cluster.runningOn(node, name)).toHaveLength(2);
  const [{ device }] = (await cluster.get('claims', name)).status.allocation.devices.results;
  const [bad, good] = device === 'gpu-0' ? node.uuids : node.uuids.toReversed();

  breakGpu(node, bad);
  await cluster.expectGpu(good, { pods: [expect.any(String), expect.any(String)] });
  await cluster.expectGpu(bad, { health: 'Faulty', pods: [] });
  await cluster.expectCordon(node, 'none');
  await cluster.expectEvent(node.name, `Cordoned: New pods would join the claim default/${name}`);
  expect(everSeen.size).toBeLessThanOrEqual(6);
});

test("a fleet's only fault passes the budget, however many GPUs its cordon takes", async () => {
  await cluster.startController({ ...ENFORCE, budgetGpus: 2, resetting: 'none' });
  const nodes = [];
  for (const gpus of [3, 3]) {
    const node = await cluster.addNode({ gpus, agent: false });
    await useDevicePlugin(cluster, node);
    await node.agent.start();
    await cluster.expectGpu(node.uuids[0], { health: 'Healthy' });
    nodes.push(node);
  }
  const [first, second] = nodes;
  const pod = await runPluginPod(cluster, first);
  await cluster.expectGpu(first.uuids[0], { pods: [`default/${pod}`] });
  first.host.logXid(first.uuids[0], 95);
  await cluster.expectCordon(first, 'ours');
  await cluster.expectGone(pod);

  second.host.logXid(second.uuids[0], 95);
  await cluster.expectGpu(second.uuids[0], { holds: [], deferred: [{ cause: 'Budget' }] });
  expect([await cluster.cordon(second), resetsOn(second)]).toEqual(['none', []]);
});
