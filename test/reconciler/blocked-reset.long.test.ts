// Resets that cannot succeed, what only looks like them, and the GPU Operator's work meanwhile.
import { describe, expect, test } from 'vitest';
import {
  DRIVER_UPGRADE_LABEL,
  MIG_STATE_LABEL,
} from '../../vendors/nvidia/kubernetes/gpu-operator.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';

// With this delay, a blocked reset is given up after three seconds.
const PATIENCE_MS = 3000;
const FLAGS = { retryDelay: '50ms', schedulerSettle: '100ms', leftoverGrace: '1h' };
const DCGM = 'nvidia-dcgm.service';
const SWITCH_MANAGER = { command: 'nv-fabricmanager', unit: 'nvidia-fabricmanager.service' };
const PLUGIN_LABEL = 'nvidia.com/gpu.deploy.device-plugin';

const cluster = new TestCluster();

async function setUp({ agent = {}, flags = {} } = {}) {
  await cluster.startController({ ...FLAGS, evictionNodes: 1000, ...flags });
  const node = await cluster.addNode({ agent });
  return { node, host: node.host, uuid: node.uuids[0] };
}

const conditionOf = async (node) =>
  (await cluster.get('nodes', node.name)).status.conditions.find(
    ({ type }) => type === 'GpuRebootRequired',
  );
const stopsOn = ({ host }) => host.tree.read('smi/chroots')?.match(/systemctl stop/g)?.length ?? 0;

function expectHandOff(node, pattern) {
  const message = expect.stringMatching(pattern);
  return expect
    .poll(() => conditionOf(node))
    .toMatchObject({ status: 'True', reason: 'ResetFailed', message });
}

const expectBack = (uuid) =>
  cluster.expectGpu(uuid, { health: 'Healthy', holds: [], faultTimes: [expect.any(String)] });

async function expectBackWithoutReboot(node, uuid) {
  await expectBack(uuid);
  expect(await conditionOf(node)).toBeUndefined();
}

/** Returns once the repair has been at this step for longer than a blocked one is given. */
async function expectStillWaiting(uuid, step) {
  const { repair } = await cluster.expectGpu(uuid, { repair: { step } });
  await expect
    .poll(() => Date.now() - Date.parse(repair.stepStartedAt))
    .toBeGreaterThan(PATIENCE_MS);
  await cluster.afterFullPass(uuid);
  expect((await cluster.gpu(uuid)).repair.step).toBe(step);
}

describe('a reset that cannot succeed', () => {
  test.each([
    [
      'modeset',
      (host) => host.tree.loadDrm({ modeset: true }),
      /nvidia_drm has modeset=1.*modeset=0/,
    ],
    [
      'NVLink peers',
      (host) => (host.tree.behaviour = { resetsTogether: true }),
      /NVLink peers.*drain them all/,
    ],
    [
      'MIG in a vGPU guest',
      (host, uuid) => {
        host.tree.behaviour = { isVgpuGuest: true };
        host.tree.write('proc/cpuinfo', 'flags\t\t: fpu hypervisor\n');
        for (const mode of ['current', 'pending'])
          host.setReading(uuid, `mig.mode.${mode}`, 'Enabled');
      },
      /as no vGPU guest can/,
    ],
  ])('because of %s is ordered once, and the neighbour works on', async (_, block, why) => {
    const { node, host, uuid } = await setUp();
    const neighbour = await cluster.runPod(node.uuids[1]);
    host.daemons.start(DCGM, 'nv-hostengine');
    block(host, uuid);
    const { modules } = host.tree;
    host.logXid(uuid, 119);
    await expectHandOff(node, why);
    await cluster.afterFullPass(uuid);

    expect([stopsOn(node), host.daemons.isRunning(DCGM)]).toEqual([1, true]);
    expect(new Set(resetsOn(node))).toEqual(new Set([`--gpu-reset -i ${uuid}`]));
    expect([await cluster.isRunning(neighbour), host.tree.modules]).toEqual([true, modules]);
  });

  test('because of a client that nobody sees is ordered four times, and ends with the reboot', async () => {
    const agent = { rebootCommand: '[/usr/bin/touch, /sentinel]' };
    const { node, host, uuid } = await setUp({ agent });
    host.daemons.start(DCGM, 'nv-hostengine');
    host.tree.behaviour = { unseenClient: 'stays' };
    host.logXid(uuid, 119);
    await expectHandOff(node, /each of 4 tries: .* no process has it open/);
    await expect.poll(() => host.tree.read('sentinel')).toBeDefined();
    expect(stopsOn(node)).toBe(4);

    await node.agent.stop();
    await host.reboot();
    await node.agent.start(agent);
    await expectBack(uuid);
  });

  test('because of a daemon waits for the workload first, stops nothing, and goes on once a person stops it', async () => {
    const { node, host, uuid } = await setUp();
    host.daemons.start(DCGM, 'nv-hostengine');
    const daemon = host.startProcess(uuid, SWITCH_MANAGER);
    const job = host.startProcess(uuid, { command: 'python3' });
    await afterReadings(node.agent, 'holders');
    host.logXid(uuid, 119);
    await expectStillWaiting(uuid, 'WaitForHolders');

    const endedAt = Date.now();
    await job.stop();
    await expectHandOff(node, `process ${daemon.pid} \\(nv-fabricmanage.*never stops. Stop it`);
    expect(Date.now() - endedAt).toBeGreaterThanOrEqual(PATIENCE_MS);
    expect([daemon.hasExited, stopsOn(node), resetsOn(node)]).toEqual([false, 0, []]);

    await daemon.stop();
    await expectBack(uuid);
    expect(await conditionOf(node)).toMatchObject({ status: 'False', reason: 'NoRebootNeeded' });
  });

  test('on a fabric GPU asks for the reboot, since the same would block a swap', async () => {
    const { node, uuids, changes, statuses } = await attachedGpus(cluster, 1, { flags: FLAGS });
    node.host.startProcess(uuids[0], { command: 'Xorg' });
    node.host.logXid(uuids[0], 119);
    await expectHandOff(node, /Xorg/);
    await cluster.afterFullPass(uuids[0]);
    expect([changes(), await statuses()]).toMatchObject([['attach'], [{ state: 'Online' }]]);
  });
});

describe('no reboot is asked for', () => {
  test('for a passing refusal on driver 595 with modeset, and the monitors are stopped once', async () => {
    const { node, host, uuid } = await setUp();
    for (const uuid of node.uuids) host.setReading(uuid, 'driver_version', '595.45.04');
    host.tree.loadDrm({ modeset: true });
    host.daemons.start(DCGM, 'nv-hostengine');
    host.tree.behaviour = { unseenClient: 2 };
    host.logXid(uuid, 119);
    await expectBackWithoutReboot(node, uuid);
    expect([stopsOn(node), resetsOn(node).length]).toEqual([1, 3]);
  });

  test("for someone's nvidia-smi, or for a refusal that outlasts an order, with nvidia_drm but no modeset", async () => {
    const { node, host, uuid } = await setUp();
    host.tree.loadDrm({ modeset: false });
    host.tree.behaviour = { unseenClient: 4 };
    const smi = host.startProcess(uuid, { command: 'nvidia-smi' });
    host.logXid(uuid, 119);
    await expectStillWaiting(uuid, 'WaitForHolders');
    await smi.stop();
    await expectBackWithoutReboot(node, uuid);
  });

  test('for a daemon that is slow to leave', async () => {
    const { node, host, uuid } = await setUp({
      agent: { letGoTimeout: 0 },
      flags: { retryDelay: '300ms' },
    });
    const monitor = host.startProcess(uuid, { command: 'nvidia-persistenced' });
    host.logXid(uuid, 119);
    await cluster.expectGpu(uuid, { repair: { step: 'Reset', blockedTries: 2 } });
    await monitor.stop();
    await expectBackWithoutReboot(node, uuid);
  });

  test('for a reset that a restart of the driver overtakes', async () => {
    const { node, host, uuid } = await setUp();
    host.tree.behaviour = { reset: 'fails', stallAfter: '--gpu-reset' };
    host.logXid(uuid, 119);
    await expect.poll(() => host.tree.read('smi/stalled')).toBeDefined();
    await cluster.label(node, { [PLUGIN_LABEL]: 'paused-for-driver-upgrade' });
    await cluster.expectNodeReasons(node, ['DriverUpgrade']);
    host.tree.behaviour = {};
    await expectStillWaiting(uuid, 'WaitForAgent');

    // The labels are set back before the new driver is built.
    host.tree.unloadDriver();
    await cluster.label(node, { [PLUGIN_LABEL]: 'true' });
    await expect.poll(async () => (await cluster.gpu(uuid)).repair.failures).toBeGreaterThan(5);
    host.tree.loadDriver();
    await expectBackWithoutReboot(node, uuid);
  });
});

describe('beside the GPU Operator', () => {
  test.each([
    [PLUGIN_LABEL, 'paused-for-driver-upgrade', 'true', 'upgrading the driver'],
    [MIG_STATE_LABEL, 'pending', 'failed', 'changing the MIG configuration'],
  ])('no probe or reset runs under %s=%s', async (label, busy, over, activity) => {
    const { node, host, uuid } = await setUp();
    await cluster.label(node, { [label]: busy });
    await cluster.expectNodeReasons(node, ['DriverUpgrade']);
    await afterReadings(node.agent, 'nvidia-smi', 1);
    const calls = host.tree.smiCalls();
    host.logXid(uuid, 119);
    const message = `the GPU Operator is ${activity} on ${node.name} (${label}=${busy})`;
    await cluster.expectGpu(uuid, { repair: { step: 'WaitForAgent', message } });
    await afterReadings(node.agent, 'nvidia-smi');
    expect(host.tree.smiCalls()).toEqual(calls);

    await cluster.label(node, { [label]: over });
    await expectBackWithoutReboot(node, uuid);
  });

  test('while it waits for jobs, a GPU is read, held and repaired, and the cordon stays', async () => {
    const { node, host, uuid } = await setUp({ flags: { cordoning: 'all' } });
    const job = await cluster.runPod(node.uuids[1]);
    await cluster.label(node, { [DRIVER_UPGRADE_LABEL]: 'wait-for-jobs-required' });
    host.setReading(uuid, 'remapped_rows.pending', 'Yes');
    await expectBackWithoutReboot(node, uuid);
    await cluster.afterFullPass(uuid);
    expect([await cluster.isRunning(job), await cluster.cordon(node)]).toEqual([true, 'ours']);

    await cluster.label(node, { [DRIVER_UPGRADE_LABEL]: 'upgrade-done' });
    await cluster.expectCordon(node, 'none');
  });
});
