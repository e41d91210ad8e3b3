import { expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

function addNodes(count, gpus) {
  return Promise.all(
    Array.from({ length: count }, () => cluster.addNode({ gpus, agent: { checkInterval: '1s' } })),
  );
}

async function census(nodes) {
  const uuids = nodes.flatMap((node) => node.uuids);
  const statuses = (await cluster.list('gpus'))
    .map(({ status }) => status)
    .filter((status) => uuids.includes(status?.uuid));
  const taints = await Promise.all(nodes.map((node) => cluster.taints(node)));
  return {
    held: statuses.filter(({ holds }) => holds.length > 0).length,
    deferred: statuses.filter(({ deferred }) => deferred.length > 0).length,
    rules: taints.flat().length,
  };
}

const release = (uuid) =>
  cluster.patch('gpus', uuid.toLowerCase(), { spec: { releasedAt: new Date().toISOString() } });

test('of 16 GPUs that fail at once on 4 nodes, 8 are held, across a restart too', async () => {
  const controller = await cluster.startController({ resetting: 'none' });
  const nodes = await addNodes(4, 4);
  // Stopped meanwhile, so that all four nodes are decided on at the same moment.
  await controller.stop();
  for (const { host, uuids } of nodes) for (const uuid of uuids) host.logXid(uuid, 48);
  for (const { name } of nodes) {
    await expect
      .poll(async () =>
        (await cluster.get('gpuNodes', name)).status.gpus.every(
          ({ findings }) => findings.length > 0,
        ),
      )
      .toBe(true);
  }

  for (let start = 0; start < 2; start++) {
    await controller.start();
    await expect.poll(() => census(nodes)).toEqual({ held: 8, deferred: 8, rules: 8 });
    for (const { uuids } of nodes) await cluster.afterFullPass(uuids[0]);
    expect(await census(nodes)).toEqual({ held: 8, deferred: 8, rules: 8 });
  }
  expect(await controller.metric('gpuwarden_budget_used_gpus', { class: 'Hardware' })).toBe(8);
  expect(
    await controller.series('gpuwarden_deferral_start_timestamp_seconds', { cause: 'Budget' }),
  ).toHaveLength(8);
});

test('the budget grows with the fleet', async () => {
  const controller = await cluster.startController({ budgetGpus: 1, budgetPercent: 50 });
  await addNodes(1, 5);
  await expect.poll(() => controller.metric('gpuwarden_budget_limit_gpus')).toBe(2);
});

test('a freed place goes to the worst finding, not the oldest', async () => {
  await cluster.startController({ budgetGpus: 1, resetting: 'none' });
  const [first, second] = await addNodes(2, 2);
  const [held, mild] = first.uuids;
  const [severe] = second.uuids;
  first.host.logXid(held, 48);
  await cluster.expectGpu(held, { action: 'ForceEvict' });
  first.host.setReading(mild, 'remapped_rows.pending', 'Yes');
  await cluster.expectGpu(mild, { deferred: [{ cause: 'Budget' }] });
  second.host.logXid(severe, 48);
  await cluster.expectGpu(severe, { deferred: [{ cause: 'Budget' }] });

  await release(held);
  await cluster.expectGpu(severe, { action: 'ForceEvict', deferred: [] });
  expect(await cluster.gpu(mild)).toMatchObject({ holds: [], deferred: [{ cause: 'Budget' }] });
});

test('past the budget a lost GPU is only tainted; workload and maintenance holds go on', async () => {
  await cluster.startController({
    budgetGpus: 1,
    resetting: 'none',
    leftoverGrace: 0,
    evictionBackstop: 0,
  });
  const [node] = await addNodes(1, 4);
  const [held, lost, leftover, maintained] = node.uuids;
  const pod = await cluster.runPod(lost);
  node.host.logXid(held, 48);
  await cluster.expectGpu(held, { action: 'ForceEvict' });
  node.host.logXid(lost, 79);
  node.host.startProcess(leftover, { command: 'python3' });
  await cluster.patch('gpus', maintained.toLowerCase(), {
    spec: { maintenance: { reason: 'test' } },
  });
  await cluster.expectTaints(node, [
    'gpu-0 unhealthy=FatalXid:NoSchedule',
    'gpu-1 unhealthy=FellOffBus:NoSchedule',
    'gpu-2 unhealthy=LeftoverProcess:NoSchedule',
    'gpu-3 maintenance=Maintenance:NoSchedule',
  ]);
  await cluster.afterFullPass(lost);
  expect(await cluster.isRunning(pod)).toBe(true);

  await release(held);
  await expect.poll(() => cluster.get('pods', pod)).toBeUndefined();
});

test("a node's hold counts all its GPUs, and is taken whole or not at all", async () => {
  const controller = await cluster.startController({ budgetGpus: 3, resetting: 'none' });
  const nodes = await addNodes(1, 3);
  // A fleet's only fault would pass any budget.
  const [other] = await addNodes(1, 1);
  other.host.logXid(other.uuids[0], 95);
  await cluster.expectGpu(other.uuids[0], { action: 'ForceEvict' });
  nodes[0].host.logKernel(
    'nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 63 LTSSM Fault Up',
  );
  await expect.poll(() => census(nodes)).toEqual({ held: 0, deferred: 3, rules: 0 });
  await controller.start({ budgetGpus: 4 });
  await expect.poll(() => census(nodes)).toEqual({ held: 3, deferred: 0, rules: 3 });
});

test('evictions start on only so many nodes in a window, across a restart too', async () => {
  const controller = await cluster.startController({
    evictionNodes: 1,
    resetting: 'none',
    evictionBackstop: 0,
  });
  const [first, second] = await addNodes(2, 2);
  // Earlier tests' evictions are in the window too.
  for (const { metadata, status } of await cluster.list('gpus'))
    if (status.retiredAt) await cluster.delete('gpus', metadata.name);
  const pods = [];
  for (const uuid of [...first.uuids, second.uuids[0]]) pods.push(await cluster.runPod(uuid));

  first.host.logXid(first.uuids[0], 48);
  await expect.poll(() => cluster.get('pods', pods[0])).toBeUndefined();
  await controller.start();
  second.host.logXid(second.uuids[0], 48);
  await cluster.expectGpu(second.uuids[0], { deferred: [{ cause: 'EvictionRate' }] });
  first.host.logXid(first.uuids[1], 48);
  await expect.poll(() => cluster.get('pods', pods[1])).toBeUndefined();
  await cluster.expectTaints(second, ['gpu-0 unhealthy=FatalXid:NoSchedule']);
  expect(await cluster.isRunning(pods[2])).toBe(true);

  await controller.start({ evictionWindow: '1s' });
  await expect.poll(() => cluster.get('pods', pods[2])).toBeUndefined();
});
