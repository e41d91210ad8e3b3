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
  const first = await cluster.runPod(uuid);
  const rule = await addForeignRule(node, 'gpu-0');
  await cluster.expectGone(first);
  // The first restart ends the controller manager's watch. After the second it cannot resume, and lists.
  const { cluster: controlPlane } = cluster.lab;
  const restartApiServer = async () => {
    await controlPlane.stopApiServer();
    await controlPlane.startApiServer();
  };
  await controlPlane.withControllerManagerFrozen(async () => {
    await restartApiServer();
    await cluster.delete('rules', rule);
    await restartApiServer();
  });
  const bystander = await cluster.runPod(neighbour);

  let latest;
  await expect
    .poll(
      async () => {
        if (!latest || !(await cluster.get('pods', latest))) latest = await submitPod(uuid);
        return cluster.taints(node);
      },
      { timeout: 80_000, interval: 1000 },
    )
    .toEqual(['gpu-0 unhealthy=StaleEviction:NoSchedule']);
  await cluster.expectGpu(uuid, {
    health: 'Healthy',
    faultTimes: [],
    holds: [
      { action: 'Taint', message: expect.stringContaining('restart kube-controller-manager') },
    ],
  });
  expect(await cluster.isRunning(bystander)).toBe(true);
  await cluster.delete('pods', latest, { gracePeriodSeconds: 0 });
  await cluster.delete('claims', latest);

  await controlPlane.restart();
  await cluster.afterFullPass(uuid);
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=StaleEviction:NoSchedule']);
  await cluster.release(uuid);
  await cluster.expectGpu(uuid, { holds: [], findings: [] });
  await cluster.runPod(uuid);
}, 240_000);
