import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { addCheck, FAIL, PASS } from '../support/active-checks.ts';
import { scratchFolder } from '../support/cli.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { TestCluster } from '../support/cluster.ts';
import {
  DCGM_PASS,
  fryer,
  ibBandwidth,
  ibLatency,
  nccl,
  nvbandwidth,
} from '../support/tool-output.ts';

const cluster = new TestCluster({ controller: { resetting: 'none' } });
const metric = (name, labels) =>
  cluster.controller.metric(`gpuwarden_active_check_${name}`, labels);

test('a new check runs once on each idle GPU, as a Job of the lowest priority with a claim for that GPU', async () => {
  const node = await cluster.addNode({ gpus: 3 });
  const [first, second, busy] = node.uuids;
  const workload = await cluster.runPod(busy);
  const check = await addCheck(cluster, {
    maxConcurrentRuns: 1,
    command: ['burn', '$(GPU_UUID)'],
    env: [{ name: 'LEVEL', value: '2' }],
    resources: { limits: { cpu: 2, memory: '1Gi' } },
  });
  await check.expectRuns(1);
  await check.expectStatus({
    running: 1,
    waiting: 2,
    waitingFor: { InUse: 1, MaxConcurrentRuns: 1 },
  });
  const [{ spec }] = await check.own('checkPods');
  expect(spec).toMatchObject({
    priority: -(2 ** 31),
    preemptionPolicy: 'Never',
    automountServiceAccountToken: false,
    containers: [{ command: ['burn', '$(GPU_UUID)'], resources: { limits: { cpu: '2' } } }],
  });
  expect(spec.containers[0].env).toContainEqual({ name: 'GPU_UUID', value: check.tested()[0] });
  expect(spec.containers[0].env).toContainEqual({ name: 'LEVEL', value: '2' });

  check.runs[0].end(PASS);
  await check.expectRuns(2);
  check.runs[1].end(PASS);
  await check.expectStatus({ passed: 2, running: 0, waitingFor: { InUse: 1 } });
  expect(check.tested().sort()).toEqual([first, second].sort());
  expect(await cluster.isRunning(workload)).toBe(true);
  await cluster.expectGpu(first, { checks: [{ name: check.name, result: 'pass' }] });
  expect(await metric('gpus', { check: check.name, result: 'pass' })).toBe(2);
  expect(await metric('runs_total', { check: check.name, result: 'pass' })).toBe(2);
  const { stdout } = await cluster.kubectl(['get', 'activecheck', check.name]);
  expect(stdout).toMatch(
    /STATE +PASSED +FAILED +ERRORS +RUNNING +WAITING +LAST RUN.*\n.* Active +2 +0 +0 +0 +1 /,
  );

  await cluster.delete('pods', workload);
  await check.expectRuns(3);
  await cluster.delete('checks', check.name);
  for (const kind of ['checkJobs', 'checkPods', 'checkClaims'])
    await expect.poll(() => check.own(kind)).toEqual([]);
  await expect.poll(async () => (await cluster.gpu(first)).checks).toBeUndefined();
  await cluster.expectNoAlarm(node.uuids);
});

test('a failure only comments by default, and keeps its output within the history limits', async () => {
  const node = await cluster.addNode();
  const [bad, good] = node.uuids;
  const limits = { failedRunsHistoryLimit: 2, successfulRunsHistoryLimit: 1 };
  const check = await addCheck(cluster, { schedule: '*/2 * * * * *', ...limits }, ({ uuids }) =>
    uuids[0] === bad
      ? { exitCode: 1, output: `${'x'.repeat(9000)}\n\u001b[2Jsums are wrong\n` }
      : PASS,
  );
  await expect
    .poll(() => metric('runs_total', { check: check.name, result: 'fail' }))
    .toBeGreaterThan(2);
  await check.change({ suspend: true });
  await check.expectStatus({
    conditions: [{ reason: 'Suspended' }],
    running: 0,
    passed: 1,
    failed: 1,
  });

  const { failedRuns } = await check.status();
  const failure = { uuids: [bad], message: 'exit code 1: [2Jsums are wrong' };
  expect(failedRuns).toMatchObject([failure, failure]);
  expect(failedRuns[0].output).toMatch(/^x{4000,4096}\n.*sums are wrong\n$/);
  const results = async () =>
    (await check.own('checkJobs'))
      .map(({ metadata }) => metadata.labels['gpuwarden.dev/result'])
      .sort();
  await expect.poll(results).toEqual(['fail', 'fail', 'pass']);
  const logs = await cluster.kubectl(['logs', '-n', 'gpuwarden', `job/${failedRuns[0].job}`]);
  expect(logs.stdout).toContain('sums are wrong');
  await cluster.expectEvent(bad, /CheckFailed: .*sums are wrong/);
  expect(await metric('result_timestamp_seconds', { uuid: bad, result: 'fail' })).toBeGreaterThan(
    0,
  );
  expect(await metric('result_timestamp_seconds', { uuid: good })).toBeUndefined();
  await cluster.expectNoAlarm(node.uuids);
});

test('a suspended check lets its times pass, and still runs when asked to', async () => {
  await cluster.addNode({ gpus: 1 });
  const spec = { suspend: true, runAfterCreation: false, schedule: '* * * * * *' };
  const check = await addCheck(cluster, spec, () => PASS);
  await check.expectStatus({ nextRunAt: expect.any(String) });
  const { nextRunAt } = await check.status();
  await expect
    .poll(async () => Date.parse((await check.status()).nextRunAt))
    .toBeGreaterThan(Date.parse(nextRunAt) + 1000);
  expect([check.runs, (await check.status()).round]).toEqual([[], undefined]);

  expect((await commandsFor(cluster).attempt('run', check.name)).exitCode).toBe(0);
  await check.expectStatus({ passed: 1, round: { trigger: 'RunNow' } });
  expect(await commandsFor(cluster).attempt('run', 'typo')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining(`the cluster has: ${check.name}`),
  });
  expect(check.runs).toHaveLength(1);
});

test("a schedule has its time zone and cron's days, and a bad one is refused with the cause", async () => {
  const check = await addCheck(cluster, { schedule: '30 3 * * *', timeZone: 'Asia/Tokyo' });
  await check.expectStatus({ nextRunAt: expect.stringContaining('T18:30:00') });
  await check.change({ schedule: '0 0 29 2 1', timeZone: 'UTC' });
  await check.expectStatus({ nextRunAt: expect.stringMatching(/-02-\d\dT00:00:00/) });
  expect(Date.parse((await check.status()).nextRunAt) - Date.now()).toBeLessThan(366 * 86_400_000);
  await check.change({ schedule: '61 * * * *' });
  await check.expectStatus({
    conditions: [
      { status: 'False', reason: 'BadSchedule', message: expect.stringContaining('61') },
    ],
  });
  expect(await metric('ready', { check: check.name })).toBe(0);
});

test('dependsOn is judged for each GPU, and a cycle is refused', async () => {
  const node = await cluster.addNode();
  const [bad, good] = node.uuids;
  const late = await addCheck(cluster, { name: 'a-late', dependsOn: ['b-early'] }, () => PASS);
  await late.expectStatus({ conditions: [{ reason: 'DependencyMissing' }] });
  const early = await addCheck(cluster, { name: 'b-early', dependsOn: ['a-late'] }, ({ uuids }) =>
    uuids[0] === bad ? FAIL : PASS,
  );
  const refused = { status: 'False', reason: 'DependencyCycle' };
  await late.expectStatus({
    conditions: [{ ...refused, message: expect.stringContaining('a-late → b-early → a-late') }],
  });
  await early.expectStatus({ conditions: [refused] });
  expect(await cluster.list('checkJobs')).toEqual([]);

  await early.change({ dependsOn: null });
  await early.expectStatus({ passed: 1, failed: 1 });
  await late.expectStatus({ passed: 1, running: 0, waitingFor: { Dependency: 1 } });
  expect(late.tested()).toEqual([good]);
});

test('selectors choose the GPUs, and those that are held, closed off or partitioned are skipped', async () => {
  const cards = [
    newGpuCard(),
    newGpuCard(),
    newGpuCard({ model: 'NVIDIA L4' }),
    newGpuCard({ migDevices: 2 }),
  ];
  const chosen = await cluster.addNode({ cards, labels: { pool: 'a' } });
  const closed = await cluster.addNode({ gpus: 1, labels: { pool: 'a' } });
  await cluster.addNode({ gpus: 1, labels: { pool: 'b' } });
  await cluster.kubectl(['taint', 'node', chosen.name, 'nvidia.com/gpu=present:NoSchedule']);
  await cluster.kubectl(['taint', 'node', closed.name, 'team=ml:NoSchedule']);
  chosen.host.logXid(chosen.uuids[1], 48);
  await cluster.expectGpu(chosen.uuids[1], { reason: 'FatalXid' });

  const check = await addCheck(
    cluster,
    { nodeSelector: { pool: 'a' }, models: ['h100'] },
    () => PASS,
  );
  await check.expectStatus({
    passed: 1,
    running: 0,
    unsupported: 1,
    waitingFor: { Held: 1, NodeClosed: 1 },
  });
  expect(check.tested()).toEqual([chosen.uuids[0]]);
  await check.change({ toleratedTaints: ['team'] });
  await check.expectStatus({ passed: 2 });
});

test.each([
  [
    'exits with another code',
    {},
    () => ({ exitCode: 127, output: 'burn: not found' }),
    'exit code 127: burn: not found',
  ],
  [
    'gives no verdict',
    { tool: 'dcgmi-diag' },
    () => ({ exitCode: 1, output: 'no host engine' }),
    'gave no verdict',
  ],
  ['never ends', { timeout: '1s' }, undefined, 'did not end within 1s'],
  [
    'cannot be pulled',
    { startTimeout: '3s', image: 'example.com/unpullable' },
    undefined,
    'ImagePullBackOff',
  ],
  [
    'cannot be scheduled',
    { startTimeout: '3s', resources: { requests: { cpu: 999 } } },
    undefined,
    'Insufficient cpu',
  ],
])(
  'a tool that %s is an error, holds nothing and frees the GPU',
  async (_, spec, behave, cause) => {
    cluster.lab.kubelet.runtime.images.set('example.com/unpullable', 'unpullable');
    const node = await cluster.addNode({ gpus: 1 });
    const check = await addCheck(cluster, { reaction: 'Hold', ...spec }, behave);
    const error = { result: 'error', message: expect.stringContaining(cause) };
    await check.expectStatus({ passed: 0, failed: 0, errors: 1, running: 0, failedRuns: [error] });
    await cluster.expectGpu(node.uuids[0], { health: 'Healthy', checks: [error] });
    await cluster.expectNoAlarm(node.uuids);
    await cluster.runPod(node.uuids[0]);
  },
);

test('a Job that the API server refuses is named in the status, and so is a bad spec at once', async () => {
  await cluster.addNode({ gpus: 1 });
  const check = await addCheck(cluster, { resources: { limits: { memory: 'lots' } } }, () => PASS);
  await check.expectStatus({ conditions: [{ status: 'False', reason: 'JobRefused' }] });
  await check.change({ resources: null });
  await check.expectStatus({ conditions: [{ reason: 'Active' }], passed: 1 });
  for (const [spec, cause] of [
    [{ image: null }, 'give an image'],
    [{ tool: 'nccl-all-reduce', runAfterRepair: true }, 'only for checks of one GPU'],
    [{ minimum: 3 }, 'minimum is only for'],
    [{ timeout: '30' }, 'spec.timeout'],
  ]) {
    await expect(check.change(spec)).rejects.toThrow(cause);
  }
});

test('a run gives way to a workload that has to wait, and is made up for later', async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const check = await addCheck(cluster);
  await check.expectRuns(1);
  const workload = cluster.uniqueName('pod');
  await cluster.lab.apply(gpuClaim(workload));
  onTestFinished(() => cluster.delete('claims', workload));
  await cluster.startPod(gpuPod(workload));
  await cluster.expectEvent(check.name, /GaveWay: .* claim default\/pod-\d+ is waiting/);
  await check.expectStatus({ errors: 0, failed: 0, running: 0, waitingFor: { InUse: 1 } });

  await cluster.delete('pods', workload);
  await check.expectRuns(2);
  check.runs[1].end(PASS);
  await cluster.expectGpu(node.uuids[0], { checks: [{ result: 'pass' }] });
});

test('a run stops for a pause, a driver upgrade, a drain or the loss of its pod, without a result', async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const [uuid] = node.uuids;
  const check = await addCheck(cluster);
  const pause = {
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'GpuPause',
    metadata: { name: 'fleet' },
  };
  const upgrade = (state) => cluster.label(node, { 'nvidia.com/gpu-driver-upgrade-state': state });
  const drain = (maintenance) =>
    cluster.patch('gpus', uuid.toLowerCase(), { spec: { maintenance } });
  const interruptions = [
    ['Paused', () => cluster.lab.apply(pause), () => cluster.delete('pauses', 'fleet')],
    ['DriverUpgrade', () => upgrade('pod-deletion-required'), () => upgrade('upgrade-done')],
    ['Held', () => drain({ reason: 'riser' }), () => drain(null)],
  ];
  for (const [count, [cause, begin, end]] of interruptions.entries()) {
    await check.expectRuns(count + 1);
    await begin();
    await check.expectStatus({ running: 0, waitingFor: { [cause]: 1 } });
    await expect.poll(() => check.own('checkPods')).toEqual([]);
    await end();
  }
  await check.expectRuns(4);
  await cluster.delete('checkPods', (await check.own('checkPods'))[0].metadata.name);
  await check.expectRuns(5);
  expect(await check.status()).toMatchObject({ passed: 0, failed: 0, errors: 0 });
});

test('a run that ends while no controller is up gets its result, once', async () => {
  await cluster.addNode({ gpus: 1 });
  const check = await addCheck(cluster);
  await check.expectRuns(1);
  await cluster.controller.stop();
  check.runs[0].end(FAIL);
  await expect.poll(async () => (await check.own('checkPods'))[0].status.phase).toBe('Failed');
  await cluster.controller.start();
  await check.expectStatus({
    failed: 1,
    waiting: 0,
    running: 0,
    failedRuns: [{ output: FAIL.output }],
  });
  expect(check.runs).toHaveLength(1);
});

test('the ready definitions apply as shipped, and their commands give a verdict', async () => {
  const node = await cluster.addNode();
  const folder = scratchFolder();
  const tools = {
    'nv-hostengine': 'Started host engine',
    dcgmi: DCGM_PASS,
    'gpu-fryer': fryer(730000),
    vectorAdd: 'Test PASSED',
    nvbandwidth: nvbandwidth(55, 54),
    all_reduce_perf: nccl(450),
    ib_write_bw: ibBandwidth(390),
    ib_write_lat: ibLatency(1.1),
  };
  mkdirSync(join(folder, 'bin'));
  for (const [tool, output] of Object.entries(tools)) {
    writeFileSync(join(folder, tool), `${output}\n`);
    const script = `#!/bin/sh\necho "${tool} $*" >> ${folder}/calls\ncat ${folder}/${tool}\n`;
    writeFileSync(join(folder, 'bin', tool), script, { mode: 0o755 });
  }
  const sizes = {};
  const imageWith =
    (entrypoint) =>
    async ({ container, uuids }) => {
      const env = Object.fromEntries(container.env.map(({ name, value }) => [name, value]));
      const words = [...(container.command ?? [entrypoint]), ...(container.args ?? [])];
      const [program, ...args] = words.map((word) =>
        word.replace(/\$\((\w+)\)/g, (all, name) => env[name] ?? all),
      );
      sizes[container.image.split(/[/:]/).at(-1)] = uuids.length;
      const path = `${folder}/bin:${process.env.PATH}`;
      const { exitCode, all } = await execa(program, args, {
        all: true,
        reject: false,
        env: { ...env, PATH: path, IB_SERVER_WAIT: '0' },
      });
      return { exitCode, output: all };
    };
  const { images } = cluster.lab.kubelet.runtime;
  images.set('nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0', imageWith('vectorAdd'));
  images.set('ghcr.io/huggingface/gpu-fryer:1.1.0', imageWith('gpu-fryer'));
  images.set('nvcr.io/nvidia/cloud-native/dcgm:4.4.2-1-ubuntu22.04', imageWith());
  for (const name of ['nvbandwidth', 'nccl-tests', 'perftest'])
    images.set(`registry.example.com/${name}`, imageWith());

  const file = 'deploy/active-checks.yaml';
  await cluster.kubectl(['apply', '-f', file]);
  onTestFinished(() => cluster.kubectl(['delete', '-f', file]).then(() => undefined));
  const names = parseAllDocuments(readFileSync(file, 'utf8')).map(
    (document) => document.toJS().metadata.name,
  );
  for (const name of names)
    await cluster.patch('checks', name, { spec: { suspend: false, schedule: null } });
  for (const uuid of node.uuids) {
    await expect
      .poll(
        async () =>
          (await cluster.gpu(uuid)).checks?.map(({ name, result }) => `${name} ${result}`),
        { timeout: 90_000 },
      )
      .toEqual(names.sort().map((name) => `${name} pass`));
  }
  expect(sizes).toMatchObject({ nvbandwidth: 1, 'nccl-tests': 2, perftest: 2 });
  expect(readFileSync(join(folder, 'calls'), 'utf8').split('\n')).toEqual(
    expect.arrayContaining([
      'dcgmi diag -j -r 2',
      'gpu-fryer 60',
      'all_reduce_perf -b 512M -e 8G -f 2 -g 2',
      'ib_write_bw --report_gbits -F -d mlx5_1',
      'ib_write_lat --report_gbits -F -d mlx5_1 localhost',
    ]),
  );
});
