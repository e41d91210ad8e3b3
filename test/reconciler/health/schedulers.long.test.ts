import { setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { WorkQueue } from '../../../adapters/background/work-queue.ts';
import { clientFor } from '../../../cli/connect.ts';
import { gpuClaim, gpuPod } from '../../../lab/cluster/manifests.ts';
import { CONTROLLER_SETTINGS } from '../../../model/settings/definitions.ts';
import { resolveSettings } from '../../../model/settings/resolve.ts';
import { ClusterView } from '../../../reconciler/cache/cluster-view.ts';
import { NodeHealthWriter } from '../../../reconciler/node/health/node-health-writer.ts';
import { NVIDIA_PROFILE } from '../../../vendors/nvidia/profile.ts';
import { startProxy } from '../../support/api-proxy.ts';
import { gpuwarden } from '../../support/cli.ts';
import { PATHS, TestCluster } from '../../support/cluster.ts';

const cluster = new TestCluster();
const LABEL = 'gpuwarden.dev/health';
const FLAGS = { resetting: 'none', evictionNodes: 1000, budgetGpus: 100 };

const guide = readFileSync('docs/guides/schedulers.md', 'utf8');
const [AVOIDING, ON_HARDWARE, ON_DISRUPTION, JOB_SET] = [
  ...guide.matchAll(/```yaml\n([^`]+)```/g),
].map(([, text]) => parse(text));

const conditionOf = async (kind, name, wanted) =>
  (await cluster.get(kind, name)).status.conditions?.find(({ type }) => type === wanted);

/** Such as "Faulty False FatalXid". */
async function healthOf({ name }) {
  const { metadata, status } = await cluster.get('nodes', name);
  const condition = status.conditions.find(({ type }) => type === 'GpuNodeHealthy');
  return [metadata.labels[LABEL], condition?.status, condition?.reason].join(' ').trim();
}
const expectHealth = (node, expected) => expect.poll(() => healthOf(node)).toBe(expected);

const cleanup = async () =>
  (await gpuwarden(['cleanup', '--kubeconfig', cluster.lab.cluster.kubeconfig])).stdout;

async function proxiedController(flags = {}) {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  return { proxy, controller: await cluster.startController({ ...FLAGS, kubeconfig, ...flags }) };
}

describe('a Node', () => {
  test('shows its health, which keeps a job away, and is written only when that changes', async () => {
    await cluster.startController({ ...FLAGS, unknownGrace: '3s' });
    const node = await cluster.addNode({ agent: { agentLeaseDuration: '4s' } });
    const plain = await cluster.addNode({ gpus: 0, agent: false });
    const [uuid] = node.uuids;
    await expectHealth(node, 'Healthy True Healthy');
    const writes = await cluster.countWrites('nodes', node.name);
    node.host.logXid(uuid, 13);
    await cluster.expectGpu(uuid, { findings: [{ reason: 'ApplicationXid' }] });
    node.host.logXid(uuid, 95);
    await expectHealth(node, 'Faulty False FatalXid');
    node.host.logXid(uuid, 95, 'in other words');
    await cluster.afterFullPass(uuid);
    expect([writes(), await healthOf(plain)]).toEqual([1, '']);

    await cluster.label(node, { [LABEL]: null });
    await expectHealth(node, 'Faulty False FatalXid');

    const nodeSelector = { 'kubernetes.io/hostname': node.name };
    const spec = { ...AVOIDING, nodeSelector, containers: [{ name: 'a', image: 'example.com/a' }] };
    await cluster.lab.apply({ ...gpuPod('choosy'), spec });
    await expect
      .poll(() => conditionOf('pods', 'choosy', 'PodScheduled'))
      .toMatchObject({ reason: 'Unschedulable' });
    await cluster.release(uuid);
    await expectHealth(node, 'Healthy True Acknowledged');
    await expect.poll(() => cluster.isRunning('choosy')).toBe(true);

    await node.agent.stop();
    const { findings } = await cluster.expectGpu(uuid, { health: 'Unknown' });
    await expectHealth(node, 'Unknown Unknown AgentSilent');
    const { lastTransitionTime } = await conditionOf('nodes', node.name, 'GpuNodeHealthy');
    // The API server drops the fraction of a second.
    expect(Date.parse(lastTransitionTime) - Date.parse(findings[0].since)).toBeGreaterThan(2000);
  });

  test('waits while taints are written, and after an upgrade a faulty one comes first', async () => {
    const { proxy } = await proxiedController();
    proxy.intercept = ({ method, url }, response) =>
      method === 'PATCH' && url.includes('/nodes/') && Boolean(response.writeHead(403).end());
    const [healthy, faulty] = await Promise.all([1, 1].map((gpus) => cluster.addNode({ gpus })));
    faulty.host.logXid(faulty.uuids[0], 95);
    await cluster.expectTaints(faulty, ['gpu-0 unhealthy=FatalXid:NoSchedule']);

    const { client, context } = cluster.lab;
    const [{ log }, namespace] = [context, 'gpuwarden'];
    const view = new ClusterView(client, log, {
      ...{ vendors: [NVIDIA_PROFILE], namespace, agentNamespace: namespace, hasFabric: false },
    });
    const watching = new AbortController();
    setMaxListeners(0, watching.signal);
    onTestFinished(() => watching.abort());
    for (const informer of view.informers) void informer.run(watching.signal);
    await expect.poll(() => view.isFresh).toBe(true);
    let [isBusy, looks] = [true, 0];
    const writer = new NodeHealthWriter({
      ...{ client, view, log, settings: resolveSettings(CONTROLLER_SETTINGS, {}) },
      isBusy: () => ++looks > 0 && isBusy,
      queue: (reconcile) => new WorkQueue({ name: 'test', concurrency: 1, log, reconcile }),
    });
    onTestFinished(() => writer.queue.stop());
    for (const { name } of [healthy, faulty]) writer.update(name, undefined, () => undefined);
    await expect.poll(() => looks).toBeGreaterThan(20);
    expect([await healthOf(healthy), await healthOf(faulty)]).toEqual(['', '']);

    const labelled = new Set();
    view.nodes.onChange((node) => node?.metadata.labels[LABEL] && labelled.add(node.metadata.name));
    isBusy = false;
    await expect.poll(() => [...labelled]).toEqual([faulty.name, healthy.name]);
  });

  test('asks to be replaced only where that is on, and nobody else has the condition', async () => {
    const controller = await cluster.startController({ ...FLAGS, replacing: 'pool=gpu' });
    const node = await cluster.addNode({ gpus: 1 });
    const type = 'AcceleratedHardwareReady';
    const asking = () => conditionOf('nodes', node.name, type);
    node.host.logXid(node.uuids[0], 79);
    await expectHealth(node, 'Lost False FellOffBus');
    expect(await asking()).toBeUndefined();

    const asked = { status: 'False', reason: 'FellOffBus', lastTransitionTime: expect.any(String) };
    await cluster.label(node, { pool: 'gpu' });
    await expect.poll(asking).toMatchObject(asked);
    const pause = { apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'GpuPause' };
    await cluster.lab.apply({ ...pause, metadata: { name: 'stop' } });
    await expect.poll(asking).toBeUndefined();
    await cluster.kubectl(['delete', 'gpupause', 'stop']);
    await expect.poll(asking).toMatchObject(asked);
    await cluster.label(node, { pool: null });
    await expect.poll(asking).toBeUndefined();

    const theirs = { type, status: 'True', reason: 'NvidiaGPUIsReady', message: 'made up' };
    const patch = JSON.stringify({ status: { conditions: [theirs] } });
    await cluster.kubectl(['patch', 'node', node.name, '--subresource=status', '-p', patch]);
    await cluster.label(node, { pool: 'gpu' });
    await cluster.expectEvent(node.name, /ReplacementBlocked: .*FellOffBus.*AcceleratedHardware/);
    await controller.stop();
    expect(await cleanup()).toContain(`Removed the label ${LABEL} of ${node.name}`);
    expect([await healthOf(node), await asking()]).toMatchObject(['', theirs]);
  });

  test('is labelled by an observe-only account, which can do nothing else to it', async () => {
    const install = async (...flags) =>
      cluster.kubectl(['apply', '-f', '-'], {
        input: (await gpuwarden(['rbac', ...flags])).stdout,
      });
    await install('--observe-only');
    const node = await cluster.addNode({ gpus: 1 });
    const kubeconfig = await cluster.lab.cluster.kubeconfigFor('gpuwarden', 'gpuwarden-controller');
    const { transport } = clientFor({ kubeconfig });
    const outcomeOf = (body, part = '') =>
      expect.poll(() =>
        transport
          .json({
            ...{ method: 'PATCH', path: `${PATHS.nodes}/${node.name}${part}`, body },
            ...{ query: { dryRun: 'All' }, contentType: 'application/strategic-merge-patch+json' },
          })
          .then(
            () => 'allowed',
            ({ message }) => message,
          ),
      );
    const cordon = { spec: { unschedulable: true } };
    try {
      await outcomeOf(cordon).toContain('may not cordon');
      await outcomeOf({ spec: { taints: [{ key: 'a', effect: 'NoExecute' }] } }).toContain('taint');
      for (const labels of [{ other: 'a' }, { 'kubernetes.io/hostname': null }])
        await outcomeOf({ metadata: { labels } }, '/status').toContain('only the labels');
      const drain = { 'gpuwarden.dev/maintenance': 'a' };
      await outcomeOf({ metadata: { annotations: drain } }).toContain('only annotations');
      await outcomeOf({ metadata: { finalizers: ['example.com/a'] } }).toContain('finalizers');
      for (const status of [
        { conditions: [{ type: 'StorageReady', status: 'False', message: 'gpuwarden: a' }] },
        { conditions: [{ type: 'Ready', $patch: 'delete' }] },
        { allocatable: { cpu: '0' } },
      ])
        await outcomeOf({ status }, '/status').toContain('only the condition GpuNodeHealthy');
      const labels = { 'gpuwarden.dev/lemon': 'true' };
      const annotations = { 'gpuwarden.dev/lemons': '[]' };
      await outcomeOf({ metadata: { labels, annotations } }).toBe('allowed');

      await cluster.startController({ mode: 'observe' });
      await expectHealth(node, 'Healthy True Healthy');
      node.host.logXid(node.uuids[0], 95);
      await expectHealth(node, 'Faulty False FatalXid');
    } finally {
      await install();
    }
    await outcomeOf(cordon).toBe('allowed');
  });
});

describe('a pod', () => {
  const faultOn = (pod) => conditionOf('pods', pod, 'GpuHardwareFault');

  test('gets its condition between NoSchedule and NoExecute, and goes even if writes fail', async () => {
    const { proxy, controller } = await proxiedController({ evictionBackstop: '1h' });
    let isFailing = true;
    const writes = [];
    proxy.intercept = ({ method, url }, response) => {
      if (method !== 'PATCH' || !isFailing) return false;
      if (/nodes\/.*\/status/.test(url)) return Boolean(response.writeHead(403).end('refused'));
      // This one is never answered.
      return /pods\/.*\/status/.test(url);
    };
    const node = await cluster.addNode();
    proxy.onWritten = ({ url }, body) => {
      if (
        /devicetaintrules|\/pods\//.test(url) &&
        node.uuids.some((uuid) => body.toLowerCase().includes(uuid.toLowerCase()))
      )
        writes.push(/NoSchedule|NoExecute|GpuHardwareFault/.exec(body)?.[0]);
    };
    const [untold, told] = [
      await cluster.runPod(node.uuids[0]),
      await cluster.runPod(node.uuids[1]),
    ];
    node.host.logXid(node.uuids[0], 95);
    await cluster.expectGone(untold);
    await cluster.expectEvent(untold, /ConditionNotSet: .*GpuHardwareFault.*did not answer/);
    await expect.poll(() => writes).toEqual(['NoSchedule', 'NoExecute', 'NoSchedule']);
    expect(await healthOf(node)).toBe('');
    expect(controller.process.output().match(/cannot write the Nodes' health/g)).toHaveLength(1);

    isFailing = false;
    writes.length = 0;
    node.host.logXid(node.uuids[1], 95);
    await cluster.expectGone(told);
    expect(writes.slice(0, 3)).toEqual(['NoSchedule', 'GpuHardwareFault', 'NoExecute']);
    expect([cluster.disruptions.get(told), cluster.hardwareFaults.get(told)]).toEqual([
      'DeletionByDeviceTaintManager',
      'FatalXid',
    ]);
    await cluster.afterFullPass(node.uuids[0]);
    await expectHealth(node, 'Faulty False FatalXid');
  });

  test('is drained even if each dry run of its eviction is refused', async () => {
    const { proxy } = await proxiedController();
    proxy.intercept = ({ url }, response) =>
      url.includes('eviction?dryRun') && Boolean(response.writeHead(429).end('not a real one'));
    const node = await cluster.addNode({ gpus: 1 });
    const pod = await cluster.runPod(node.uuids[0]);
    await cluster.patch('pods', pod, { metadata: { finalizers: ['example.com/linger'] } });
    node.host.setReading(node.uuids[0], 'remapped_rows.failure', 'Yes');
    await expect.poll(() => faultOn(pod)).toMatchObject({ reason: 'RemapFailure' });
    await expect.poll(() => cluster.disruptions.get(pod)).toBe('EvictionByEvictionAPI');
    await cluster.patch('pods', pod, { metadata: { finalizers: null } });
  });

  test('that stays, or that goes for its own fault, is not told that it was the hardware', async () => {
    const { proxy, controller } = await proxiedController({
      evictionBackstop: '500ms',
      policy: '{reasons: {ApplicationXid: ForceEvict}}',
    });
    const node = await cluster.addNode({ gpus: 4 });
    const tolerations = [{ operator: 'Exists', effect: 'NoExecute' }];
    const tolerant = await cluster.runPod(node.uuids[0], { tolerations });
    const [budgeted, guarded, crasher] = await Promise.all(
      node.uuids.slice(1).map((uuid) => cluster.runPod(uuid)),
    );
    await cluster.lab.apply({
      ...{ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' },
      metadata: { name: budgeted, namespace: 'default' },
      spec: { minAvailable: 1, selector: { matchLabels: { app: budgeted } } },
    });
    proxy.intercept = ({ method, url }, response) =>
      method === 'DELETE' && url.endsWith(guarded) && Boolean(response.writeHead(403).end('no'));
    const writesOfBudgeted = await cluster.countWrites('pods', budgeted);
    // Kubernetes 1.34 itself ignores the toleration wherever it sees the device.
    await node.plugin.stop();
    node.host.logXid(node.uuids[0], 95);
    node.host.setReading(node.uuids[1], 'remapped_rows.failure', 'Yes');
    node.host.logXid(node.uuids[2], 95);
    node.host.logXid(node.uuids[3], 13);
    await cluster.expectGone(crasher);
    expect(cluster.hardwareFaults.get(crasher)).toBe('none');
    for (const [index, text] of ['tolerates', 'disruption budget', 'cannot be removed'].entries()) {
      const evictionBlocker = { message: expect.stringContaining(text) };
      await cluster.expectGpu(node.uuids[index], { evictionBlocker });
    }
    for (const pod of [tolerant, guarded]) await expect.poll(() => faultOn(pod)).toBeUndefined();
    expect(writesOfBudgeted()).toBe(0);

    // As if a controller had died between the condition and the removal, and the hold had ended.
    await controller.stop();
    const stale = { type: 'GpuHardwareFault', status: 'True', reason: 'FatalXid' };
    const patch = JSON.stringify({ status: { conditions: [stale] } });
    const tell = () =>
      cluster.kubectl(['patch', 'pod', guarded, '--subresource=status', '-p', patch]);
    await tell();
    expect(await cleanup()).toContain(
      `Removed gpuwarden's conditions of the pod default/${guarded}`,
    );
    expect(await faultOn(guarded)).toBeUndefined();
    await tell();
    for (const uuid of node.uuids) await cluster.release(uuid);
    await controller.start();
    await expect.poll(() => faultOn(guarded)).toBeUndefined();
    expect(await conditionOf('pods', guarded, 'DisruptionTarget')).toBeUndefined();
    expect(await cluster.isRunning(guarded)).toBe(true);
  });
});

test("with the guide's policies a fault uses up no retry of a Job, and a crash does", async () => {
  await cluster.startController(FLAGS);
  const node = await cluster.addNode({ gpus: 8 });
  const metadata = { name: 'any-gpu', namespace: 'default' };
  await cluster.lab.apply({
    ...{ apiVersion: 'resource.k8s.io/v1', kind: 'ResourceClaimTemplate', metadata },
    spec: { spec: gpuClaim('').spec },
  });
  const addJob = async (name, spec, image = 'example.com/train') => {
    const pod = {
      restartPolicy: 'Never',
      containers: [{ name: 'train', image, resources: { claims: [{ name: 'gpu' }] } }],
      resourceClaims: [{ name: 'gpu', resourceClaimTemplateName: metadata.name }],
    };
    await cluster.lab.apply({
      ...{ apiVersion: 'batch/v1', kind: 'Job', metadata: { name, namespace: 'default' } },
      spec: { backoffLimit: 0, ...spec, template: { spec: pod } },
    });
    onTestFinished(() => cluster.delete('jobs', name, { propagationPolicy: 'Background' }));
  };
  const expectFailure = (job, expected) =>
    expect.poll(() => conditionOf('jobs', job, 'Failed')).toMatchObject(expected);
  /** The GPU on which the Job has a running pod, other than that one. */
  const gpuOf = async (job, other = undefined) => {
    const find = async () => {
      const running = (await cluster.runningOn(node, `${job}-`)).map(
        ({ name }) => `default/${name}`,
      );
      const gpus = await Promise.all(node.uuids.map((uuid) => cluster.gpu(uuid)));
      return gpus.find(({ uuid, pods }) => uuid !== other && running.includes(pods[0]))?.uuid;
    };
    await expect.poll(find).toBeDefined();
    return find();
  };

  cluster.lab.kubelet.runtime.images.set('crash', () => ({ exitCode: 1, output: '' }));
  await addJob('crash-a', ON_HARDWARE, 'crash');
  await addJob('crash-b', ON_DISRUPTION, 'crash');
  const force = (uuid) => node.host.logXid(uuid, 95);
  const drain = (uuid) => node.host.setReading(uuid, 'remapped_rows.failure', 'Yes');
  const maintain = (uuid) =>
    cluster.patch('gpus', uuid.toLowerCase(), { spec: { maintenance: { reason: 'cable' } } });
  const jobs = [
    { name: 'forced', spec: ON_HARDWARE, remove: force },
    { name: 'drained', spec: ON_HARDWARE, remove: drain },
    { name: 'disrupted', spec: ON_DISRUPTION, remove: force },
    { name: 'maintained', spec: ON_HARDWARE, remove: maintain },
    { name: 'of-set', spec: JOB_SET.replicatedJobs[0].template.spec, remove: force },
  ];
  for (const { name, spec } of jobs) await addJob(name, spec);
  for (const job of ['crash-a', 'crash-b'])
    await expectFailure(job, { reason: 'BackoffLimitExceeded' });
  const first = new Map();
  for (const { name } of jobs) first.set(name, await gpuOf(name));
  for (const { name, remove } of jobs) await remove(first.get(name));

  for (const job of ['forced', 'drained', 'disrupted']) {
    await gpuOf(job, first.get(job));
    const { failed, conditions } = (await cluster.get('jobs', job)).status;
    expect({ job, failed, conditions }).toEqual({ job });
  }
  await expectFailure('maintained', { reason: 'BackoffLimitExceeded' });
  const [rule] = JOB_SET.failurePolicy.rules;
  await expectFailure('of-set', {
    reason: rule.onJobFailureReasons[0],
    message: expect.stringMatching(rule.onJobFailureMessagePatterns[0]),
  });
});
