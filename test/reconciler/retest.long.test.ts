import { expect, test } from 'vitest';
import { addCheck, FAIL, PASS } from '../support/active-checks.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';

const cluster = new TestCluster();
const AFTER_REPAIR = { runAfterCreation: false, runAfterRepair: true, reaction: 'Hold' };

async function setUp(flags = {}) {
  const controller = await cluster.startController({
    schedulerSettle: '100ms',
    evictionNodes: 1000,
    ...flags,
  });
  const node = await cluster.addNode();
  return { controller, node, host: node.host, uuid: node.uuids[0] };
}

const eventsOf = ({ history }) => history.map(({ event }) => event);

test.each([
  ['taints', {}],
  ['a cordon', { cordoning: 'all' }],
])(
  'with %s, a fault is drained, reset, re-tested and undrained with no person involved',
  async (_, flags) => {
    const { node, host, uuid } = await setUp(flags);
    const check = await addCheck(cluster, AFTER_REPAIR);
    const [victim, neighbour] = [await cluster.runPod(uuid), await cluster.runPod(node.uuids[1])];
    host.logXid(uuid, 48);
    await cluster.expectGone(victim);
    await check.expectRuns(1);
    expect([check.tested(), resetsOn(node).length]).toEqual([[uuid], 1]);
    await cluster.afterFullPass(uuid);
    expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=Retesting:NoSchedule']);
    expect(await cluster.cordon(node)).toBe(flags.cordoning ? 'ours' : 'none');

    check.runs[0].end(PASS);
    const status = await cluster.expectGpu(uuid, { holds: [], faultTimes: [expect.any(String)] });
    expect(eventsOf(status).filter((event) => event === 'Undrained')).toHaveLength(1);
    await cluster.expectCordon(node, 'none');
    expect(await cluster.isRunning(neighbour)).toBe(true);
  },
);

test('a failed check holds its GPU, which is reset and has to pass it; an error is no pass', async () => {
  const { node, uuid } = await setUp();
  const check = await addCheck(cluster, { reaction: 'Hold', uuids: [uuid] });
  await check.expectRuns(1);
  check.runs[0].end(FAIL);
  await check.expectRuns(2);
  await cluster.expectGpu(uuid, {
    health: 'Faulty',
    reason: 'ActiveCheckFailed',
    repair: { step: 'Retest' },
    evidence: [{ readings: { serial: expect.any(String) } }],
  });
  check.runs[1].end({ exitCode: 127, output: '' });
  await check.expectRuns(3);
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=ActiveCheckFailed:NoSchedule']);
  check.runs[2].end(PASS);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
  expect(resetsOn(node)).toHaveLength(1);
});

test('a GPU that fails its re-test stays out, without a second reset or a reboot, until it passes', async () => {
  const { node, uuid } = await setUp();
  let ending = FAIL;
  const check = await addCheck(cluster, { reaction: 'Hold', uuids: [uuid] }, () => ending);
  const other = await addCheck(cluster, { runAfterCreation: false, uuids: [uuid] }, () => PASS);
  await cluster.expectGpu(uuid, { remedy: 'Replace', repair: { step: 'RetestFailed' } });
  await other.runNow();
  await other.expectStatus({ waitingFor: { Held: 1 } });
  expect([
    check.runs.length,
    resetsOn(node).length,
    (await cluster.gpu(uuid)).rebootRequest,
  ]).toEqual([2, 1, undefined]);

  ending = PASS;
  await check.runNow();
  await cluster.expectGpu(uuid, { holds: [] });
  await other.expectStatus({ passed: 1 });
});

test('a test that provokes the fault again ends with a repeat offender, which is left alone', async () => {
  const { node, host, uuid } = await setUp();
  const check = await addCheck(cluster, AFTER_REPAIR, () => {
    host.logXid(uuid, 48);
    return new Promise(() => {});
  });
  host.logXid(uuid, 48);
  await expect
    .poll(async () => (await cluster.gpu(uuid)).holds.map(({ reason }) => reason))
    .toContain('RepeatOffender');
  await expect.poll(() => check.own('checkPods')).toEqual([]);
  await cluster.afterFullPass(uuid);
  expect([check.runs.length, resetsOn(node).length]).toEqual([2, 2]);
  expect((await cluster.gpu(uuid)).evidence).toHaveLength(3);
});

test.each([
  ['a release', ({ uuid }) => cluster.release(uuid)],
  ['deleting the check', ({ check }) => cluster.delete('checks', check.name)],
  ['the reaction Comment', ({ check }) => check.change({ reaction: 'Comment' })],
])("%s ends a failed check's hold", async (_, act) => {
  const { node, uuid } = await setUp({ resetting: 'none' });
  const check = await addCheck(cluster, { reaction: 'Hold', uuids: [uuid] }, () => FAIL);
  await cluster.expectTaints(node, ['gpu-0 unhealthy=ActiveCheckFailed:NoSchedule']);
  await act({ uuid, check });
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
});

test('a check of the node waits until all its GPUs are idle, and holds them all without a reset', async () => {
  const { node } = await setUp();
  const workload = await cluster.runPod(node.uuids[1]);
  const check = await addCheck(cluster, { scope: 'Node', reaction: 'Hold' });
  await check.expectStatus({ waitingFor: { InUse: 2 } });
  await cluster.delete('pods', workload);
  await check.expectRuns(1);
  expect(check.tested().sort()).toEqual(node.uuids.toSorted());
  check.runs[0].end(FAIL);
  await cluster.expectTaints(
    node,
    [0, 1].map((minor) => `gpu-${minor} unhealthy=NodeTestFailed:NoSchedule`),
  );

  await check.runNow();
  await check.expectRuns(2);
  check.runs[1].end(PASS);
  await cluster.expectTaints(node, []);
  expect(resetsOn(node)).toEqual([]);
});

test('observe mode runs no check', async () => {
  await setUp({ mode: 'observe' });
  const check = await addCheck(cluster);
  await check.expectStatus({ waitingFor: { ObserveMode: 2 } });
  expect(await check.own('checkJobs')).toEqual([]);
});

test('a run gives way to a detach', async () => {
  const { ask, expectSettled } = await attachedGpus(cluster, 1);
  const check = await addCheck(cluster);
  await check.expectRuns(1);
  await ask(0);
  await expectSettled(0);
  await cluster.expectEvent(check.name, /GaveWay: .*AttachOrDetach/);
  expect(await check.status()).toMatchObject({ failed: 0, errors: 0 });
});
