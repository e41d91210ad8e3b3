// NVIDIA's DRA plugin can publish each GPU a second time, for virtual machines. It is simulated.
import { expect, onTestFinished, test } from 'vitest';
import { gpuPod, passthroughClaim } from '../../lab/cluster/manifests.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: { schedulerSettle: '100ms' } });

/** Its first GPU is gpu-1 and gpu-vfio-0, and its second gpu-0 and gpu-vfio-1. */
async function addPassthroughNode() {
  const node = await cluster.addNode({ agent: false });
  const { host } = node;
  const addresses = host.tree.plugged().map(({ pciAddress }) => pciAddress);
  await host.reboot(host.tree.plugged().toReversed());
  await cluster.restartPlugin(node, { hasPassthrough: true });
  await node.agent.start();
  for (const uuid of node.uuids) await cluster.expectGpu(uuid, { health: 'Healthy' });
  return { node, host, addresses };
}

async function askForMachine(node, pciAddress) {
  const name = cluster.uniqueName('machine');
  await cluster.lab.apply(passthroughClaim(name, pciAddress));
  const pod = gpuPod(name);
  pod.spec.nodeSelector = { 'kubernetes.io/hostname': node.name };
  await cluster.lab.apply(pod);
  onTestFinished(() => cluster.delete('pods', name, { gracePeriodSeconds: 0 }));
  return name;
}

const expectRunning = (name) => expect.poll(() => cluster.isRunning(name)).toBe(true);
const setMaintenance = (uuid, maintenance) =>
  cluster.patch('gpus', uuid.toLowerCase(), { spec: { maintenance } });

test('a held GPU goes to no virtual machine, and its neighbour still does', async () => {
  const { node, host, addresses } = await addPassthroughNode();
  const [held] = node.uuids;
  host.logXid(held, 64);
  await cluster.expectTaints(node, [
    'gpu-1 unhealthy=RemapFailure:NoSchedule',
    'gpu-vfio-0 unhealthy=RemapFailure:NoSchedule',
  ]);
  await expectRunning(await askForMachine(node, addresses[1]));
  const refused = await askForMachine(node, addresses[0]);
  await expect
    .poll(async () => (await cluster.get('pods', refused)).status.conditions?.[0].reason)
    .toBe('Unschedulable');
  await cluster.release(held);
  await expectRunning(refused);
});

test("a virtual machine is its GPU's user, also with only that name published, and is drained", async () => {
  const { node, addresses } = await addPassthroughNode();
  const machines = [
    await askForMachine(node, addresses[0]),
    await askForMachine(node, addresses[1]),
  ];
  for (const name of machines) await expectRunning(name);
  await cluster.expectReasons(node, [['DriverNotBound'], ['DriverNotBound']]);
  // As for a controller that has never seen the two names side by side.
  const [uuid] = node.uuids;
  await cluster.patch('gpus', `${uuid.toLowerCase()}/status`, { status: { devices: [] } });
  await cluster.expectGpu(uuid, {
    devices: [{ device: 'gpu-vfio-0' }],
    pods: [`default/${machines[0]}`],
    holds: [],
  });

  await setMaintenance(uuid, { reason: 'riser' });
  await cluster.expectGone(machines[0]);
  await cluster.afterFullPass(uuid);
  expect(await cluster.isRunning(machines[1])).toBe(true);
});

test('a claim on the passthrough device blocks a reset', async () => {
  const { node, host, addresses } = await addPassthroughNode();
  const [uuid] = node.uuids;
  const claim = cluster.uniqueName('claim');
  await cluster.lab.apply(passthroughClaim(claim, addresses[0]));
  const results = [
    { request: 'gpu', driver: 'gpu.nvidia.com', pool: node.name, device: 'gpu-vfio-0' },
  ];
  await cluster.patch('claims', `${claim}/status`, {
    status: { allocation: { devices: { results } } },
  });
  host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await cluster.expectGpu(uuid, {
    repair: { step: 'WaitForClaims', message: expect.stringContaining(`default/${claim}`) },
  });
  expect(resetsOn(node)).toEqual([]);
  await cluster.delete('claims', claim);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
  expect(resetsOn(node)).toHaveLength(1);
});

test('a rule leaves an index that passes to a GPU which the driver has never named', async () => {
  const { node, host } = await addPassthroughNode();
  const [gone, held] = node.uuids;
  await setMaintenance(held, { reason: 'riser' });
  const taintOn = (device) => `${device} maintenance=Maintenance:NoSchedule`;
  await cluster.expectTaints(node, ['gpu-0', 'gpu-vfio-1'].map(taintOn));

  await node.agent.stop();
  host.tree.bind(host.tree.plug({ uuid: 'unread', model: 'made up', defect: 'nameless' }));
  host.tree.unbind(host.gpu(gone).pciAddress);
  await node.plugin.start();
  await cluster.expectTaints(node, ['gpu-0', 'gpu-vfio-0'].map(taintOn));
});
