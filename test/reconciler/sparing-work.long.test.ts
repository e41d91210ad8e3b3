// What the driver asks for without calling the GPU unusable must not end a job by force.
import { expect, test } from 'vitest';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: { schedulerSettle: '100ms', budgetGpus: 100 } });
const ASKS_FOR_REBOOT = 'GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)';
const BY_FORCE = 'DeletionByDeviceTaintManager';

async function setUp(options = {}) {
  const node = await cluster.addNode(options);
  const pods = [];
  for (const uuid of node.uuids) pods.push(await cluster.runPod(uuid));
  return { node, host: node.host, uuid: node.uuids[0], pods };
}

const expectRemoved = (pod, reason) => expect.poll(() => cluster.disruptions.get(pod)).toBe(reason);
const finish = (pod) => cluster.delete('pods', pod, { gracePeriodSeconds: 0 });

/** A lone Xid 48 on the second GPU is evicted for only once the same time has passed for the first. */
async function afterFollowUp({ node, host, pods }) {
  host.logXid(node.uuids[1], 48);
  await expectRemoved(pods[1], BY_FORCE);
  await cluster.afterFullPass(node.uuids[0]);
}

test('a lone Xid 48 taints at once, and evicts once no remap has followed', async () => {
  const { host, uuid, pods } = await setUp({
    agent: { checkInterval: '1h', holderScanInterval: '1h' },
  });
  host.logXid(uuid, 48);
  await expectRemoved(pods[0], BY_FORCE);
  const { history } = await cluster.gpu(uuid);
  const holds = history.filter(({ event }) => event === 'Held');
  expect(holds.map(({ message }) => message.split(':')[0])).toEqual([
    'Taint for FatalXid',
    'ForceEvict for FatalXid',
  ]);
  expect(await cluster.isRunning(pods[1])).toBe(true);
});

test('Xid 48 with 63 lets work finish, even if the taint came between them, and is one fault', async () => {
  const given = await setUp();
  const { node, host, uuid, pods } = given;
  host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, { action: 'Taint' });
  host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  host.setReading(uuid, 'ecc.errors.uncorrected.volatile.total', '1');
  host.logXid(uuid, 63);
  host.logXid(uuid, 94, 'Contained: SM (0x1). RST: No, D-RST: No');
  await afterFollowUp(given);
  expect(await cluster.isRunning(pods[0])).toBe(true);
  expect(resetsOn(node)).not.toContain(`--gpu-reset -i ${uuid}`);

  await finish(pods[0]);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [], faultTimes: [expect.any(String)] });
  expect(resetsOn(node)).toContain(`--gpu-reset -i ${uuid}`);
});

test('Xid 48 with 64 lets work finish, and keeps the GPU out', async () => {
  const given = await setUp();
  const { host, uuid, pods } = given;
  host.logXid(uuid, 48);
  host.logXid(uuid, 64);
  host.setReading(uuid, 'remapped_rows.failure', 'Yes');
  await afterFollowUp(given);
  expect(await cluster.gpu(uuid)).toMatchObject({ action: 'Taint', remedy: 'Replace' });
  expect(await cluster.isRunning(pods[0])).toBe(true);
});

test.each([
  [
    'Xid 95',
    (host, uuid) => host.logXid(uuid, 95, 'Uncontained: LTC TAG (0x2). RST: Yes, D-RST: No'),
  ],
  [
    'a recovery action of reset',
    (host, uuid) => host.setReading(uuid, 'gpu_recovery_action', 'Reset'),
  ],
])('%s after them still evicts', async (_, worsen) => {
  const { host, uuid, pods } = await setUp({ gpus: 1 });
  host.logXid(uuid, 48);
  host.logXid(uuid, 63);
  worsen(host, uuid);
  await expectRemoved(pods[0], BY_FORCE);
});

test('Drain P2P taints, and ends without a reset if the driver drops it with the last pod', async () => {
  // Only the reading before the reset can see it go.
  const agent = { checkInterval: '1h' };
  const { node, host, uuid, pods } = await setUp({ agent });
  host.setReading(uuid, 'gpu_recovery_action', 'Drain P2P');
  host.logXid(uuid, 154, 'GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)');
  await cluster.expectTaints(node, ['gpu-0 unhealthy=DrainP2P:NoSchedule']);
  await cluster.afterFullPass(uuid);
  expect(await cluster.isRunning(pods[0])).toBe(true);

  host.setReading(uuid, 'gpu_recovery_action', 'None');
  await finish(pods[0]);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [], faultTimes: [] });
  expect(resetsOn(node)).toEqual([]);
});

test('Drain P2P that outlasts the last pod is reset', async () => {
  const { node, host, uuid, pods } = await setUp({ gpus: 1 });
  host.setReading(uuid, 'gpu_recovery_action', 'Drain P2P');
  await cluster.expectGpu(uuid, { action: 'Taint' });
  await finish(pods[0]);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
  expect(resetsOn(node)).toHaveLength(1);
});

test.each([
  ['in the log', (host, uuid) => host.logXid(uuid, 154, ASKS_FOR_REBOOT)],
  ['in the readings', (host, uuid) => host.setReading(uuid, 'gpu_recovery_action', 'Reboot')],
])(
  'a reboot flag on every GPU, %s, drains the node and forces only the lost GPU',
  async (_, flag) => {
    const { node, host, uuid, pods } = await setUp({ gpus: 4 });
    const neighbours = node.uuids.slice(1);
    host.dropOffBus(uuid);
    host.logXid(uuid, 79);
    for (const each of node.uuids) flag(host, each);
    await expectRemoved(pods[0], BY_FORCE);
    for (const pod of pods.slice(1)) await expectRemoved(pod, 'EvictionByEvictionAPI');
    for (const each of neighbours)
      await cluster.expectGpu(each, {
        holds: [{ reason: 'NodeRebootRequired', action: 'Drain' }],
        faultTimes: [],
      });
    await cluster.expectNodeReasons(node, ['NodeRebootRequired']);
  },
);

test("UVM's fatal error drains the node, outlasts a restart, and ends with the reboot", async () => {
  const { node, host, pods } = await setUp();
  host.logKernel(
    'NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.',
  );
  for (const pod of pods) await expectRemoved(pod, 'EvictionByEvictionAPI');
  await node.agent.start();
  await cluster.expectNodeReasons(node, ['NodeRebootRequired']);
  await node.agent.stop();
  await host.reboot();
  await node.agent.start();
  await cluster.expectTaints(node, []);
});

test('a pending channel repair is read live, outlasts a restart, and is reset once the GPU is free', async () => {
  const agent = { linkCheckInterval: '300ms' };
  const { node, host, uuid, pods } = await setUp({ gpus: 1, agent });
  host.setReading(uuid, 'Channel Repair Pending', 'Yes');
  await cluster.expectTaints(node, ['gpu-0 unhealthy=RemapPending:NoSchedule']);
  // From here on, only the reset can be why it is read again.
  await node.agent.start({ linkCheckInterval: '1h' });
  await afterReadings(node.agent, 'nvidia-smi');
  expect(await cluster.isRunning(pods[0])).toBe(true);
  await finish(pods[0]);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [], faultTimes: [expect.any(String)] });
  expect(resetsOn(node)).toHaveLength(1);
});

test('faults that are only observed hold nothing', async () => {
  const { node, host, uuid } = await setUp({ gpus: 1 });
  host.logKernel('nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26006, SOE HALTED');
  host.logKernel(
    'NVRM: knvlinkUpdatePostRxDetectLinkMask_IMPL: Failed to update Rx Detect Link mask!',
  );
  host.logKernel('NVRM: kfooBar_IMPL: something new failed');
  await cluster.expectNodeReasons(node, ['NvSwitchControllerFailed', 'NvLinkDiscoveryFailed']);
  await cluster.expectNoAlarm([uuid]);
});
