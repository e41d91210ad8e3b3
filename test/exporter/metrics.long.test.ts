import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import { addCheck, FAIL } from '../support/active-checks.ts';
import { startProxy } from '../support/api-proxy.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus, FABRICS } from '../support/fabric.ts';
import { lacks } from '../support/system-programs.ts';

const cluster = new TestCluster();

const expectMetric = (process, name, labels = {}) =>
  expect.poll(() => process.metric(`gpuwarden_${name}`, labels));
const labelsOf = async (process, name) =>
  (await process.series(`gpuwarden_${name}`)).map(({ labels }) => labels);

async function silence(spec) {
  const name = cluster.uniqueName('silence');
  const until = new Date(Date.now() + 3_600_000).toISOString();
  await cluster.lab.apply({
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'GpuSilence',
    metadata: { name },
    spec: { ...spec, until },
  });
  onTestFinished(() => cluster.delete('silences', name));
}

test('readings carry the pod that has the GPU, and a shared one is not counted twice', async () => {
  await cluster.startController();
  const { agent, uuids } = await cluster.addNode({ gpus: 1 });
  const [uuid] = uuids;
  const pod = await cluster.runPod(uuid);
  await expect
    .poll(() => labelsOf(agent, 'gpu_power_watts'))
    .toEqual([{ uuid, namespace: 'default', pod }]);
  await cluster.startPod(gpuPod('second', pod));
  await expect.poll(() => labelsOf(agent, 'gpu_pod_info')).toHaveLength(2);
  expect(await labelsOf(agent, 'gpu_power_watts')).toEqual([{ uuid }]);
  for (const name of [pod, 'second']) await cluster.delete('pods', name);
  await expect.poll(() => labelsOf(agent, 'gpu_pod_info')).toEqual([]);
});

test('an outage is timed and counted from its stored start, by the leader alone', async () => {
  const flags = { leaderElect: true, leaderLeaseDuration: '3s', schedulerSettle: '100ms' };
  const first = await cluster.startController(flags);
  const node = await cluster.addNode();
  const second = await cluster.startController(flags);
  const [uuid] = node.uuids;
  const pod = await cluster.runPod(uuid);
  const reason = 'RemapPending';
  await expectMetric(first, 'holds_total', { reason }).toBe(0);
  node.host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await expectMetric(first, 'fault_to_taint_seconds_count').toBe(1);
  await expectMetric(first, 'gpu_lost_seconds_total', { reason }).toBeGreaterThan(2);
  for (const name of ['holds_total', 'findings'])
    await expectMetric(first, name, { reason }).toBe(1);
  await expectMetric(first, 'held_gpus').toBe(1);
  expect(await labelsOf(first, 'fault_start_timestamp_seconds')).toEqual([
    { uuid, node: node.name, health: 'Faulty', reason },
  ]);
  expect((await (await fetch(`http://${second.metricsAddress}/metrics`)).text()).trim()).toBe('');

  await first.stop('SIGTERM');
  await expectMetric(second, 'held_gpus').toBe(1);
  const { outage } = await cluster.gpu(uuid);
  const heldSeconds = (Date.now() - Date.parse(outage.since)) / 1000;
  await cluster.delete('pods', pod);
  await expectMetric(second, 'unavailability_duration_seconds_count', { reason }).toBe(1);
  for (const name of ['unavailability', 'draining'])
    await expectMetric(second, `${name}_duration_seconds_sum`).toBeGreaterThan(heldSeconds);
  await expectMetric(second, 'draining_duration_seconds_bucket', { le: '1' }).toBe(0);
  await expectMetric(second, 'draining_duration_seconds_bucket', { le: '+Inf' }).toBe(1);
  await expectMetric(second, 'holds_total', { reason }).toBe(0);
});

test('a silence marks just what it covers, and a release ends the fault for alerts', async () => {
  const controller = await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode();
  const [uuid, other] = node.uuids;
  for (const faulty of node.uuids) node.host.logXid(faulty, 48);
  node.host.setReading(other, 'remapped_rows.pending', 'Yes');
  await expect.poll(async () => (await cluster.gpu(other)).holds).toHaveLength(2);
  await silence({ reason: 'FatalXid' });
  const marked = async () =>
    (await labelsOf(controller, 'silenced'))
      .map((labels) => `${labels.uuid} ${labels.reason}`)
      .sort();
  await expect.poll(marked).toEqual([`${uuid} FatalXid`, `${uuid} `, `${other} FatalXid`].sort());

  await cluster.release(uuid);
  await expect
    .poll(() => labelsOf(controller, 'fault_start_timestamp_seconds'))
    .toMatchObject([{ uuid: other }]);
  node.host.tree.behaviour = { failure: { exitCode: 9, output: 'made-up failure' } };
  await silence({ node: node.name });
  await expectMetric(controller, 'silenced', { node: node.name, uuid: '', reason: '' }).toBe(1);
});

test('a blind agent is one series for its node', async () => {
  const controller = await cluster.startController();
  const node = await cluster.addNode();
  node.host.tree.behaviour = { failure: { exitCode: 9, output: 'made-up failure' } };
  await expect
    .poll(() => labelsOf(controller, 'agent_blind'))
    .toEqual([{ node: node.name, reason: 'ProbeFailed' }]);
  expect(await labelsOf(node.agent, 'gpu_power_watts')).toEqual([]);
});

test('a hold is unenforced while its rule is refused, and when a later claim gets the GPU anyway', async () => {
  const proxy = await startProxy(cluster.lab);
  const controller = await cluster.startController({
    resetting: 'none',
    kubeconfig: await proxy.kubeconfigFor('controller'),
  });
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  const causes = async () =>
    (await labelsOf(controller, 'hold_unenforced')).map(({ cause }) => cause);
  proxy.intercept = ({ method, url }, response) =>
    method === 'POST' &&
    url.includes('devicetaintrules') &&
    Boolean(response.writeHead(403).end('{}'));
  node.host.logXid(uuid, 48);
  await expect.poll(causes).toEqual(['NotWritten']);
  expect(await controller.metric('gpuwarden_fault_to_taint_seconds_count')).toBe(0);
  proxy.intercept = () => false;
  await expect.poll(causes).toEqual([]);

  await cluster.lab.apply(gpuClaim('intruder'));
  onTestFinished(() => cluster.delete('claims', 'intruder'));
  await cluster.allocate('intruder', node);
  await cluster.afterFullPass(uuid);
  expect(await causes()).toEqual([]);
  const since = new Date(Date.now() - 120_000).toISOString();
  await cluster.patch('gpus', `${uuid.toLowerCase()}/status`, { status: { outage: { since } } });
  await expect.poll(causes).toEqual(['Ignored']);
});

test.each(FABRICS)(
  '%s has its pool, latency, errors and logins counted, and each step timed',
  async (kind) => {
    const { controller, fabric } = await attachedGpus(cluster, 1, { kind });
    await expectMetric(controller, 'fabric_free_gpus', { model: FABRIC_MODEL }).toBe(2);
    await expectMetric(controller, 'fabric_request_duration_seconds_count', {
      kind: 'change',
    }).toBe(1);
    await expectMetric(controller, 'fabric_token_renewals_total').toBe(
      ['NEC', 'Sunfish'].includes(kind) ? 0 : 1,
    );
    await expectMetric(controller, 'operation_duration_seconds_count', {
      operation: 'attach',
    }).toBe(1);
    await expectMetric(controller, 'operation_step_duration_seconds_count', {
      step: 'Publish',
    }).toBe(1);
    await fabric.stop();
    await expectMetric(controller, 'fabric_request_errors_total', {
      kind: 'read',
      cause: 'NoReply',
    }).toBeGreaterThan(0);
    await expectMetric(controller, 'fabric_free_gpus').toBeUndefined();
  },
);

test.skipIf(lacks(['promtool']))(
  'promtool finds nothing to object to, on any port of a fleet in trouble',
  async () => {
    const { controller, node, attached, ask, expectStep } = await attachedGpus(cluster, 1, {
      builtIn: 2,
    });
    const check = await addCheck(cluster, { schedule: '0 3 * * *' }, () => FAIL);
    await check.expectStatus({ failed: 3 });
    await cluster.runPod(attached()[0]);
    node.host.logXid(node.uuids[0], 79);
    await silence({ node: node.name, reason: 'FatalXid' });
    await ask(0);
    await expectStep('WaitForClaims');
    for (const address of [controller, node.agent].flatMap(({ metricsAddress, probeAddress }) => [
      metricsAddress,
      probeAddress,
    ])) {
      const input = await (await fetch(`http://${address}/metrics`)).text();
      expect(input).toContain('gpuwarden_');
      expect(
        await execa('promtool', ['check', 'metrics'], { input, all: true, reject: false }),
      ).toMatchObject({ exitCode: 0, all: '' });
    }
  },
);
