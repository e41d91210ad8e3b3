import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { scratchFile } from '../support/cli.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';
import { standaloneHost } from '../support/standalone.ts';

const nodeOverrides = JSON.stringify([
  {
    nodeSelector: 'strict',
    settings: { policy: { reasons: { NvLinkDown: 'Taint' }, customChecks: { trial: 'Observe' } } },
  },
]);
const cluster = new TestCluster({ controller: { nodeOverrides, repeatFaults: 1 } });

/** Fails while the host has a file of its name, and cannot run while it has one called broken. */
function fileCheck(name, faultClass, rest = {}) {
  const script = 'cd "$HOST_ROOT"; test -e broken && exit 3; date +%N; test ! -e "$0$GPU_MINOR"';
  return { name, faultClass, command: ['sh', '-c', script, name], interval: '100ms', ...rest };
}
const configOf = (settings) => ({ config: scratchFile(stringify(settings)) });

test('a slowdown counts only once it lasts, survives a restart, and ends when it does', async () => {
  const node = await cluster.addNode({ agent: { degradedGrace: '1h' } });
  const {
    host,
    agent,
    uuids: [uuid],
  } = node;
  host.setReading(uuid, 'clocks_throttle_reasons.active', '0x0000000000000048');
  host.setReading(uuid, 'temperature.gpu.tlimit', '-3');
  await expect
    .poll(() => agent.metric('gpuwarden_gpu_slowdown', { uuid, cause: 'hw_thermal_slowdown' }))
    .toBe(1);
  await afterReadings(agent, 'nvidia-smi');
  expect(await agent.series('gpuwarden_gpu_finding')).toEqual([]);

  await agent.start({ degradedGrace: '700ms' });
  const { findings } = await cluster.expectGpu(uuid, {
    health: 'Degraded',
    findings: [{ reason: 'ThermalSlowdown' }, { reason: 'HighTemperature' }],
  });
  await agent.start({ degradedGrace: '1h' });
  expect((await cluster.report(node)).gpus[0].findings).toEqual(findings);
  host.setReading(uuid, 'clocks_throttle_reasons.active', undefined);
  host.setReading(uuid, 'temperature.gpu.tlimit', undefined);
  await cluster.expectGpu(uuid, { health: 'Healthy' });
  await cluster.expectNoAlarm([uuid]);
});

test("links that come up worse after a reboot are found, and held only where a node's own policy says so", async () => {
  const flags = { degradedGrace: 0, linkCheckInterval: '300ms' };
  const node = await cluster.addNode({ gpus: 3, agent: false });
  const { host, agent, uuids } = node;
  for (const uuid of uuids) host.setReading(uuid, 'nvlinks', '1100');
  await agent.start(flags);
  await expect
    .poll(async () => (await cluster.report(node)).gpus[2].bestLinks)
    .toEqual({ pcieWidth: 16, pcieGeneration: 5, nvlinks: 2 });

  await agent.stop();
  host.setReading(uuids[0], 'nvlinks', '1000');
  host.setReading(uuids[1], 'pcie.link.width.current', '4');
  host.setReading(uuids[2], 'mig.mode.current', 'Enabled');
  host.setReading(uuids[2], 'mig.mode.pending', 'Enabled');
  await host.reboot();
  await agent.start(flags);
  await cluster.expectReasons(node, [['NvLinkDown'], ['PcieLinkNarrow'], []]);
  await cluster.expectNoAlarm(uuids);

  await cluster.label(node, { strict: 'yes' });
  await cluster.expectTaints(node, ['gpu-0 unhealthy=NvLinkDown:NoSchedule']);
  host.setReading(uuids[0], 'nvlinks', '1100');
  await cluster.expectTaints(node, []);
});

test('a stopped NVSwitch manager keeps new work off, spares running work, and is not held against the GPU', async () => {
  const node = await cluster.addNode({ gpus: 1, agent: { degradedGrace: '700ms' } });
  const [uuid] = node.uuids;
  const pod = await cluster.runPod(uuid);
  node.host.setReading(uuid, 'fabric.state', 'In Progress');
  await cluster.expectTaints(node, ['gpu-0 unhealthy=NvLinkFabricDown:NoSchedule']);
  node.host.setReading(uuid, 'fabric.state', '[Unknown Error]');
  await afterReadings(node.agent, 'nvidia-smi');
  await cluster.afterFullPass(uuid);
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=NvLinkFabricDown:NoSchedule']);
  node.host.setReading(uuid, 'fabric.state', 'Completed');
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [], faultTimes: [] });
  expect([await cluster.isRunning(pod), resetsOn(node)]).toEqual([true, []]);
});

test('InfiniBand ports that drop, slow down or flap are Events on the Node, and one with no cable is not', async () => {
  const flags = { degradedGrace: 0, linkCheckInterval: '200ms' };
  const node = await cluster.addNode({ gpus: 1, agent: false });
  const { host, agent } = node;
  host.setPort('mlx5_0', { state: '1: DOWN', rate: 10 });
  for (const device of ['mlx5_1', 'mlx5_2', 'mlx5_3']) host.setPort(device, { losses: 100 });
  await agent.start(flags);
  await afterReadings(agent, 'infiniband');
  await cluster.expectNodeReasons(node, []);

  await agent.stop();
  host.setPort('mlx5_1', { state: '1: DOWN', losses: 101 });
  await agent.start(flags);
  host.setPort('mlx5_2', { rate: 100, losses: 100 });
  host.setPort('mlx5_3', { losses: 103 });
  await cluster.expectEvent(node.name, /^InfinibandPortDown: 2 of 3 .*down: mlx5_1\/1 \(DOWN\)$/);
  await cluster.expectEvent(node.name, /^InfinibandPortSlow: .*mlx5_2\/1 runs at 100 Gb\/s/);
  await cluster.expectEvent(node.name, /^InfinibandPortFlapping: InfiniBand port mlx5_3\/1 has/);
  expect(await agent.metric('gpuwarden_infiniband_port_active', { port: 'mlx5_1/1' })).toBe(0);
  await cluster.expectNoAlarm(node.uuids);
});

test("the expected GPU count follows the Node's labels, and a driver mismatch is the node's", async () => {
  const overrides = [{ nodeSelector: 'size=big', settings: { expectedGpus: 8 } }];
  const node = await cluster.addNode({ agent: configOf({ nodeOverrides: overrides }) });
  await cluster.label(node, { size: 'big' });
  await cluster.expectEvent(node.name, /^GpuCountLow: The node should have 8 GPUs, and shows 2/);
  await cluster.label(node, { size: null });
  await cluster.expectNodeReasons(node, []);

  const output =
    'Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 570.124';
  node.host.tree.behaviour = { failure: { exitCode: 18, output } };
  await expect
    .poll(() => node.agent.metric('gpuwarden_node_finding', { reason: 'DriverMismatch' }))
    .toBe(1);
  await cluster.expectNoAlarm(node.uuids);
  node.host.tree.behaviour = {};
  await cluster.expectNodeReasons(node, []);
});

test("a workload's fault clears by itself, but not while its check is broken or has yet to run", async () => {
  const flags = configOf({ customChecks: [fileCheck('disk', 'workload')] });
  const node = await cluster.addNode({ agent: flags });
  const {
    host: { tree },
    agent,
  } = node;
  const taints = [0, 1].map((minor) => `gpu-${minor} unhealthy=WorkloadCheckFailed:NoSchedule`);
  tree.write('disk', '');
  await cluster.expectTaints(node, taints);
  expect(await cluster.controller.metric('gpuwarden_budget_used_gpus', { class: 'Workload' })).toBe(
    2,
  );
  const writes = await cluster.countWrites('gpuNodes', node.name);
  await afterReadings(agent, 'sysfs', 3);
  expect(writes()).toBe(0);

  tree.write('broken', '');
  await expect
    .poll(() => agent.metric('gpuwarden_custom_check_status', { check: 'disk', status: 'error' }))
    .toBe(1);
  rmSync(tree.path('disk'));
  await agent.stop();
  await node.host.reboot();
  await agent.start(flags);
  await cluster.expectNodeReasons(node, ['WorkloadCheckFailed', 'CustomCheckError']);
  await cluster.afterFullPass(node.uuids[0]);
  expect(await cluster.taints(node)).toEqual(taints);
  rmSync(tree.path('broken'));
  await cluster.expectTaints(node, []);
});

test("the hardware's fault holds only its GPU, until a person releases it; a check on trial holds nothing", async () => {
  const customChecks = [
    fileCheck('cable', 'hardware', { scope: 'gpu' }),
    fileCheck('trial', 'hardware'),
  ];
  const node = await cluster.addNode({
    labels: { strict: 'yes' },
    agent: configOf({ customChecks }),
  });
  const {
    host: { tree },
    uuids: [other, uuid],
  } = node;
  const taints = ['gpu-1 unhealthy=HardwareCheckFailed:NoSchedule'];
  tree.write('trial', '');
  await cluster.expectEvent(node.name, /^HardwareCheckFailed: The check trial failed/);
  await cluster.expectNoAlarm([other]);
  tree.write('cable1', '');
  await cluster.expectTaints(node, taints);

  rmSync(tree.path('cable1'));
  await cluster.expectGpu(uuid, { findings: [] });
  await cluster.afterFullPass(uuid);
  expect([await cluster.taints(node), resetsOn(node)]).toEqual([taints, []]);
  await cluster.patch('gpus', uuid.toLowerCase(), {
    spec: { releasedAt: new Date().toISOString() },
  });
  await cluster.expectTaints(node, []);
});

test('PCIe replays that grow degrade a GPU, and a high total that stands still does not', async () => {
  const flags = { linkCheckInterval: '200ms', checkInterval: '200ms' };
  const { host, uuids, agent } = await standaloneHost(flags);
  for (const uuid of uuids) host.setReading(uuid, 'Replays Since Reset', '9000');
  await agent.start();
  await expect
    .poll(() => agent.metric('gpuwarden_check_success', { check: 'pcie-replays' }))
    .toBe(1);

  host.setReading(uuids[1], 'Replays Since Reset', '9174');
  host.setReading(uuids[0], 'Replays Since Reset', '9600');
  await expect
    .poll(() => agent.series('gpuwarden_gpu_finding'))
    .toMatchObject([{ labels: { uuid: uuids[0], reason: 'PcieReplays' } }]);
});
