import { expect, test } from 'vitest';
import { gpuPod } from '../../lab/cluster/manifests.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();
const FINISH_WITHIN = 'gpuwarden.dev/finish-within';

async function setUp(flags = {}, nodeOptions = {}) {
  const controller = await cluster.startController({
    resetting: 'none',
    evictionBackstop: '500ms',
    // Each test evicts on a node of its own, and the brake remembers them all.
    evictionNodes: 100,
    ...flags,
  });
  const node = await cluster.addNode(nodeOptions);
  await cluster.expectGpu(node.uuids[0], { devices: [{ device: 'gpu-0' }] });
  return { controller, node, host: node.host, uuid: node.uuids[0] };
}

async function expectRemoved(pod, reason) {
  await expect.poll(() => cluster.get('pods', pod)).toBeUndefined();
  await expect.poll(() => cluster.disruptions.get(pod)).toEqual(reason);
}

async function protect(pod) {
  const metadata = { name: pod, namespace: 'default' };
  await cluster.lab.apply({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata,
    spec: { minAvailable: 1, selector: { matchLabels: { app: pod } } },
  });
  return () =>
    cluster.call('DELETE', `/apis/policy/v1/namespaces/default/poddisruptionbudgets/${pod}`);
}

test('ForceEvict ignores a disruption budget, spares the neighbour, and relaxes once the GPU is empty', async () => {
  const { node, host, uuid } = await setUp({ evictionBackstop: '1h' });
  const [victim, neighbour] = [await cluster.runPod(uuid), await cluster.runPod(node.uuids[1])];
  await protect(victim);
  host.logXid(uuid, 48);
  await expectRemoved(victim, 'DeletionByDeviceTaintManager');
  await cluster.expectTaints(node, ['gpu-0 unhealthy=FatalXid:NoSchedule']);
  expect(await cluster.isRunning(neighbour)).toBe(true);
  await cluster.expectEvent(uuid, `Evicting: Evicting default/${victim}`);
});

test('without NoExecute rules, gpuwarden forces the pod out itself, at once', async () => {
  const { node, host, uuid } = await setUp({ evictByRule: false, evictionBackstop: '1h' });
  const [victim, neighbour] = [await cluster.runPod(uuid), await cluster.runPod(node.uuids[1])];
  await protect(victim);
  await cluster.patch('pods', victim, { metadata: { finalizers: ['example.com/linger'] } });
  host.logXid(uuid, 48);
  await expect.poll(() => cluster.disruptions.get(victim)).toBe('DeletionByGpuwarden');
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=FatalXid:NoSchedule']);
  await cluster.patch('pods', victim, { metadata: { finalizers: null } });
  await cluster.expectGone(victim);
  expect(await cluster.isRunning(neighbour)).toBe(true);
});

test('a pod whose device has left its slice is removed by gpuwarden', async () => {
  const { controller, node, host, uuid } = await setUp();
  const victim = await cluster.runPod(uuid);
  await node.plugin.stop();
  host.logXid(uuid, 79);
  await expectRemoved(victim, 'DeletionByGpuwarden');
  await cluster.expectEvent(victim, new RegExp(`EvictedFromGpu: GPU ${uuid} .* FellOffBus`));
  expect(await controller.metric('gpuwarden_evictions_total', { action: 'ForceEvict' })).toBe(1);
});

test('a pod that got its GPU as an extended resource is removed by gpuwarden', async () => {
  const { node, host, uuid } = await setUp({}, { gpus: 1 });
  const pod = gpuPod('extended');
  pod.spec = {
    nodeSelector: { 'kubernetes.io/hostname': node.name },
    containers: [
      { name: 'train', image: 'example.com/train', resources: { limits: { 'nvidia.com/gpu': 1 } } },
    ],
  };
  await cluster.startPod(pod);
  host.logXid(uuid, 48);
  await expectRemoved('extended', 'DeletionByGpuwarden');
});

test('a pod that joins a shared claim after the taint is removed too', async () => {
  const { node, host, uuid } = await setUp();
  const first = await cluster.runPod(uuid);
  // The finalizer keeps the first pod, and with it the allocation.
  await cluster.patch('pods', first, { metadata: { finalizers: ['example.com/slow'] } });
  await node.plugin.stop();
  host.logXid(uuid, 48);
  await expect.poll(() => cluster.isRunning(first)).toBe(false);
  await cluster.lab.apply(gpuPod('late', first));
  await expectRemoved('late', 'DeletionByGpuwarden');
  await cluster.patch('pods', first, { metadata: { finalizers: null } });
});

test('a claim that tolerates NoExecute keeps its pod, and the status says so', async () => {
  const { node, host, uuid } = await setUp();
  const pod = await cluster.runPod(uuid, {
    tolerations: [{ key: 'gpuwarden.dev/unhealthy', operator: 'Exists', effect: 'NoExecute' }],
  });
  // Kubernetes 1.34 itself ignores the toleration wherever it sees the device.
  await node.plugin.stop();
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, {
    evictionBlocker: { message: `pod default/${pod} tolerates the taint` },
  });
  expect(await cluster.isRunning(pod)).toBe(true);
});

test('Drain waits for a disruption budget, and names it', async () => {
  const { controller, node, host, uuid } = await setUp();
  const pod = await cluster.runPod(uuid);
  const unprotect = await protect(pod);
  host.setReading(uuid, 'remapped_rows.failure', 'Yes');
  await cluster.expectGpu(uuid, {
    action: 'Drain',
    evictionBlocker: { message: expect.stringContaining(`disruption budget ${pod}`) },
  });
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=RemapFailure:NoSchedule']);
  expect(
    await controller.metric('gpuwarden_eviction_blocked_start_timestamp_seconds', { uuid }),
  ).toBeGreaterThan(0);
  expect(await cluster.isRunning(pod)).toBe(true);

  await unprotect();
  await expectRemoved(pod, 'EvictionByEvictionAPI');
  await expect.poll(async () => (await cluster.gpu(uuid)).evictionBlocker).toBeUndefined();
});

test('a pod or its namespace may ask to finish first, up to a limit', async () => {
  const { controller, node, host } = await setUp();
  await cluster.call('PATCH', '/api/v1/namespaces/default', {
    metadata: { annotations: { [FINISH_WITHIN]: '2h' } },
  });
  const pods = [
    await cluster.runPod(node.uuids[0], { annotations: { [FINISH_WITHIN]: '1h' } }),
    await cluster.runPod(node.uuids[1]),
  ];
  for (const [index, uuid] of node.uuids.entries()) {
    host.setReading(uuid, 'remapped_rows.failure', 'Yes');
    const { holds, evictionBlocker } = await cluster.expectGpu(uuid, {
      evictionBlocker: { message: expect.stringContaining('may finish until') },
    });
    const deadline = new Date(Date.parse(holds[0].evictingSince) + (index + 1) * 3_600_000);
    expect(evictionBlocker.message).toContain(deadline.toISOString());
    expect(await cluster.isRunning(pods[index])).toBe(true);
  }
  await controller.start({ maxFinishTime: '1s' });
  for (const pod of pods) await expectRemoved(pod, 'EvictionByEvictionAPI');
  await cluster.call('PATCH', '/api/v1/namespaces/default', { metadata: { annotations: null } });
});

test('a request for a reboot evicts from that GPU and drains the others, until the reboot', async () => {
  const { node, host, uuid } = await setUp();
  const neighbour = await cluster.runPod(node.uuids[1]);
  host.logXid(
    uuid,
    154,
    'GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)',
  );
  await expectRemoved(neighbour, 'EvictionByEvictionAPI');
  await cluster.expectGpu(uuid, { health: 'Faulty', action: 'ForceEvict', remedy: 'Reboot' });
  await cluster.expectGpu(node.uuids[1], {
    action: 'Drain',
    reason: 'NodeRebootRequired',
    faultTimes: [],
  });

  await node.agent.stop();
  await host.reboot();
  await node.agent.start();
  await cluster.expectTaints(node, []);
});

test('maintenance drains a GPU until it is cleared or runs out', async () => {
  const { node, uuid } = await setUp();
  const pod = await cluster.runPod(uuid);
  await cluster.patch('gpus', uuid.toLowerCase(), {
    spec: { maintenance: { reason: 'new cable' } },
  });
  await expectRemoved(pod, 'EvictionByEvictionAPI');
  await cluster.expectTaints(node, ['gpu-0 maintenance=Maintenance:NoSchedule']);
  await cluster.patch('gpus', uuid.toLowerCase(), {
    spec: { maintenance: { until: new Date(Date.now() + 1000).toISOString() } },
  });
  await cluster.expectTaints(node, []);
});
