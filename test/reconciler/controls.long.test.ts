import { afterEach, describe, expect, test } from 'vitest';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';

const cluster = new TestCluster();

const { attempt, run } = commandsFor(cluster);
const drained = (...minors) =>
  minors.map((minor) => `gpu-${minor} maintenance=Maintenance:NoSchedule`);
const expectEvicted = (pod) => expect.poll(() => cluster.get('pods', pod)).toBeUndefined();

afterEach(async () => {
  for (const kind of ['pauses', 'silences']) await cluster.delete(kind, '');
});

test('drain takes out a GPU or a node, and undrain puts back only what it names', async () => {
  await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode({ gpus: 3 });
  const [first, faulty, last] = node.uuids;
  const [pod, neighbour] = [await cluster.runPod(first), await cluster.runPod(last)];
  expect(await run('drain', first.slice(4, 12), '--reason', 'new riser')).toContain(
    `Pod default/${pod}`,
  );
  await expectEvicted(pod);
  await cluster.expectGpu(first, { holds: [{ message: 'new riser' }] });
  expect([await cluster.taints(node), await cluster.isRunning(neighbour)]).toEqual([
    drained(0),
    true,
  ]);

  await run('drain', node.name, '--reason', 'firmware');
  await expectEvicted(neighbour);
  node.host.logXid(faulty, 48);
  node.host.logKernel('nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 63');
  await cluster.expectGpu(faulty, { holds: { length: 3 } });
  await cluster.expectGpu(last, { holds: { length: 2 } });

  const said = await run('undrain', node.name);
  expect(said).toContain(`${faulty} stays held for FatalXid`);
  expect(said).toContain(`${first} stays held for Maintenance: new riser`);
  expect(said).not.toContain(last);
  await cluster.expectTaints(node, [...drained(0), 'gpu-1 unhealthy=FatalXid:NoSchedule']);

  for (const uuid of [first, faulty]) await run('undrain', uuid);
  await cluster.expectTaints(node, []);
  await cluster.afterFullPass(faulty);
  expect(await cluster.gpu(faulty)).toMatchObject({ health: 'Faulty', holds: [] });
});

test("a node's drain runs out by itself, and a maintenance condition holds while it is true", async () => {
  await cluster.startController({ maintenanceConditions: 'MaintenanceScheduled' });
  const node = await cluster.addNode({ gpus: 1 });
  const [uuid] = node.uuids;
  await run('drain', node.name, '--reason', 'a look', '--for', '10s');
  await cluster.expectEvent(uuid, /^Held: Drain for Maintenance: .* a look/);
  await cluster.expectEvent(uuid, /^Undrained/);

  const setCondition = (status) =>
    cluster.patch('nodes', `${node.name}/status`, {
      status: {
        conditions: [
          { type: 'Ready', status: 'True' },
          { type: 'MaintenanceScheduled', status },
        ],
      },
    });
  await setCondition('True');
  await cluster.expectTaints(node, ['gpu-0 maintenance=NodeMaintenance:NoSchedule']);
  expect(await run('undrain', uuid)).toContain('stays held for NodeMaintenance');
  await setCondition('False');
  await cluster.expectTaints(node, []);
});

test('a silence keeps only what it names from being acted on, until it runs out', async () => {
  const controller = await cluster.startController({ schedulerSettle: '100ms' });
  const node = await cluster.addNode({ gpus: 3 });
  const [byGpu, byReason, other] = node.uuids;
  const pod = await cluster.runPod(byGpu);
  await run('silence', byGpu, '--for', '1h', '--comment', 'vendor is looking');
  await run('silence', node.name, '--reason', 'RemapFailure', '--for', '1h');
  await expect
    .poll(() => controller.series('gpuwarden_silence_end_timestamp_seconds'))
    .toHaveLength(2);
  const { notices } = JSON.parse((await attempt('status', '-o', 'json')).stdout);
  expect(notices).toContainEqual(
    expect.stringMatching(/ is silenced until .*: vendor is looking$/),
  );
  node.host.logXid(byGpu, 48);
  node.host.logXid(byReason, 64);
  node.host.logXid(other, 54);
  for (const uuid of [byGpu, byReason])
    await cluster.expectGpu(uuid, {
      health: 'Faulty',
      holds: [],
      deferred: [{ cause: 'Silenced' }],
    });
  await cluster.expectTaints(node, ['gpu-2 unhealthy=ServiceRequired:NoSchedule']);
  expect(await cluster.isRunning(pod)).toBe(true);

  await run('silence', byGpu, '--for', '1s');
  await expectEvicted(pod);
  await cluster.expectEvent(byGpu, /^Undrained/);
  expect(await cluster.list('silences')).toMatchObject([{ spec: { reason: 'RemapFailure' } }]);
});

describe.each([
  ['Paused', ['pause'], () => run('resume')],
  [
    'Silenced',
    ['silence', '--reason=RemapPending', '--for=1h'],
    () => cluster.delete('silences', ''),
  ],
])('%s', (cause, command, end) => {
  test('a hold in force stays, and its eviction and reset wait, through a restart too', async () => {
    const controller = await cluster.startController({ schedulerSettle: '100ms' });
    const node = await cluster.addNode({ gpus: 1 });
    const [uuid] = node.uuids;
    const pod = await cluster.runPod(uuid);
    node.host.setReading(uuid, 'remapped_rows.pending', 'Yes');
    const taints = ['gpu-0 unhealthy=RemapPending:NoSchedule'];
    await cluster.expectTaints(node, taints);

    await run(...command);
    await controller.start({ policy: '{reasons: {RemapPending: ForceEvict}}' });
    await cluster.expectGpu(uuid, {
      deferred: [{ cause, action: 'ForceEvict' }],
      repair: { step: 'Withheld' },
    });
    await cluster.afterFullPass(uuid);
    expect([await cluster.taints(node), await cluster.isRunning(pod)]).toEqual([taints, true]);
    await cluster.delete('pods', pod);
    await cluster.expectGpu(uuid, { pods: [] });
    await cluster.afterFullPass(uuid);
    expect([resetsOn(node), (await cluster.gpu(uuid)).repair.step]).toEqual([[], 'Withheld']);

    await end();
    await cluster.expectTaints(node, []);
  });
});

test("a pause starts no hold, swap, attach or detach, but a person's drain works", async () => {
  const { node, controller, attached, ask, expectStep, expectSettled, changes } =
    await attachedGpus(cluster, 2, { pool: 4 });
  const [faulty, healthy] = attached();
  await run('pause', '--comment', 'incident');
  await expect
    .poll(() => controller.metric('gpuwarden_pause_start_timestamp_seconds'))
    .toBeGreaterThan(0);
  const before = changes();
  node.host.setReading(faulty, 'remapped_rows.failure', 'Yes');
  await cluster.expectGpu(faulty, { holds: [], deferred: [{ cause: 'Paused' }] });
  await ask(3);
  await expectStep('AttachOnFabric', 'paused by the GpuPause fleet');
  await ask(1);
  await expectStep('WaitForFabric', 'paused');
  expect([changes(), await cluster.taints(node)]).toEqual([before, []]);

  await run('drain', healthy, '--reason', 'by hand');
  await cluster.expectGpu(healthy, { action: 'Drain', deferred: [] });
  await run('undrain', healthy);
  await run('pause', '--for', '1s');
  await expect.poll(attached).not.toContain(faulty);
  await expectSettled(1);
  expect(await run('resume')).toBe('The fleet was not paused.');
});

test('a target or a term that is unclear changes nothing, and says why', async () => {
  await cluster.startController();
  const cards = ['0', '1'].map((digit) =>
    newGpuCard({ uuid: `GPU-12345678-000${digit}-0000-0000-000000000000` }),
  );
  const node = await cluster.addNode({ cards });
  for (const [args, message] of [
    [
      ['drain', '12345678', '--reason=a'],
      /could be GPU-12345678-0000.* on node-\d+, GPU-12345678-0001.*; give more digits/,
    ],
    [['drain', 'gpu-1234', '--reason=a'], /"gpu-1234" is not a node or a GPU/],
    [['drain', node.name], /--reason/],
    [['drain', node.name, '--reason=a', '--for=2'], /allowed: a duration with its unit/],
    [['silence', '--for=1h'], /give a GPU, a node or --reason/],
    [['silence', '--reason=Typo', '--for=1h'], /Allowed choices are .*FatalXid/],
  ]) {
    expect(await attempt(...args)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(message),
    });
  }
  const everything = {
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'GpuSilence',
    metadata: { name: 'all' },
    spec: { until: '2100-01-01T00:00:00Z' },
  };
  await expect(cluster.lab.apply(everything)).rejects.toThrow(/give a uuid, a node or a reason/);
  await cluster.expectNoAlarm(node.uuids);
});
