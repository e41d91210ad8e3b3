// What people see of attach on demand, and what its rights are confined to.
import { expect, onTestFinished, test } from 'vitest';
import { clientFor } from '../../cli/connect.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import { scratchFile } from '../support/cli.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { PATHS, TestCluster } from '../support/cluster.ts';
import { onDemandSetUp } from '../support/on-demand.ts';

const cluster = new TestCluster();
const { attempt, run } = commandsFor(cluster);
const model = FABRIC_MODEL;

async function doctor(...args) {
  const { checks } = JSON.parse((await attempt('doctor', '-o', 'json', ...args)).stdout);
  return Object.fromEntries(
    checks.map(({ check, result, message }) => [check, `${result}: ${message}`]),
  );
}

const slice = (name, spec = {}) => ({
  metadata: { name },
  spec: {
    ...{ driver: 'gpu.nvidia.com', allNodes: true },
    ...{ pool: { name, generation: 1, resourceSliceCount: 1 }, ...spec },
  },
});

async function create(kind, object) {
  await cluster.call('POST', PATHS[kind], object);
  onTestFinished(() => cluster.delete(kind, object.metadata.name));
}

/** Tries a write with the controller's own token, and gives the outcome. */
async function dryRunsAsController() {
  const kubeconfig = await cluster.lab.cluster.kubeconfigFor('gpuwarden', 'gpuwarden-controller');
  const { transport } = clientFor({ kubeconfig });
  return (method, path, body = undefined) => {
    const contentType = method === 'PATCH' ? 'application/merge-patch+json' : undefined;
    return transport.json({ method, path, body, contentType, query: { dryRun: 'All' } }).then(
      () => 'allowed',
      ({ message }) => message,
    );
  };
}

test("doctor names a missing right and CoHDI's parts, but only to those who use onDemand", async () => {
  const containers = [{ name: 'main', image: 'example.com/cohdi' }];
  for (const [name, labels] of [
    ['dds', { 'app.kubernetes.io/name': 'dynamic-device-scaler' }],
    ['dra', { app: 'composable-dra-driver' }],
  ])
    await create('pods', { metadata: { name, labels }, spec: { containers } });
  await create('slices', slice('cohdi-pool'));
  const role = '/apis/rbac.authorization.k8s.io/v1/clusterroles/gpuwarden-controller';
  const { rules } = await cluster.call('GET', role);
  onTestFinished(() => cluster.call('PATCH', role, { rules }));
  await cluster.call('PATCH', role, {
    rules: rules.filter(({ resources }) => !resources?.includes('resourceclaims/driver')),
  });

  const without = await doctor();
  expect(Object.values(without).filter((line) => line.startsWith('fail'))).toEqual([]);
  const flag = `--on-demand=[{model: ${model}}]`;
  expect(await doctor(flag)).toMatchObject({
    'binding-gate': expect.stringMatching(/^ok: .*cannot see the scheduler's/),
    'offer-rights': expect.stringMatching(/^fail: .*arbitrary-node:patch resourceclaims.*\/driver/),
    cohdi: expect.stringMatching(/^fail: .*scaler runs as default\/dds.*default\/dra.*cohdi-pool/),
  });
  const observing = await doctor(flag, `--config=${scratchFile('mode: observe')}`);
  expect(observing.cohdi).toMatch(/^warn: .*scaler runs/);
});

test('the controller may write no slice but an offer', async () => {
  const outcomeOf = await dryRunsAsController();
  const refusal = expect.stringContaining('may write only ResourceSlices named');
  const theirs = slice('theirs');
  await create('slices', theirs);
  // A new policy takes a moment to apply.
  await expect.poll(() => outcomeOf('POST', PATHS.slices, slice('other'))).toEqual(refusal);
  const name = 'gpuwarden-offer-a';
  expect(await outcomeOf('POST', PATHS.slices, slice(name))).toBe('allowed');
  for (const spec of [{ allNodes: undefined, nodeName: 'a' }, theirs.spec])
    expect(await outcomeOf('POST', PATHS.slices, slice(name, spec))).toEqual(refusal);
  const path = `${PATHS.slices}/theirs`;
  expect(await outcomeOf('PUT', path, await cluster.get('slices', 'theirs'))).toEqual(refusal);
  expect(await outcomeOf('DELETE', path)).toEqual(refusal);
});

test('pods that wait are counted and explained, and cleanup frees them', async () => {
  const setUp = await onDemandSetUp(cluster, { pool: 2, model: { maxPerNode: 2 } });
  const { controller, node, submit, offers, placeholderNode, attached } = setUp;
  const expectMetric = (name, labels) =>
    expect.poll(() => controller.metric(`gpuwarden_${name}`, labels));
  await expectMetric('fabric_free_gpus', { model }).toBe(2);
  await expectMetric('on_demand_available_gpus', { model }).toBe(2);
  await setUp.expectOffered(2);
  await create('slices', slice('cohdi-pool'));
  await expectMetric('on_demand_stopped', { cause: 'CohdiActive' }).toBe(1);
  await cluster.delete('slices', 'cohdi-pool');
  // Before the pod: the scheduler drops an Event's text if it has just refused the same pod.
  await setUp.expectOffered(2);
  expect(await doctor()).toMatchObject({
    'offer-rights': expect.stringMatching(/^ok/),
    cohdi: expect.stringMatching(/^ok/),
  });

  // The attach stays at its check.
  for (const gpu of setUp.fabric.pool.gpus) gpu.opStatus = 'not yet';
  const served = await submit();
  await setUp.expectStep('Check', 'no known health');
  const greedy = await submit({ request: { count: 3 } });
  const waits = 'on_demand_wait_start_timestamp_seconds';
  const createdAt = Date.parse((await cluster.get('pods', served)).metadata.creationTimestamp);
  await expectMetric(waits, { pod: served, model, cause: 'Attaching' }).toBe(createdAt / 1000);
  await expectMetric('on_demand_gpus', { model, state: 'attaching' }).toBe(1);
  await expectMetric('fabric_free_gpus', { model }).toBe(1);
  await expectMetric('on_demand_stopped').toBeUndefined();
  await cluster.expectEvent(greedy, /TooManyGpus/);

  expect(await run('explain', served)).toMatch(
    new RegExp(`^Pod ${served} waits .*\\(Attaching\\)[^]*Attach +${node.name} .* Check`),
  );
  const advice = /TooManyGpus.*asks for 3[^]*Ask for fewer GPUs/;
  expect(await run('explain', greedy)).toMatch(advice);
  const page = await fetch(`http://${controller.metricsAddress}/explain/pod/default/${greedy}`);
  expect(await page.text()).toMatch(advice);

  const outcomeOf = await dryRunsAsController();
  for (const status of [{ reservedFor: null }, { allocation: null, reservedFor: null }]) {
    expect(await outcomeOf('PATCH', `${PATHS.claims}/${served}/status`, { status })).toContain(
      "neither a claim's allocation nor its reservedFor",
    );
  }

  await create('slices', slice('network', { driver: 'nic.example.com' }));
  await controller.stop();
  const report = new RegExp(
    `on-demand request .* stays, with its 1 of[^]*emoved? the offer[^]*placeholders of the ResourceClaim default/${served}`,
  );
  expect(await run('cleanup', '--dry-run')).toMatch(report);
  expect([(await offers()).length, await placeholderNode(served)]).toEqual([2, node.name]);
  expect(await run('cleanup')).toMatch(report);
  expect((await offers()).map(({ metadata }) => metadata.name)).toEqual(['network']);
  await expect.poll(() => placeholderNode(served)).toBeUndefined();
  await cluster.expectEvent(served, /gpuwarden has been uninstalled/);
  expect([attached().length, (await cluster.list('requests')).length]).toEqual([1, 1]);
});
