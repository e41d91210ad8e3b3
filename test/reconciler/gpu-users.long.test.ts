import { expect, onTestFinished, test } from 'vitest';
import { DevicePlugin } from '../../lab/cluster/device-plugin.ts';
import { OPENS_NO_GPU } from '../../lab/cluster/lab-pod.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { pluginPod, useDevicePlugin } from '../support/device-plugin.ts';

const cluster = new TestCluster({ controller: { schedulerSettle: '100ms' } });
const REPAIRED = { holds: [], faultTimes: [expect.any(String)] };
const ADAPTERS = { 'nvidia.com/hostdev': ['0000:f1:00.2'], 'nvidia.com/roce_gdr': ['0', '1'] };

const offerAdapters = (node) =>
  cluster.patch('nodes', `${node.name}/status`, {
    status: { capacity: { 'nvidia.com/hostdev': '1', 'nvidia.com/roce_gdr': '2' } },
  });

async function addPluginNode(options = {}) {
  const node = await cluster.addNode({ agent: false });
  const plugin = await useDevicePlugin(cluster, node, options);
  for (const [name, ids] of Object.entries(ADAPTERS)) plugin.others.set(name, ids);
  await offerAdapters(node);
  await node.agent.start();
  for (const uuid of node.uuids) await cluster.expectGpu(uuid, { health: 'Healthy' });
  return node;
}

async function runPod(node, change) {
  const pod = pluginPod(cluster.uniqueName('pod'), node);
  change(pod);
  await cluster.startPod(pod);
  return pod.metadata.name;
}

function askInInitContainer({ spec }) {
  spec.initContainers = [{ ...spec.containers[0], name: 'prepare' }];
  delete spec.containers[0].resources;
}

test('network adapters under nvidia.com cordon nothing, once the kubelet has shown what they are', async () => {
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  await offerAdapters(node);
  await cluster.expectGpu(uuid, { isolation: { cause: 'DevicePlugin' } });

  const kubelet = new DevicePlugin(cluster.lab.client, node.name, node.host);
  for (const [name, ids] of Object.entries(ADAPTERS)) kubelet.others.set(name, ids);
  kubelet.allocations.set('default/with-adapter', []);
  await kubelet.openSocket();
  onTestFinished(() => kubelet.closeSocket());
  await cluster.expectGpu(uuid, { isolation: { mode: 'DeviceTaint' } });
  await cluster.expectNodeReasons(node, []);
  expect((await commandsFor(cluster).attempt('doctor')).stdout).toContain('has ResourceSlices for');

  // Nor does it matter to them that the kubelet has gone.
  kubelet.closeSocket();
  await expect.poll(async () => (await cluster.report(node)).podResources.problem).toBeDefined();
  const victim = await cluster.runPod(uuid);
  node.host.logXid(uuid, 48);
  await cluster.expectGone(victim);
  await cluster.expectGpu(uuid, REPAIRED);
  expect(resetsOn(node)).toHaveLength(1);
  expect((await cluster.eventsOn(node.name)).join()).not.toContain('Cordoned');
});

test('GPUs under any resource name are found, and adapters beside them block no reset', async () => {
  const resource = 'example.com/accelerator';
  const node = await addPluginNode({ resource, replicas: 2 });
  const [uuid] = node.uuids;
  const ask = ({ spec }) => (spec.containers[0].resources.limits = { [resource]: 2 });
  const [victim, neighbour] = [await runPod(node, ask), await runPod(node, ask)];
  await cluster.expectGpu(uuid, {
    isolation: { cause: 'DevicePlugin' },
    pods: [`default/${victim}`],
  });
  node.host.logXid(uuid, 48);
  await cluster.expectGone(victim);
  await cluster.expectGpu(uuid, REPAIRED);
  await cluster.expectEvent(node.name, /Cordoned/);
  expect(await cluster.isRunning(neighbour)).toBe(true);
});

test("an init container's GPU is known by its process, and a reset waits for one that has none", async () => {
  const node = await addPluginNode();
  const [uuid, other] = node.uuids;
  const victim = await runPod(node, askInInitContainer);
  const neighbour = await runPod(node, askInInitContainer);
  await cluster.expectGpu(uuid, { pods: [`default/${victim}`] });
  await cluster.expectGpu(other, { pods: [`default/${neighbour}`] });
  expect((await cluster.report(node)).podResources.allocations).toEqual([]);
  await cluster.patch('gpus', uuid.toLowerCase(), { spec: { maintenance: { reason: 'riser' } } });
  await cluster.expectGone(victim);
  await cluster.patch('gpus', uuid.toLowerCase(), { spec: { maintenance: null } });

  const starting = await runPod(node, (pod) => {
    askInInitContainer(pod);
    pod.metadata.annotations = { [OPENS_NO_GPU]: 'true' };
  });
  node.host.logXid(uuid, 48);
  const message = expect.stringContaining(`an init container of pod default/${starting} has`);
  await cluster.expectGpu(uuid, { repair: { step: 'WaitForClaims', message } });
  expect(resetsOn(node)).toEqual([]);
  await cluster.patch('pods', `${starting}/status`, {
    status: { conditions: [{ type: 'Initialized', status: 'True' }] },
  });
  await cluster.expectGpu(uuid, REPAIRED);
  for (const pod of [neighbour, starting]) expect(await cluster.isRunning(pod)).toBe(true);
});

test("a PodGroup's pods on the GPU are evicted, and the reset waits for its claim", async () => {
  const node = await cluster.addNode();
  const [uuid, other] = node.uuids;
  const [member, neighbour] = [await cluster.runPod(uuid), await cluster.runPod(other)];
  // Kubernetes 1.34 knows no PodGroups, and adds a bound pod to any list that is not full.
  const reservedFor = Array.from({ length: 256 }, (_, at) => ({
    ...{ apiGroup: 'scheduling.k8s.io', resource: 'podgroups' },
    ...{ name: `gang-${at}`, uid: `uid-${at}` },
  }));
  await cluster.patch('claims', `${member}/status`, { status: { reservedFor } });
  await cluster.expectGpu(uuid, { pods: [] });

  node.host.logXid(uuid, 48);
  await cluster.expectGone(member);
  const message = expect.stringContaining('keeps the GPU until podgroups/gang-0');
  await cluster.expectGpu(uuid, { repair: { step: 'WaitForClaims', message } });
  expect([resetsOn(node), await cluster.isRunning(neighbour)]).toEqual([[], true]);
  await cluster.patch('claims', `${member}/status`, {
    status: { reservedFor: null, allocation: null },
  });
  await cluster.expectGpu(uuid, REPAIRED);
});
