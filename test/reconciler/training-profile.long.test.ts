import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

const PORT_DOWN = 'InfinibandPortDown';
const AGENT = { degradedGrace: 0, linkCheckInterval: '500ms', checkInterval: '1s' };
const TRAINING = { pool: 'training' };

const cli = async (...args) => (await commandsFor(cluster).attempt(...args)).stdout;

async function addNodeWithPort(labels = {}) {
  const node = await cluster.addNode({ agent: AGENT, labels });
  node.host.setPort('mlx5_0');
  await expect.poll(async () => (await cluster.report(node)).infinibandPorts).toHaveLength(1);
  return node;
}

const cutPort = (node) => node.host.setPort('mlx5_0', { state: '1: DOWN' });

test("one GPU's fault keeps new work off a selected node, evicts nothing, and strands its neighbours", async () => {
  const controller = await cluster.startController({
    nodeOverrides: '[{nodeSelector: pool=training, settings: {profile: training}}]',
  });
  const node = await cluster.addNode({ gpus: 3, labels: TRAINING });
  const other = await cluster.addNode();
  const [bad, busy, idle] = node.uuids;
  const onBad = await cluster.runPod(bad);
  const onBusy = await cluster.runPod(busy);
  await cluster.runPod(other.uuids[0]);
  for (const { host, uuids } of [node, other])
    host.setReading(uuids[0], 'remapped_rows.pending', 'Yes');
  await cluster.expectCordon(node, 'ours');
  await cluster.expectTaints(node, ['gpu-0 unhealthy=RemapPending:NoSchedule']);
  await cluster.expectTaints(other, ['gpu-0 unhealthy=RemapPending:NoSchedule']);
  await cluster.runPod(other.uuids[1]);
  expect(await cluster.cordon(other)).toBe('none');

  await cluster.lab.apply(gpuClaim('next', idle));
  await cluster.lab.apply(gpuPod('next'));
  onTestFinished(() => cluster.delete('pods', 'next', { gracePeriodSeconds: 0 }));
  await cluster.expectEvent('next', /FailedScheduling.*1 node\(s\) were unschedulable/);
  expect([await cluster.isRunning(onBad), await cluster.isRunning(onBusy)]).toEqual([true, true]);
  expect(await controller.metric('gpuwarden_stranded_gpus', { node: node.name })).toBe(1);
  expect(await controller.metric('gpuwarden_budget_used_nodes')).toBe(1);
  await cluster.expectIncidents(node, [{ reason: 'RemapPending', stranded: [{ uuid: idle }] }]);
  expect(await cli('explain', idle)).toContain('training profile');

  await cluster.delete('pods', onBad);
  await expect.poll(() => cluster.isRunning('next')).toBe(true);
  expect([resetsOn(node).length, await cluster.isRunning(onBusy)]).toEqual([1, true]);
  await cluster.expectIncidents(node, [
    { outcome: 'Reset', stranded: [{ until: expect.any(String) }] },
  ]);
  expect(JSON.parse(await cli('report', '-o', 'json')).gpuHoursStranded).toBeGreaterThan(0);
  expect(await cli('report')).toContain('GPU-hours stranded');
});

test('a dead switch takes no more nodes than the budget, through a restart, and each comes back once', async () => {
  const flags = { profile: 'training', recoveryTime: '1h', budgetNodes: 2, resetting: 'none' };
  const controller = await cluster.startController(flags);
  const nodes = await Promise.all([1, 2, 3].map(() => addNodeWithPort()));
  const cordoned = async () => {
    const cordons = await Promise.all(nodes.map((node) => cluster.cordon(node)));
    return nodes.filter((_, place) => cordons[place] === 'ours');
  };
  const waiting = () =>
    controller.series('gpuwarden_deferral_start_timestamp_seconds', { cause: 'NodeBudget' });
  nodes.forEach(cutPort);
  await expect.poll(waiting).toHaveLength(2);
  await expect.poll(cordoned).toHaveLength(2);
  const held = await cordoned();
  const open = nodes.find((node) => !held.includes(node));

  // A GPU that dies meanwhile is dealt with as ever.
  const pod = await cluster.runPod(open.uuids[0]);
  open.host.logXid(open.uuids[0], 119);
  await cluster.expectGone(pod);

  const [flapping] = held;
  const [uuid] = flapping.uuids;
  const recovery = async () => (await cluster.gpu(uuid)).holds[0].recovery;
  flapping.host.setPort('mlx5_0');
  await expect.poll(recovery).toBeDefined();
  const before = await recovery();
  expect(await cli('explain', uuid)).toContain(before.until.slice(0, 10));
  await controller.start({ ...flags, recoveryTime: '1s' });
  await cluster.afterFullPass(uuid);
  expect([await recovery(), await cordoned()]).toEqual([before, held]);
  cutPort(flapping);
  await expect.poll(recovery).toBeUndefined();

  flapping.host.setPort('mlx5_0');
  await cluster.expectCordon(flapping, 'none');
  await cluster.expectCordon(open, 'ours');
  await cluster.expectEvent(flapping.name, /^Uncordoned/);
  const events = await cluster.eventsOn(flapping.name);
  expect(events.filter((event) => /^(Un)?cordoned/i.test(event))).toHaveLength(2);
  await cluster.expectIncidents(flapping, [{ reason: PORT_DOWN, outcome: 'Recovered' }]);
});
