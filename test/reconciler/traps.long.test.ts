// The known ways in which a health checker blames a healthy GPU, or lets a bad one go.
import { expect, onTestFinished, test } from 'vitest';
import { noteOpened } from '../../lab/hardware/open-gpus.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';
import { writeSysfs } from '../support/host.ts';

const cluster = new TestCluster({ controller: { resetting: 'resets', schedulerSettle: '100ms' } });
const RESETS = { resets: 'yes' };
const FATAL = 'gpu-0 unhealthy=FatalXid:NoSchedule';
const BLIND = { exitCode: 255, output: 'Failed to initialize NVML: Unknown Error' };

test('a slow link is judged only under load, and a narrow one only against its own past', async () => {
  const node = await cluster.addNode({ agent: false });
  const { host, agent, uuids } = node;
  writeSysfs(host, uuids[0], 'current_link_width', '8');
  await agent.start({ degradedGrace: 0 });
  for (const uuid of uuids) host.setReading(uuid, 'pcie.link.gen.current', '1');
  await afterReadings(agent, 'nvidia-smi');
  await cluster.expectReasons(node, [[], []]);

  host.setReading(uuids[0], 'utilization.gpu', '100');
  writeSysfs(host, uuids[1], 'current_link_width', '8');
  await cluster.expectReasons(node, [['PcieLinkSlow'], ['PcieLinkNarrow']]);
  await cluster.expectGpu(uuids[1], { health: 'Degraded', reason: 'PcieLinkNarrow' });
  host.setReading(uuids[0], 'utilization.gpu', '0');
  await afterReadings(agent, 'nvidia-smi');
  await cluster.expectReasons(node, [['PcieLinkSlow'], ['PcieLinkNarrow']]);

  host.setReading(uuids[0], 'pcie.link.gen.current', '5');
  writeSysfs(host, uuids[1], 'current_link_width', '16');
  await cluster.expectReasons(node, [[], []]);
  await cluster.expectNoAlarm(uuids);
});

test('a counter is judged by its growth, and one that falls was reset', async () => {
  const node = await cluster.addNode({ agent: false });
  const { host, agent, uuids } = node;
  const setErrors = async (count) => {
    writeSysfs(host, uuids[0], 'aer_dev_correctable', `Bad TLP ${count}\nTOTAL_ERR_COR ${count}\n`);
    await expect
      .poll(() => agent.metric('gpuwarden_gpu_pcie_errors_total', { severity: 'correctable' }))
      .toBe(count);
  };
  writeSysfs(host, uuids[0], 'aer_dev_correctable', 'TOTAL_ERR_COR 5000\n');
  writeSysfs(host, uuids[1], 'aer_dev_fatal', 'TOTAL_ERR_FATAL 3\n');
  host.setReading(uuids[1], 'remapped_rows.uncorrectable', '4');
  await agent.start({ errorWindow: '3s' });
  for (const count of [5020, 3]) await setErrors(count);
  expect(await agent.series('gpuwarden_gpu_finding')).toEqual([]);

  await setErrors(500);
  writeSysfs(host, uuids[1], 'aer_dev_fatal', 'TOTAL_ERR_FATAL 4\n');
  for (const uuid of uuids) await cluster.expectEvent(uuid, /^PcieErrors/);
  await cluster.expectReasons(node, [[], []]);
  await cluster.expectNoAlarm(uuids);
});

test('a fault logged before the agent started is found, and a restart neither forgets nor replays it', async () => {
  const node = await cluster.addNode({ agent: false });
  const [uuid] = node.uuids;
  node.host.logXid(uuid, 119);
  await node.agent.start();
  const { holds, findings } = await cluster.expectGpu(uuid, { health: 'Faulty', action: 'Taint' });
  await node.agent.start();
  await cluster.afterFullPass(uuid);
  expect(await cluster.gpu(uuid)).toMatchObject({
    holds,
    findings,
    faultTimes: [expect.anything()],
  });
  expect(await node.agent.series('gpuwarden_gpu_xid_total')).toEqual([]);
  expect(await cluster.taints(node)).toEqual([FATAL]);
});

test('an old Xid is not held against the GPU that has its address now, nor against one since reset', async () => {
  const node = await cluster.addNode({ agent: false, labels: RESETS });
  const [successor, repaired] = node.uuids;
  node.host.logKernel(`NVRM: GPU at PCI:0000:3b:00: ${newGpuCard().uuid}`);
  node.host.logXid(successor, 79);
  node.host.logXid(repaired, 48);
  await node.agent.start();
  await cluster.expectEvent(repaired, /^Undrained/);
  await node.agent.start();
  await cluster.expectNoAlarm([successor]);
  expect(await cluster.gpu(repaired)).toMatchObject({ health: 'Healthy', holds: [] });
  expect(resetsOn(node)).toHaveLength(1);
});

test('hundreds of lines are one fault, and a harmless Xid after it does not undo it', async () => {
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  for (const code of [48, 45]) node.host.logKernel(node.host.xidLine(uuid, code), { times: 300 });
  await cluster.expectGpu(uuid, {
    health: 'Faulty',
    findings: [{ xid: 48 }, { xid: 45 }],
    holds: [{ reason: 'FatalXid' }],
    faultTimes: [expect.anything()],
  });
});

test('neither a quiet log nor a failed probe is a recovery, even after a reboot; a fresh reading is', async () => {
  const node = await cluster.addNode();
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectTaints(node, [FATAL]);
  await afterReadings(node.agent, 'nvidia-smi');
  expect(await cluster.taints(node)).toEqual([FATAL]);

  await node.agent.stop();
  await node.host.reboot();
  node.host.tree.behaviour = { failure: BLIND };
  await node.agent.start();
  await cluster.expectGpu(node.uuids[0], {
    health: 'Unknown',
    findings: [{ reason: 'ProbeFailed' }],
  });
  await cluster.afterFullPass(node.uuids[1]);
  expect(await cluster.taints(node)).toEqual([FATAL]);
  node.host.tree.behaviour = {};
  await cluster.expectTaints(node, []);
});

test('a drain, a passthrough and the moment of a reset by hand are no loss', async () => {
  const node = await cluster.addNode({ gpus: 4 });
  const { host, uuids } = node;
  host.setReading(uuids[1], 'draining', 'yes');
  host.tree.passThrough(host.gpu(uuids[2]).pciAddress);
  await cluster.expectReasons(node, [[], ['Draining'], ['DriverNotBound'], []]);
  await afterReadings(node.agent, 'nvidia-smi', 3);

  await node.agent.start({ lossGrace: '1h' });
  writeSysfs(host, uuids[3], 'config', Buffer.alloc(64, 0xff));
  await cluster.expectReasons(node, [[], ['Draining'], ['DriverNotBound'], ['ReadingPending']]);
  await cluster.expectNoAlarm(uuids);
});

test('one lost GPU that silences nvidia-smi is the only one blamed', async () => {
  const node = await cluster.addNode({ gpus: 3, agent: false });
  const [first, lost, last] = node.uuids;
  node.host.tree.behaviour = { oldDriver: true };
  await node.agent.start();
  const pod = await cluster.runPod(first);
  node.host.setReading(lost, 'lost', 'yes');
  await cluster.expectTaints(node, ['gpu-1 unhealthy=FellOffBus:NoSchedule']);
  await cluster.expectReasons(node, [[], ['FellOffBus'], []]);
  await cluster.expectNoAlarm([first, last]);
  expect(await cluster.isRunning(pod)).toBe(true);
});

test('the pod whose process an Xid 119 names is not blamed', async () => {
  const node = await cluster.addNode();
  const [faulty, other] = node.uuids;
  const pod = await cluster.runPod(other);
  await expect.poll(async () => (await cluster.report(node)).gpus[1].holders).toHaveLength(1);
  const [{ pid }] = (await cluster.report(node)).gpus[1].holders;
  node.host.logKernel(
    `NVRM: Xid (PCI:0000:3b:00): 119, pid=${pid}, name=python3, Timeout after 6s of waiting for RPC response`,
  );
  const { holds } = await cluster.expectGpu(faulty, { reason: 'FatalXid', pods: [] });
  expect(holds[0].message).toBe('Xid 119: Timeout after 6s of waiting for RPC response');
  await cluster.expectNoAlarm([other]);
  expect(await cluster.isRunning(pod)).toBe(true);
});

test('a faulted GPU that shows no memory used and no utilisation is neither well nor idle', async () => {
  const node = await cluster.addNode({ labels: RESETS });
  const [uuid] = node.uuids;
  const pod = await cluster.runPod(uuid);
  node.host.setReading(uuid, 'gpu_recovery_action', 'Drain and Reset');
  await cluster.expectGpu(uuid, { health: 'Faulty', repair: { step: 'WaitForClaims' } });
  await afterReadings(node.agent, 'nvidia-smi');
  for (const metric of ['gpuwarden_gpu_memory_used_bytes', 'gpuwarden_gpu_utilization_ratio'])
    expect(await node.agent.metric(metric, { uuid })).toBe(0);
  expect([await cluster.isRunning(pod), resetsOn(node)]).toEqual([true, []]);
  expect((await cluster.gpu(uuid)).health).toBe('Faulty');
});

test("the agent's own probes and custom checks let go of a GPU for an order, and are no holders", async () => {
  const holding = [
    'sh',
    '-c',
    'exec 3< "$HOST_ROOT/dev/nvidia0"; ln -s /proc/$$ "$HOST_ROOT/proc/$$"; echo $$ > "$HOST_ROOT/holder"; exec sleep 100',
  ];
  const customChecks = JSON.stringify([
    { name: 'slow', command: holding, faultClass: 'hardware', timeout: '2m' },
  ]);
  const node = await cluster.addNode({
    labels: RESETS,
    agent: { customChecks, linkCheckInterval: '200ms' },
  });
  const { host, agent, uuids } = node;
  // A gentle stop lets the agent end the check's process.
  onTestFinished(() => agent.stop('SIGTERM'));
  await expect.poll(() => host.tree.read('holder')).toMatch(/\d+\n/);
  const first = host.tree.read('holder');
  noteOpened(host.tree, uuids[0], Number(first));
  await afterReadings(agent, 'holders');
  expect((await cluster.report(node)).gpus[0].holders).toEqual([]);

  host.tree.behaviour = { stallAfter: '--gpu-reset' };
  host.logXid(uuids[0], 48);
  await expect.poll(() => host.tree.read('smi/stalled')).toBeDefined();
  const calls = host.tree.smiCalls();
  await afterReadings(agent, 'nvidia-smi', 3);
  expect([host.tree.smiCalls(), host.tree.read('holder')]).toEqual([calls, first]);
  host.tree.behaviour = {};
  await cluster.expectEvent(uuids[0], /^Undrained/);
  await expect.poll(() => host.tree.read('holder')).not.toBe(first);
  expect((await cluster.report(node)).orderResults).toMatchObject([{ state: 'Succeeded' }]);
});
