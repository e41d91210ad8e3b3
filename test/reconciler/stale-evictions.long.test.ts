import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { afterReadings, PATHS, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();
const BY_KUBERNETES = 'DeletionByDeviceTaintManager';

async function setUp() {
  await cluster.startController({ schedulerSettle: '100ms', evictionNodes: 1000 });
  return cluster.addNode({ gpus: 3 });
}

/** Half a second each, as a measure of the time that the controller has had. */
const afterChecks = (node, count) => afterReadings(node.agent, 'nvidia-smi', count);

async function addForeignRule(node, device) {
  const name = cluster.uniqueName('rule');
  await cluster.call('POST', PATHS.rules, {
    apiVersion: 'resource.k8s.io/v1alpha3',
    kind: 'DeviceTaintRule',
    metadata: { name },
    spec: {
      deviceSelector: { driver: 'gpu.nvidia.com', pool: node.name, device },
      taint: { key: 'example.com/repair', effect: 'NoExecute' },
    },
  });
  onTestFinished(() => cluster.delete('rules', name));
  return name;
}

async function submitPod(uuid) {
  const name = cluster.uniqueName('pod');
  await cluster.lab.apply(gpuClaim(name, uuid));
  await cluster.lab.apply(gpuPod(name));
  onTestFinished(() => cluster.delete('pods', name, { gracePeriodSeconds: 0 }));
  return name;
}

async function removePod(name) {
  await cluster.delete('pods', name, { gracePeriodSeconds: 0 });
  await cluster.delete('claims', name);
}

/** Returns the rule, once Kubernetes has evicted a pod from the node's first GPU for it. */
async function evictWithRule(node) {
  const pod = await cluster.runPod(node.uuids[0]);
  const rule = await addForeignRule(node, 'gpu-0');
  await cluster.expectGone(pod);
  return rule;
}

/**
 * Kubernetes 1.34 knows a tainted slice by its address in memory. Any event that leaves the taints
 * as they are makes a new copy, and the rule's deletion then clears only that copy. A restart of
 * the API server brings such an event by chance, and a new annotation every time.
 */
async function deleteUnnoticed(rule) {
  await cluster.patch('rules', rule, { metadata: { annotations: { 'example.com/seen': 'yes' } } });
  // Rules are handled in order, so this eviction shows that the annotation has been.
  await evictWithRule(await cluster.addNode({ gpus: 1, agent: false }));
  await cluster.delete('rules', rule);
}

test("an eviction for a real taint holds nothing: ours, another's, or one that has just ended", async () => {
  const node = await setUp();
  const evict = [
    () => node.host.logXid(node.uuids[0], 95),
    () => addForeignRule(node, 'gpu-1'),
    () => addForeignRule(node, 'gpu-2'),
  ];
  // Only GPUs that have had such a taint are looked at.
  await cluster.delete('rules', await addForeignRule(node, undefined));
  await afterChecks(node, 8);
  for (const [index, uuid] of node.uuids.entries()) {
    const pod = await submitPod(uuid);
    await expect.poll(() => cluster.isRunning(pod), { interval: 20 }).toBe(true);
    const rule = await evict[index]();
    await expect.poll(() => cluster.disruptions.get(pod), { interval: 20 }).toBe(BY_KUBERNETES);
    if (index === 2) await cluster.delete('rules', rule);
  }

  await cluster.expectGpu(node.uuids[0], { holds: [], faultTimes: [expect.any(String)] });
  await cluster.runPod(node.uuids[0]);
  await afterChecks(node, 8);
  await cluster.expectNoAlarm(node.uuids.slice(1));
  expect(JSON.stringify(await cluster.gpu(node.uuids[0]))).not.toContain('StaleEviction');
});

test('when Kubernetes evicts for a rule that is gone, the GPU is tainted until a person releases it', async () => {
  const node = await setUp();
  const [uuid, neighbour] = node.uuids;
  const { cluster: controlPlane } = cluster.lab;
  const rule = await evictWithRule(node);
  // The controller has to find it after a break in its own watches too.
  await controlPlane.restart();
  // Only a controller manager that has listed the rule sees the annotation as a change.
  await evictWithRule(await cluster.addNode({ gpus: 1, agent: false }));
  await deleteUnnoticed(rule);
  const bystander = await cluster.runPod(neighbour);

  // Kubernetes now has two copies of the slice, and picks one at random for each claim.
  // So some pods are spared, and those have to make room for the next.
  const pods = [await submitPod(uuid)];
  const isEvicted = (pod) => cluster.disruptions.get(pod) === BY_KUBERNETES;
  await expect
    .poll(
      async () => {
        const latest = pods.at(-1);
        if (isEvicted(latest) || (await cluster.isRunning(latest))) {
          await removePod(latest);
          pods.push(await submitPod(uuid));
        }
        return { hasEvicted: pods.some(isEvicted), taints: await cluster.taints(node) };
      },
      { timeout: 80_000, interval: 1000 },
    )
    .toEqual({ hasEvicted: true, taints: ['gpu-0 unhealthy=StaleEviction:NoSchedule'] });
  await cluster.expectGpu(uuid, {
    health: 'Healthy',
    faultTimes: [],
    holds: [
      { action: 'Taint', message: expect.stringContaining('restart kube-controller-manager') },
    ],
  });
  expect(await cluster.isRunning(bystander)).toBe(true);
  await removePod(pods.at(-1));

  await controlPlane.restart();
  await cluster.afterFullPass(uuid);
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=StaleEviction:NoSchedule']);
  await cluster.release(uuid);
  await cluster.expectGpu(uuid, { holds: [], findings: [] });
  await cluster.runPod(uuid);
}, 240_000);
