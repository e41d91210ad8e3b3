import { readFileSync, rmSync } from 'node:fs';
import { execaSync } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { reasonsOf } from '../support/cli.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

const report = (node) => cluster.report(node);
const expectReasons = (node, expected) => cluster.expectReasons(node, expected);

async function give(node, order) {
  const { bootId } = await report(node);
  const id = cluster.uniqueName('order');
  const expiresAt = new Date(Date.now() + 60_000).toISOString();
  await cluster.patch('gpuNodes', node.name, {
    spec: { order: { id, bootId, expiresAt, uuid: node.uuids[0], ...order } },
  });
  let result;
  await expect
    .poll(
      async () =>
        (result = (await report(node)).orderResults.find((other) => other.id === id))?.state,
    )
    .toMatch(/Succeeded|Refused|Failed/);
  return result;
}

test('a quiet agent owns its GpuNode through the Node, writes nothing, and logs JSON lines', async () => {
  const node = await cluster.addNode();
  const before = await cluster.get('gpuNodes', node.name);
  expect(before.metadata.ownerReferences).toMatchObject([{ kind: 'Node', name: node.name }]);
  node.host.setReading(node.uuids[0], 'temperature.gpu', '77');
  node.host.logKernel('eth0: link becomes ready');
  await expect
    .poll(() => node.agent.metric('gpuwarden_gpu_temperature_celsius', { uuid: node.uuids[0] }))
    .toBe(77);
  await afterReadings(node.agent, 'holders');
  expect(await cluster.get('gpuNodes', node.name)).toEqual(before);

  expect(await node.agent.stop('SIGTERM')).toBe(0);
  const lines = node.agent.process
    .output()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines).toMatchObject([
    { level: 'info', role: 'agent', msg: 'started' },
    { msg: 'stopped' },
  ]);
});

test('a restart resumes the kernel log: verdicts stay, nothing is replayed, nothing is missed', async () => {
  const node = await cluster.addNode({ gpus: 3 });
  const [repaired, faulty, later] = node.uuids;
  node.host.logXid(repaired, 48);
  node.host.logXid(faulty, 119);
  await expectReasons(node, [['FatalXid'], ['FatalXid'], []]);
  expect(await give(node, { action: 'Reset' })).toMatchObject({ state: 'Succeeded' });
  const { since } = (await report(node)).gpus[1].findings[0];

  await node.agent.stop();
  node.host.logXid(later, 79);
  await node.agent.start();
  await expectReasons(node, [[], ['FatalXid'], ['FellOffBus']]);
  const { gpus } = await report(node);
  expect([gpus[1].findings[0].since, gpus[2].findings[0].historic]).toEqual([since, undefined]);
  expect(await node.agent.series('gpuwarden_gpu_xid_total')).toMatchObject([
    { labels: { uuid: later, code: '79' }, value: 1 },
  ]);
});

test('after a reboot the new log is read from its start, and is no history', async () => {
  const node = await cluster.addNode();
  for (const code of [13, 13, 48]) node.host.logXid(node.uuids[0], code);
  await expectReasons(node, [['ApplicationXid', 'FatalXid'], []]);
  await node.agent.stop();
  await node.host.reboot();
  node.host.logXid(node.uuids[1], 62);
  await node.agent.start();
  await expectReasons(node, [[], ['FatalXid']]);
  expect((await report(node)).gpus[1].findings[0].historic).toBeUndefined();
});

test('a hung nvidia-smi stalls no other check or scrape, and is never started twice', async () => {
  const node = await cluster.addNode({ gpus: 3, agent: { probeTimeout: '3s' } });
  const { host, agent, uuids } = node;
  onTestFinished(() => void (host.tree.behaviour = {}));
  host.tree.behaviour = { hang: 'unkillable' };
  await expectReasons(node, [['ProbeHung'], ['ProbeHung'], ['ProbeHung']]);
  const calls = host.tree.smiCalls();

  host.logXid(uuids[0], 119);
  host.dropOffBus(uuids[1]);
  const { pid } = host.startProcess(uuids[2], { command: 'python3' });
  await expectReasons(node, [['FatalXid', 'ProbeHung'], ['FellOffBus'], ['ProbeHung']]);
  await expect.poll(async () => (await report(node)).gpus[2].holders).toMatchObject([{ pid }]);
  expect(await give(node, { action: 'Reset' })).toMatchObject({
    state: 'Refused',
    message: expect.stringContaining('did not return'),
  });
  await afterReadings(agent, 'nvidia-smi', 3);
  expect(host.tree.smiCalls()).toEqual(calls);
  expect(
    await agent.metric('gpuwarden_collection_failures_total', { collector: 'nvidia-smi' }),
  ).toBeGreaterThan(2);

  host.tree.behaviour = {};
  await expectReasons(node, [['FatalXid'], ['FellOffBus'], []]);
});

test("a read of the driver's files that blocks stalls no other check", async () => {
  const node = await cluster.addNode({ agent: { probeTimeout: '3s' } });
  const information = node.host.tree.path('proc/driver/nvidia/gpus/0000:3b:00.0/information');
  rmSync(information);
  execaSync('mkfifo', [information]);
  await expect.poll(async () => reasonsOf(await report(node))).toEqual(['ProbeHung']);
  await afterReadings(node.agent, 'procfs', 6);
  node.host.dropOffBus(node.uuids[1]);
  await expectReasons(node, [[], ['FellOffBus']]);
  expect(await node.agent.stop('SIGTERM')).toBe(0);
});

test('one reading of all ones, as during a reset by hand, is no loss', async () => {
  const node = await cluster.addNode({ agent: { lossGrace: '1h' } });
  const path = 'sys/bus/pci/devices/0000:3b:00.0/config';
  const config = readFileSync(node.host.tree.path(path));
  node.host.tree.write(path, Buffer.alloc(64, 0xff));
  await expectReasons(node, [['ReadingPending'], []]);
  node.host.tree.write(path, config);
  await expectReasons(node, [[], []]);
});

test('a scrape runs no nvidia-smi, and a value that cannot be read has no series', async () => {
  const node = await cluster.addNode({ agent: false });
  node.host.setReading(node.uuids[1], 'power.draw', '[N/A]');
  await node.agent.start({ checkInterval: '1h' });
  await expect
    .poll(() => node.agent.series('gpuwarden_gpu_power_watts'))
    .toMatchObject([{ labels: { uuid: node.uuids[0] }, value: 69.85 }]);
  const calls = node.host.tree.smiCalls();
  const health = await node.agent.series('gpuwarden_gpu_health', { uuid: node.uuids[0] });
  expect(Object.fromEntries(health.map(({ labels, value }) => [labels.health, value]))).toEqual({
    Healthy: 1,
    Degraded: 0,
    Faulty: 0,
    Lost: 0,
    Unknown: 0,
  });
  expect(await node.agent.metric('gpuwarden_gpu_memory_size_bytes')).toBe(81559 * 2 ** 20);
  expect(node.host.tree.smiCalls()).toEqual(calls);

  const page = async (address) => (await fetch(`http://${address}/metrics`)).text();
  expect(await page(node.agent.metricsAddress)).not.toMatch(/process_|collection/);
  expect(await page(node.agent.probeAddress)).toMatch(/^process_resident_memory_bytes \d+/m);
  expect(await page(node.agent.probeAddress)).not.toContain('gpuwarden_gpu_');
});

test('a GpuNode has no managedFields, also once its spec has been written', async () => {
  const node = await cluster.addNode();
  await give(node, { action: 'Reset', bootId: 'an earlier boot' });
  const { metadata } = await cluster.get('gpuNodes', node.name);
  expect(metadata.managedFields).toBeUndefined();
  expect(metadata.ownerReferences).toMatchObject([{ kind: 'Node', name: node.name }]);
});

test('a deleted GpuNode is made again, with its findings', async () => {
  const node = await cluster.addNode();
  node.host.logXid(node.uuids[0], 48);
  await expectReasons(node, [['FatalXid'], []]);
  await cluster.delete('gpuNodes', node.name);
  await expectReasons(node, [['FatalXid'], []]);
});

test('an order from another boot, an expired one, or one for a stranger is refused', async () => {
  const node = await cluster.addNode();
  const orders = [
    [{ bootId: 'an earlier boot' }, 'has rebooted'],
    [{ expiresAt: '2020-01-01T00:00:00Z' }, 'expired'],
    [{ uuid: 'GPU-00000000-0000-0000-0000-000000000000' }, 'is not on this host'],
  ];
  for (const [order, message] of orders) {
    expect(await give(node, { action: 'Reset', ...order })).toMatchObject({
      state: 'Refused',
      message: expect.stringContaining(message),
    });
  }
  await node.agent.start({ mode: 'observe' });
  expect(await give(node, { action: 'Reset' })).toMatchObject({
    state: 'Refused',
    message: expect.stringContaining('observe'),
  });
  expect(resetsOn(node)).toEqual([]);
});

test('a removal is no loss, drops its series, can be repeated, and is undone by a rescan', async () => {
  const node = await cluster.addNode({ agent: { lossGrace: 0 } });
  const [uuid, last] = node.uuids;
  for (const order of [{}, {}, { uuid: last }]) {
    expect(await give(node, { action: 'Remove', ...order })).toMatchObject({ state: 'Succeeded' });
  }
  expect(node.host.tree.smiCalls().filter((call) => call.endsWith(' -r'))).toEqual([
    'drain -p 0000:3b:00.0 -r',
  ]);
  expect([node.host.tree.bound(), node.host.tree.read('dev/nvidia0')]).toEqual([[], undefined]);
  await node.agent.start({ lossGrace: 0 });
  await afterReadings(node.agent, 'sysfs');
  expect((await report(node)).gpus).toMatchObject([
    { presence: 'Removed', findings: [] },
    { presence: 'Removed', findings: [] },
  ]);
  expect(await node.agent.series('gpuwarden_gpu_health')).toEqual([]);

  await give(node, { action: 'Rescan' });
  await expect
    .poll(() => node.agent.metric('gpuwarden_gpu_health', { uuid, health: 'Healthy' }))
    .toBe(1);
});

test('an agent with AMD GPUs refuses to reset, remove or rescan them', async () => {
  const node = await cluster.addNode({ vendor: 'AMD' });
  for (const action of ['Reset', 'Remove', 'Rescan']) {
    expect(await give(node, { action })).toMatchObject({
      state: 'Refused',
      message: expect.stringMatching(/^gpuwarden does not .* AMD GPU/),
    });
  }
});
