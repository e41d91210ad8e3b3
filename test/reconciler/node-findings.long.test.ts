import { expect, onTestFinished, test } from 'vitest';
import { addCheck, PASS } from '../support/active-checks.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();

const PORT_DOWN = 'InfinibandPortDown';
const AGENT = { degradedGrace: 0, linkCheckInterval: '500ms', checkInterval: '2s' };
const OPEN = 'gpuwarden_open_finding_start_timestamp_seconds';

const raising = (reason, action) => ({ policy: `{reasons: {${reason}: ${action}}}` });
const cli = async (...args) => (await commandsFor(cluster).attempt(...args)).stdout;
const openOn = async (controller, { name }) =>
  (await controller.series(OPEN, { node: name })).map(
    ({ labels }) => `${labels.reason} held=${labels.held}`,
  );

async function cutPort(node) {
  node.host.setPort('mlx5_0');
  await expect.poll(async () => (await cluster.report(node)).infinibandPorts).toHaveLength(1);
  node.host.setPort('mlx5_0', { state: '1: DOWN' });
  await cluster.expectNodeReasons(node, [PORT_DOWN]);
}

test("by default a server's fault is shown and alerts, and all other work goes on", async () => {
  const { controller, node, ask, expectSettled } = await fabricSetUp(cluster, {
    builtIn: 1,
    agent: AGENT,
  });
  const [uuid] = node.uuids;
  await cutPort(node);
  await expect.poll(() => openOn(controller, node)).toEqual([`${PORT_DOWN} held=false`]);
  const page = async (path) => (await fetch(`http://${controller.metricsAddress}/${path}`)).text();
  for (const text of [await cli('status'), await page('')]) expect(text).toContain(PORT_DOWN);
  for (const text of [
    await cli('explain', node.name),
    await cli('explain', uuid),
    await page(`explain/node/${node.name}`),
  ])
    expect(text).toContain('mlx5_0/1 (DOWN)');
  await cluster.expectNoAlarm(node.uuids);

  await ask(1);
  await expectSettled(1);
  const check = await addCheck(cluster, {}, () => PASS);
  await check.expectStatus({ passed: 2 });
  node.host.logXid(uuid, 48);
  await expect.poll(() => resetsOn(node)).toEqual([`--gpu-reset -i ${uuid}`]);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
  await cli('drain', node.name, '--reason', 'test');
  await cluster.expectGpu(uuid, { reason: 'Maintenance' });
  await cli('undrain', node.name);
  await cluster.expectTaints(node, []);
  await cluster.runPod(uuid);
  expect(await openOn(controller, node)).toEqual([`${PORT_DOWN} held=false`]);

  await cli('silence', node.name, '--reason', PORT_DOWN, '--for', '1h');
  onTestFinished(async () => {
    for (const { metadata } of await cluster.list('silences'))
      await cluster.delete('silences', metadata.name);
  });
  await expect.poll(() => openOn(controller, node)).toEqual([]);
});

test('a Faulty server takes nothing out by default either', async () => {
  const controller = await cluster.startController();
  const node = await cluster.addNode({ gpus: 1 });
  node.host.logKernel(
    'EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 slot:0 page:0x12345 offset:0x0 grain:32)',
  );
  await expect.poll(() => openOn(controller, node)).toEqual(['UncorrectedMemoryError held=false']);
  await cluster.expectNoAlarm(node.uuids);
  expect(await cluster.isRunning(await cluster.runPod(node.uuids[0]))).toBe(true);
  expect(await cli('explain', node.name)).toContain('DIMM_A1');
});

test('raised, it drains the node, swaps and resets nothing, and ends with the fault or by undrain', async () => {
  const { controller, node, ask, attached, changes, expectSettled } = await fabricSetUp(cluster, {
    flags: { ...raising(PORT_DOWN, 'Drain'), repeatFaults: 2 },
    agent: AGENT,
  });
  await ask(1);
  await expectSettled(1);
  const [uuid] = attached();
  const pod = await cluster.runPod(uuid);
  const held = { health: 'Healthy', remedy: 'None', holds: [{ reason: PORT_DOWN }] };
  await cutPort(node);
  await cluster.expectGpu(uuid, held);
  await cluster.expectGone(pod);
  expect(await openOn(controller, node)).toEqual([`${PORT_DOWN} held=true`]);
  expect(await cli('explain', uuid)).toContain(`The end of the finding on ${node.name}`);
  node.host.setPort('mlx5_0');
  await cluster.expectTaints(node, []);

  await cutPort(node);
  await cluster.expectGpu(uuid, held);
  await cli('undrain', node.name);
  await cluster.expectTaints(node, []);
  await cluster.afterFullPass(uuid);
  expect(await cluster.gpu(uuid)).toMatchObject({ holds: [], faultTimes: [] });
  expect([resetsOn(node), changes().length, attached()]).toEqual([[], 1, [uuid]]);
});

test('of nine servers that fail at once, the budget holds two, and the next when one is repaired', async () => {
  const flags = { ...raising(PORT_DOWN, 'Taint'), budgetGpus: 5 };
  const controller = await cluster.startController(flags);
  const agent = { ...AGENT, checkInterval: '1m', linkCheckInterval: '2s' };
  const nodes = [];
  for (let count = 0; count < 9; count++) nodes.push(await cluster.addNode({ agent }));
  const heldNodes = async () => {
    const taints = await Promise.all(nodes.map((node) => cluster.taints(node)));
    return nodes.filter((_, place) => taints[place].length > 0);
  };
  const waiting = async () =>
    (await controller.series('gpuwarden_deferral_start_timestamp_seconds', { cause: 'Budget' }))
      .length;
  await Promise.all(nodes.map(cutPort));
  await expect.poll(waiting).toBe(14);
  await expect.poll(heldNodes).toHaveLength(2);
  expect(await controller.metric('gpuwarden_held_gpus')).toBe(4);

  const [repaired] = await heldNodes();
  repaired.host.setPort('mlx5_0');
  await cluster.expectTaints(repaired, []);
  await expect.poll(waiting).toBe(12);
  await expect.poll(heldNodes).toHaveLength(2);
});
