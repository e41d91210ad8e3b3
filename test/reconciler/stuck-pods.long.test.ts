import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { prepareError as refusal } from '../../lab/cluster/prepare-error.ts';
import { startProxy } from '../support/api-proxy.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();
const LIMIT = { stuckPodLimit: '2s', schedulerSettle: '300ms' };

// Made up, after the kubelet's and NVIDIA's wording.
const NOT_REGISTERED = 'DRA driver gpu.nvidia.com is not registered';
const UNEXPLAINED = 'unable to create CDI spec file for claim';
const NO_ANSWER = `${UNEXPLAINED}: failed to get device handle from UUID: Unknown Error`;
const LOST = `${UNEXPLAINED}: failed to get device handle from UUID: GPU is lost`;

async function setUp(flags = {}, gpus = 2) {
  const controller = await cluster.startController({ ...LIMIT, ...flags });
  const node = await cluster.addNode({ gpus });
  const breakGpu = (uuid, error) => {
    node.plugin.prepare = (claim, uuids) => uuids.includes(uuid) && refusal(claim, error);
  };
  return { controller, node, uuid: node.uuids[0], breakGpu };
}

async function addPod(uuid, change = () => {}, prefix = 'pod') {
  const name = cluster.uniqueName(prefix);
  const claim = gpuClaim(name, uuid);
  change(claim.spec.devices);
  await cluster.lab.apply(claim);
  await cluster.lab.apply(gpuPod(name));
  onTestFinished(() => cluster.delete('pods', name, { gracePeriodSeconds: 0 }));
  return name;
}

async function addJob(spec = {}) {
  const name = cluster.uniqueName('job');
  const metadata = { name, namespace: 'default' };
  const template = { spec: gpuClaim(name).spec };
  await cluster.lab.apply({
    apiVersion: 'resource.k8s.io/v1',
    kind: 'ResourceClaimTemplate',
    metadata,
    spec: template,
  });
  const pod = {
    ...gpuPod(name).spec,
    restartPolicy: 'Never',
    resourceClaims: [{ name: 'gpu', resourceClaimTemplateName: name }],
  };
  await cluster.lab.apply({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata,
    spec: { ...spec, template: { spec: pod } },
  });
  onTestFinished(() => cluster.delete('jobs', name, { propagationPolicy: 'Background' }));
  return name;
}

async function expectLeftAlone(controller, node, pod, cause) {
  const labels = { pod, cause, node: node.name };
  await expect
    .poll(() => controller.metric('gpuwarden_stuck_pod_start_timestamp_seconds', labels))
    .toBeGreaterThan(0);
  await cluster.expectGpu(node.uuids[0], {
    health: 'Healthy',
    findings: [{ reason: 'PrepareBlocked' }],
  });
  await cluster.expectNoAlarm(node.uuids);
  expect((await cluster.get('pods', pod)).metadata.deletionTimestamp).toBeUndefined();
}

test("the GPU is held before its pod goes, and the Job's next pod gets another without a retry being used", async () => {
  const proxy = await startProxy(cluster.lab);
  const writes = [];
  proxy.onWritten = ({ method, url }) =>
    writes.push({ what: `${method} ${url}`, at: performance.now() });
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const { controller, node, uuid, breakGpu } = await setUp({ kubeconfig, resetting: 'none' });
  breakGpu(uuid, NO_ANSWER);
  const rules = [{ action: 'Ignore', onPodConditions: [{ type: 'GpuPrepareFailed' }] }];
  const job = await addJob({ backoffLimit: 0, podFailurePolicy: { rules } });

  await cluster.expectTaints(node, ['gpu-0 unhealthy=PrepareFailed:NoSchedule']);
  const { pods } = await cluster.expectGpu(node.uuids[1], { pods: [expect.stringContaining(job)] });
  await expect.poll(() => cluster.isRunning(pods[0].split('/')[1])).toBe(true);
  expect((await cluster.get('jobs', job)).status.failed).toBeUndefined();
  const timeOf = (pattern) => writes.find(({ what }) => pattern.test(what)).at;
  expect(timeOf(/DELETE .*pods/) - timeOf(/POST .*devicetaintrules/)).toBeGreaterThanOrEqual(300);
  expect(await controller.metric('gpuwarden_evictions_total', { action: 'StuckPod' })).toBe(1);

  await controller.start();
  await cluster.afterFullPass(uuid);
  await cluster.expectGpu(uuid, {
    health: 'Faulty',
    pods: [],
    holds: [{ reason: 'PrepareFailed' }],
  });
});

test('the GPU is then reset and its plugin restarted, and it goes back into service', async () => {
  const { node, uuid, breakGpu } = await setUp();
  breakGpu(uuid, LOST);
  const pod = await addPod(uuid, undefined, 'llm-decode-checkpoint');
  await cluster.expectGone(pod);
  await cluster.expectEvent(pod, /EvictedFromGpu: .* cannot be prepared: .*GPU is lost/);
  expect(cluster.hardwareFaults.get(pod)).toBe('PrepareFailed');
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [], faultTimes: [expect.any(String)] });
  await expect.poll(() => node.plugin.starts).toBe(2);
  expect(resetsOn(node)).toHaveLength(1);
});

test('of several GPUs in a claim, only the one that the error names is held', async () => {
  const { node, breakGpu } = await setUp({ resetting: 'none' });
  breakGpu(node.uuids[1], `error getting device handle from UUID ${node.uuids[1]}: Unknown Error`);
  const pod = await addPod(undefined, ({ requests }) => (requests[0].exactly.count = 2));
  await cluster.expectGone(pod);
  expect(await cluster.taints(node)).toEqual(['gpu-1 unhealthy=PrepareFailed:NoSchedule']);
});

test('a driver that is away takes no GPU out, and its time does not count against the GPU', async () => {
  const { controller, node, uuid } = await setUp({ stuckPodLimit: '4s' });
  node.plugin.prepare = () => NOT_REGISTERED;
  const pod = await addPod(uuid);
  await expectLeftAlone(controller, node, pod, 'Driver');

  let refusals = 0;
  node.plugin.prepare = (claim) => ++refusals <= 3 && refusal(claim, NO_ANSWER);
  await expect.poll(() => cluster.isRunning(pod)).toBe(true);
  await cluster.expectGpu(uuid, { findings: [] });
  await cluster.expectNoAlarm(node.uuids);
});

test.each([
  [
    'that the driver cannot read',
    'error getting opaque device configs: error decoding config parameters',
  ],
  ['and an error that does not blame the GPU', 'MPS control daemon is not yet ready'],
])('a claim with a configuration %s takes no GPU out', async (_, error) => {
  const { controller, node, uuid, breakGpu } = await setUp();
  breakGpu(uuid, error);
  const config = [{ opaque: { driver: 'gpu.nvidia.com', parameters: { kind: 'GpuConfg' } } }];
  const pod = await addPod(uuid, (devices) => (devices.config = config));
  await expectLeftAlone(controller, node, pod, 'Claim');
});

test.each([
  ['an unexplained error', UNEXPLAINED],
  ['a stale name', 'prepare devices failed: allocatable not found for device "gpu-0"'],
])('%s takes no GPU out, unless another check finds that GPU faulty', async (_, error) => {
  const { controller, node, uuid, breakGpu } = await setUp();
  breakGpu(uuid, error);
  const pod = await addPod(uuid);
  await expectLeftAlone(controller, node, pod, 'Driver');

  // This only taints, so the pod's claim would keep the reset waiting for ever.
  node.host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await cluster.expectGone(pod);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
  expect(resetsOn(node)).toHaveLength(1);
});

test('a Job that fails on a second GPU too takes out no more', async () => {
  const { controller, node } = await setUp({ resetting: 'none' }, 3);
  node.plugin.prepare = (claim) => refusal(claim, NO_ANSWER);
  await addJob({
    podFailurePolicy: {
      rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }],
    },
  });
  await expect
    .poll(() =>
      controller.metric('gpuwarden_stuck_pod_start_timestamp_seconds', { cause: 'Claim' }),
    )
    .toBeGreaterThan(0);
  await cluster.afterFullPass(node.uuids[2]);
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=PrepareFailed:NoSchedule']);
});

test('old Events do not count against a pod that has been prepared since', async () => {
  const { controller, node, uuid, breakGpu } = await setUp({ mode: 'observe' });
  breakGpu(uuid, NO_ANSWER);
  const pod = await addPod(uuid);
  await cluster.expectGpu(uuid, { deferred: [{ reason: 'PrepareFailed', cause: 'ObserveMode' }] });
  node.plugin.prepare = () => undefined;
  await expect.poll(() => cluster.isRunning(pod)).toBe(true);
  await controller.start({ mode: 'enforce' });
  await cluster.afterFullPass(uuid);
  expect([await cluster.taints(node), await cluster.isRunning(pod)]).toEqual([[], true]);
});

test.each([
  ['--evicting none', { evicting: 'none' }, { holds: [{ reason: 'PrepareFailed' }] }],
  ['a full budget', { budgetGpus: 0 }, { deferred: [{ cause: 'Budget' }] }],
])('with %s the pod stays', async (_, flags, expected) => {
  const { uuid, breakGpu } = await setUp({ ...flags, schedulerSettle: 0 });
  breakGpu(uuid, NO_ANSWER);
  const pod = await addPod(uuid);
  await cluster.expectGpu(uuid, expected);
  await cluster.afterFullPass(uuid);
  expect((await cluster.get('pods', pod)).metadata.deletionTimestamp).toBeUndefined();
});
