// Living beside the GPU Operator's driver upgrades, and the DRA driver's own health check.
import { readdirSync, readlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DRIVER_ROOT } from '../../lab/hardware/host-tree.ts';
import { DRIVER_UPGRADE_LABEL } from '../../vendors/nvidia/kubernetes/gpu-operator.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({
  controller: { schedulerSettle: '100ms', leftoverGrace: 0, tainting: '!untainted' },
});

const setStep = (node, step) => cluster.label(node, { [DRIVER_UPGRADE_LABEL]: step });
const UPGRADING = [['DriverUpgrade'], ['DriverUpgrade']];
const COUNTING = JSON.stringify([
  {
    name: 'counts',
    command: ['sh', '-c', 'echo >> "$HOST_ROOT/runs"'],
    faultClass: 'hardware',
    interval: '100ms',
  },
]);

/** Returns once a probe that was under way has ended. */
async function beginUpgrade(node, step = 'cordon-required') {
  await setStep(node, step);
  await expect
    .poll(() => node.agent.metric('gpuwarden_driver_upgrade_start_timestamp_seconds'))
    .toBeDefined();
  await afterReadings(node.agent, 'nvidia-smi', 1);
}

function openFilesOf({ process: { pid } }) {
  const targetOf = (link) => {
    try {
      return readlinkSync(`/proc/${pid}/${link}`);
    } catch {
      return 'closed meanwhile';
    }
  };
  return ['cwd', ...readdirSync(`/proc/${pid}/fd`).map((descriptor) => `fd/${descriptor}`)].map(
    targetOf,
  );
}

test('a rolling driver upgrade holds nothing, and each node is left alone during its turn only', async () => {
  const agent = { customChecks: COUNTING, linkCheckInterval: '300ms', bootGrace: '1s' };
  const nodes = [await cluster.addNode({ agent: false }), await cluster.addNode({ agent: false })];
  for (const node of nodes) {
    // As under the GPU Operator, the agent finds nvidia-smi in the driver's own root.
    node.host.tree.driver = 'container';
    await node.agent.start({ ...agent, nvidiaSmi: undefined });
    for (const uuid of node.uuids) await cluster.expectGpu(uuid, { health: 'Healthy' });
    await setStep(node, 'upgrade-required');
  }

  for (const node of nodes) {
    const {
      host,
      host: { tree },
    } = node;
    const activity = () => [tree.smiCalls().length, tree.read('runs')];
    const whileWaiting = activity();
    await afterReadings(node.agent, 'nvidia-smi');
    expect(activity()[0]).toBeGreaterThan(whileWaiting[0]);

    await beginUpgrade(node);
    const before = activity();
    await setStep(node, 'pod-restart-required');
    await node.plugin.stop();
    tree.unloadDriver();
    host.logKernel('NVRM: API mismatch: the client has the version 590.48.01, but');
    await afterReadings(node.agent, 'procfs');
    const driverFiles = new RegExp(`${DRIVER_ROOT}|/proc/driver|/dev/nvidia`);
    expect(openFilesOf(node.agent)).not.toContainEqual(expect.stringMatching(driverFiles));

    tree.loadDriver(tree.plugged().toReversed());
    host.logKernel('NVRM: GPU 0000:3b:00.0: RmInitAdapter failed! (0x62:0x40:1860)');
    await setStep(node, 'validation-required');
    await node.plugin.start();
    const validator = host.startProcess(node.uuids[0], { command: 'vectorAdd' });
    await expect
      .poll(() => node.agent.series('gpuwarden_gpu_holders', { kind: 'Workload' }))
      .toContainEqual(expect.objectContaining({ value: 1 }));
    await cluster.expectReasons(node, UPGRADING);
    await cluster.afterFullPass(node.uuids[0]);
    expect(activity()).toEqual(before);
    await validator.stop();
    await afterReadings(node.agent, 'holders');

    await setStep(node, 'upgrade-done');
    await cluster.expectGpu(node.uuids[0], {
      health: 'Healthy',
      minor: 1,
      devices: [{ device: 'gpu-1' }],
    });
    await cluster.expectNodeReasons(node, []);
    await expect.poll(() => tree.read('runs')).not.toBe(before[1]);
  }
  const uuids = nodes.flatMap((node) => node.uuids);
  await cluster.expectNoAlarm(uuids);
  const names = [...uuids.map((uuid) => uuid.toLowerCase()), ...nodes.map(({ name }) => name)];
  const events = (await cluster.list('events')).filter(({ involvedObject }) =>
    names.includes(involvedObject.name),
  );
  expect(new Set(events.map(({ type, reason }) => `${type} ${reason}`))).toEqual(
    new Set(['Normal DriverUpgrade']),
  );
});

test('during an upgrade a real fault is still held, but no order is given or obeyed until it is over', async () => {
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  await beginUpgrade(node, 'pod-restart-required');
  const calls = node.host.tree.smiCalls();
  node.host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, {
    repair: { message: expect.stringContaining('upgrading the driver') },
  });
  await cluster.afterFullPass(uuid);
  const { spec, status } = await cluster.get('gpuNodes', node.name);
  expect(spec?.order).toBeUndefined();

  const order = {
    id: 'late',
    action: 'Rescan',
    uuid,
    bootId: status.bootId,
    expiresAt: '2100-01-01T00:00:00Z',
  };
  await cluster.patch('gpuNodes', node.name, { spec: { order } });
  await expect
    .poll(async () => (await cluster.report(node)).orderResults)
    .toMatchObject([{ state: 'Refused' }]);
  expect(node.host.tree.smiCalls()).toEqual(calls);
  await setStep(node, 'upgrade-done');
  await cluster.expectEvent(uuid, /^Undrained/);
});

test('an upgrade that overruns or fails is reported, timed from its start across a reboot', async () => {
  const node = await cluster.addNode();
  await beginUpgrade(node, 'drain-required');
  await cluster.expectNodeReasons(node, ['DriverUpgrade']);
  const [{ since }] = (await cluster.report(node)).findings;
  const calls = node.host.tree.smiCalls();

  await node.agent.stop();
  await node.host.reboot();
  await node.agent.start({ driverUpgradeTimeout: '1s' });
  await cluster.expectEvent(
    node.name,
    new RegExp(`^DriverUpgradeOverrun: .* began at ${since} is still at drain-required`),
  );
  await node.agent.start();
  await cluster.expectNodeReasons(node, ['DriverUpgrade']);
  await setStep(node, 'upgrade-failed');
  await cluster.expectNodeReasons(node, ['DriverUpgradeOverrun', 'DriverUpgrade']);
  expect(node.host.tree.smiCalls()).toEqual(calls);
  await cluster.expectNoAlarm(node.uuids);
});

test("the DRA driver's taints are shown, start no hold, and go with one restart after the repair", async () => {
  const node = await cluster.addNode({ gpus: 3 });
  const {
    host,
    plugin,
    uuids: [lost, repaired, bystander],
  } = node;
  const key = 'gpu.nvidia.com/gpu-lost';
  const pod = await cluster.runPod(bystander);
  await plugin.taint(node.uuids, key);
  await cluster.expectGpu(bystander, {
    health: 'Healthy',
    driverTaints: [{ key, effect: 'NoSchedule' }],
  });
  await cluster.expectEvent(bystander, /^DriverTaint: .*gpu-lost:NoSchedule/);
  await cluster.expectNoAlarm(node.uuids);
  expect(await cluster.controller.series('gpuwarden_driver_taint', { key })).toHaveLength(3);

  const gpu = host.gpu(lost);
  host.tree.unbind(gpu.pciAddress);
  await cluster.expectGpu(lost, { health: 'Lost' });
  host.logXid(repaired, 48);
  await cluster.expectGpu(repaired, {
    holds: [],
    pluginRestart: { message: expect.stringContaining(`${lost} is Lost`) },
  });
  expect(
    await cluster.controller.series('gpuwarden_plugin_restart_start_timestamp_seconds'),
  ).toHaveLength(1);
  expect(plugin.starts).toBe(1);

  host.tree.bind(gpu);
  await expect.poll(() => plugin.starts).toBe(2);
  await expect.poll(() => cluster.controller.series('gpuwarden_driver_taint')).toEqual([]);
  await cluster.expectNoAlarm([bystander]);
  expect([plugin.starts, await cluster.taints(node), await cluster.isRunning(pod)]).toEqual([
    2,
    [],
    true,
  ]);
});

test('a GPU that the DRA driver dropped is published again after its repair; otherwise nothing is restarted', async () => {
  const node = await cluster.addNode();
  const [unmarked, dropped] = node.uuids;
  node.host.logXid(unmarked, 48);
  await cluster.expectEvent(unmarked, /^Undrained/);
  await cluster.afterFullPass(unmarked);
  expect(node.plugin.starts).toBe(1);

  await node.plugin.drop(dropped);
  node.host.logXid(dropped, 48);
  await cluster.expectEvent(dropped, /^PluginRestarted/);
  await expect.poll(() => node.plugin.starts).toBe(2);
  expect(resetsOn(node)).toHaveLength(2);
});

test('the plugin is not restarted while its taint is all that keeps pods off a faulty GPU', async () => {
  const node = await cluster.addNode();
  const [repaired, unguarded] = node.uuids;
  await node.plugin.taint(node.uuids, 'gpu.nvidia.com/xid', '48');
  const holder = node.host.startProcess(repaired, { command: 'Xorg' });
  node.host.logXid(repaired, 48);
  await cluster.expectGpu(repaired, { repair: { step: 'WaitForHolders' } });
  await cluster.label(node, { untainted: 'yes' });
  await cluster.afterFullPass(repaired);
  node.host.logXid(unguarded, 64);
  await cluster.expectGpu(unguarded, { deferred: [{ cause: 'TaintingOff' }] });
  await holder.stop();
  await cluster.expectGpu(repaired, {
    holds: [],
    pluginRestart: { message: expect.stringContaining(`keeps pods off ${unguarded}`) },
  });
  expect(node.plugin.starts).toBe(1);

  await cluster.label(node, { untainted: null });
  await expect.poll(() => node.plugin.starts).toBe(2);
  expect(await cluster.taints(node)).toEqual(['gpu-1 unhealthy=RemapFailure:NoSchedule']);
});
