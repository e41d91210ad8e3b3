import { expect, test } from 'vitest';
import { gpuClaim } from '../../lab/cluster/manifests.ts';
import { startProxy } from '../support/api-proxy.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

async function setUp(flags = {}, agent = {}) {
  const controller = await cluster.startController({
    schedulerSettle: '100ms',
    leftoverGrace: '1h',
    ...flags,
  });
  const node = await cluster.addNode({ agent });
  return { controller, node, host: node.host, uuid: node.uuids[0] };
}

const expectBack = (uuid, faults = 1) =>
  cluster.expectGpu(uuid, {
    health: 'Healthy',
    holds: [],
    faultTimes: Array(faults).fill(expect.any(String)),
  });

test('a pending remap lets running work finish, then the GPU is reset and undrained', async () => {
  const { controller, node, host, uuid } = await setUp();
  const pod = await cluster.runPod(uuid);
  host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await cluster.expectGpu(uuid, {
    action: 'Taint',
    repair: { step: 'WaitForClaims', message: expect.stringContaining(`claim default/${pod}`) },
  });
  expect(
    await controller.metric('gpuwarden_repair_start_timestamp_seconds', {
      uuid,
      step: 'WaitForClaims',
    }),
  ).toBeGreaterThan(0);
  expect([await cluster.isRunning(pod), resetsOn(node)]).toEqual([true, []]);

  await cluster.delete('pods', pod);
  const { history } = await expectBack(uuid);
  const events = new Set(history.map(({ event }) => event));
  expect([...events]).toEqual(['RemapPending', 'Held', 'ResetBlocked', 'Resetting', 'Undrained']);
  expect(resetsOn(node)).toEqual([`--gpu-reset -i ${uuid}`]);
  expect(host.tree.state(host.gpu(uuid).pciAddress, 'persistence_mode')).toBe('Enabled');
  await cluster.expectTaints(node, []);
});

test('no order is given until the scheduler has had its time', async () => {
  const { node, host, uuid } = await setUp({ schedulerSettle: '1h' });
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, {
    repair: { step: 'WaitForTaint', message: expect.stringContaining('scheduler') },
  });
  await cluster.afterFullPass(node.uuids[1]);
  expect((await cluster.get('gpuNodes', node.name)).spec).toBeUndefined();
});

test('an allocation without a pod blocks the reset, even one that the cache has not seen', async () => {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const { node, host, uuid } = await setUp({ kubeconfig });
  await cluster.lab.apply(gpuClaim('podless'));
  proxy.muteWatches('resourceclaims');
  await cluster.allocate('podless', node);
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, {
    repair: {
      step: 'WaitForClaims',
      message: expect.stringContaining('claim default/podless (no pod)'),
    },
  });
  expect(resetsOn(node)).toEqual([]);
  await cluster.delete('claims', 'podless');
  await expectBack(uuid);
});

test('the agent looks for holders itself, and refuses for one that it had not reported', async () => {
  const { node, host, uuid } = await setUp({}, { holderScanInterval: '1h' });
  const holder = host.startProcess(uuid, { command: 'sneaky' });
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, {
    repair: {
      step: 'WaitForHolders',
      message: expect.stringContaining(`process ${holder.pid} (sneaky)`),
    },
  });
  expect((await cluster.get('gpuNodes', node.name)).status.orderResults).toMatchObject([
    { state: 'Refused' },
  ]);
  expect(resetsOn(node)).toEqual([]);
  await holder.stop();
  await expectBack(uuid);
});

test.each(['fails', 'doesNotHelp'])(
  'a reset that %s is not repeated, and asks for a reboot',
  async (reset) => {
    const { node, host, uuid } = await setUp();
    host.tree.behaviour = { reset };
    host.setReading(uuid, 'gpu_recovery_action', 'Reset');
    await cluster.expectGpu(uuid, { remedy: 'Reboot', repair: { step: 'Failed' } });
    await cluster.expectEvent(uuid, /ResetFailed: .*needs a reboot/);
    await cluster.afterFullPass(node.uuids[1]);
    expect(resetsOn(node)).toHaveLength(1);
    expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=ResetRequired:NoSchedule']);

    await node.agent.stop();
    await host.reboot();
    await node.agent.start();
    await expectBack(uuid);
  },
);

test('an order survives a crash of the agent, and no hold ends while it is outstanding', async () => {
  const { node, host, uuid } = await setUp({}, { checkInterval: '1h' });
  host.tree.behaviour = { stallAfter: '-pm 0' };
  host.logXid(uuid, 48);
  await expect.poll(() => host.tree.smiCalls()).toContain(`-i ${uuid} -pm 0`);
  await node.agent.stop();
  await cluster.patch('gpus', uuid.toLowerCase(), {
    spec: { releasedAt: new Date().toISOString() },
  });
  await cluster.afterFullPass(node.uuids[1]);
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=FatalXid:NoSchedule']);

  host.tree.behaviour = {};
  await node.agent.start();
  await expectBack(uuid);
  expect(resetsOn(node)).toHaveLength(1);
});

test('a third fault keeps the GPU out, on any node, until a person releases it', async () => {
  const { node, host, uuid } = await setUp();
  for (const faults of [1, 2]) {
    host.logXid(uuid, 48);
    host.logXid(uuid, 119);
    await expectBack(uuid, faults);
  }
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, {
    remedy: 'Replace',
    holds: [{ reason: 'FatalXid' }, { reason: 'RepeatOffender' }],
  });
  await cluster.afterFullPass(node.uuids[1]);
  expect(resetsOn(node)).toHaveLength(2);

  const card = host.gpu(uuid);
  host.tree.unplug(card.pciAddress);
  const second = await cluster.addNode({ cards: [card] });
  await cluster.expectGpu(uuid, {
    node: second.name,
    health: 'Healthy',
    holds: [{ reason: 'RepeatOffender' }],
  });
  await cluster.expectTaints(second, ['gpu-0 unhealthy=RepeatOffender:NoSchedule']);
  await cluster.expectTaints(node, []);

  await cluster.patch('gpus', uuid.toLowerCase(), {
    spec: { releasedAt: new Date().toISOString() },
  });
  await cluster.expectTaints(second, []);
});

test('a release acknowledges the evidence so far, but not a new fault', async () => {
  const { node, host, uuid } = await setUp({ resetting: 'none' });
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, { repair: { step: 'ResettingOff' } });
  await cluster.patch('gpus', uuid.toLowerCase(), {
    spec: { releasedAt: new Date().toISOString() },
  });
  await cluster.expectTaints(node, []);
  await afterReadings(node.agent, 'nvidia-smi');
  await cluster.afterFullPass(uuid);
  expect(await cluster.taints(node)).toEqual([]);

  host.logXid(uuid, 48);
  await cluster.expectTaints(node, ['gpu-0 unhealthy=FatalXid:NoSchedule']);
});
