// Plugins that keep every GPU open, and that the GPU Operator's labels cannot keep away. All simulated.
import { expect, onTestFinished, test } from 'vitest';
import { DevicePlugin } from '../../lab/cluster/device-plugin.ts';
import { GKE_LABELS, GKE_MANIFESTS } from '../../lab/cluster/gke.ts';
import { MPS_DAEMON_SET, MPS_LABEL } from '../../lab/cluster/gpu-operator.ts';
import { gpuwarden } from '../support/cli.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { runPluginPod, useDevicePlugin } from '../support/device-plugin.ts';

const cluster = new TestCluster();
const FLAGS = { schedulerSettle: '100ms', evictionNodes: 1000 };
const BACK = { health: 'Healthy', holds: [], faultTimes: [expect.any(String)] };
const PAUSE_TAINT = { key: 'gpuwarden.dev/plugin-paused', effect: 'NoSchedule' };

const nodeObject = ({ name }) => cluster.get('nodes', name);
const markingsOf = async (node) => {
  const { metadata, spec } = await nodeObject(node);
  // That one comes and changes by itself.
  delete metadata.labels['gpuwarden.dev/health'];
  return { labels: metadata.labels, annotations: metadata.annotations, taints: spec.taints };
};

/** Gives the GPU a fault, and returns with its reset under way. The function lets that end. */
async function beginReset({ host }, uuid) {
  host.tree.behaviour = { stallAfter: '--gpu-reset' };
  host.logXid(uuid, 119);
  await expect.poll(() => host.tree.read('smi/stalled')).toBeDefined();
  return () => (host.tree.behaviour = {});
}

/** The DaemonSet controller has seen the Node, and wants no pod on it. */
const expectKeptAway = (namespace, name) =>
  expect
    .poll(async () => {
      const path = `/apis/apps/v1/namespaces/${namespace}/daemonsets/${name}`;
      return (await cluster.call('GET', path)).status.desiredNumberScheduled;
    })
    .toBe(0);

async function addGkeNode() {
  const node = await cluster.addNode({ agent: false });
  const plugin = new DevicePlugin(cluster.lab.client, node.name, node.host);
  plugin.isGke = true;
  await node.plugin.stop();
  await plugin.openSocket();
  onTestFinished(() => plugin.closeSocket());
  cluster.lab.kubelet.machines.get(node.name).devicePlugin = plugin;
  node.host.installDriverIn('home/kubernetes/bin/nvidia');
  for (const manifest of GKE_MANIFESTS) await cluster.lab.apply(manifest);
  await cluster.label(node, GKE_LABELS);
  await expect.poll(() => plugin.starts).toBe(1);
  await node.agent.start({ nvidiaSmi: undefined });
  await cluster.expectHolders(node, ['dcgm-exporter', 'nvidia-gpu-devi']);
  return { node, plugin, uuid: node.uuids[0] };
}

test('a DRA plugin that keeps NVML open stays away for the reset, and one that does not is left', async () => {
  const controller = await cluster.startController(FLAGS);
  const node = await cluster.addNode({ gpus: 3 });
  const [first, second, busy] = node.uuids;
  const job = await cluster.runPod(busy);
  const theirs = { key: 'example.com/pool', value: 'a', effect: 'PreferNoSchedule' };
  await cluster.patch('nodes', node.name, { spec: { taints: [theirs] } });
  node.host.logXid(second, 119);
  await cluster.expectGpu(second, BACK);
  expect([node.plugin.starts, await cluster.eventsOn(node.name)]).toEqual([
    1,
    expect.not.arrayContaining([expect.stringMatching(/^Monitoring/)]),
  ]);

  await cluster.restartPlugin(node, { keepsNvmlOpen: true });
  await cluster.expectHolders(node, ['gpu-kubelet-plu']);
  const finish = await beginReset(node, first);
  await expectKeptAway('dra-driver-nvidia-gpu', 'dra-driver-nvidia-gpu-kubelet-plugin');
  expect((await nodeObject(node)).spec.taints).toEqual([theirs, PAUSE_TAINT]);
  await controller.start();
  finish();
  await cluster.expectGpu(first, BACK);
  await expect.poll(() => node.plugin.starts).toBe(3);
  expect([(await nodeObject(node)).spec.taints, resetsOn(node).length]).toEqual([[theirs], 2]);
  expect(await cluster.isRunning(job)).toBe(true);
});

test('from one reset to the next, the plugin is not let back in between', async () => {
  await cluster.startController(FLAGS);
  const node = await cluster.addNode();
  const [first, second] = node.uuids;
  await cluster.restartPlugin(node, { keepsNvmlOpen: true });
  await cluster.expectHolders(node, ['gpu-kubelet-plu']);
  const obstacle = node.host.startProcess(first, { command: 'Xorg' });
  await cluster.expectHolders(node, ['Xorg', 'gpu-kubelet-plu']);
  node.host.logXid(first, 119);
  await cluster.expectGpu(first, { repair: { step: 'WaitForHolders' } });
  await beginReset(node, second);
  await obstacle.stop();
  await cluster.expectGpu(first, { repair: { message: expect.stringContaining('busy') } });

  node.host.tree.behaviour = { stallAfter: `--gpu-reset -i ${first}` };
  await expect.poll(() => resetsOn(node)).toHaveLength(2);
  await cluster.afterFullPass(second);
  expect([node.plugin.starts, (await nodeObject(node)).spec.taints]).toEqual([2, [PAUSE_TAINT]]);
  node.host.tree.behaviour = {};
  await cluster.expectGpu(first, BACK);
  await expect.poll(() => node.plugin.starts).toBe(3);
});

test('the MPS daemon outlives a reset, though it has the label that pauses the device plugin', async () => {
  await cluster.startController(FLAGS);
  const node = await cluster.addNode({ agent: false, labels: { [MPS_LABEL]: 'true' } });
  await cluster.lab.apply(MPS_DAEMON_SET);
  const plugin = await useDevicePlugin(cluster, node);
  await node.agent.start();
  await cluster.expectHolders(node, ['nvidia-device-p']);
  const [uuid] = node.uuids;
  const daemon = () => cluster.runningOn(node, MPS_DAEMON_SET.metadata.name);
  await expect.poll(daemon).toHaveLength(1);
  const [before, markings] = [await daemon(), await markingsOf(node)];

  // Its server has the GPU open, and may be serving jobs on others.
  const server = node.host.startMonitor({
    command: 'nvidia-cuda-mps-server',
    podUid: before[0].uid,
  });
  await cluster.expectHolders(node, ['nvidia-cuda-mps', 'nvidia-device-p']);
  const begun = beginReset(node, uuid);
  await cluster.expectGpu(uuid, {
    repair: { step: 'WaitForHolders', message: expect.stringContaining('mps-control-daemon') },
  });
  await server.stop();
  const finish = await begun;
  await expectKeptAway('default', 'nvidia-device-plugin-daemonset');
  expect(await markingsOf(node)).toMatchObject({ labels: markings.labels, taints: [PAUSE_TAINT] });
  finish();
  await cluster.expectGpu(uuid, BACK);
  await expect.poll(() => plugin.starts).toBe(2);
  await expect.poll(() => markingsOf(node)).toEqual(markings);
  expect(await daemon()).toEqual(before);
});

test("on GKE the driver is found, and a repair gets past Google's plugin and exporter", async () => {
  await cluster.startController(FLAGS);
  const { node, plugin, uuid } = await addGkeNode();
  const [victim, neighbour] = [
    await runPluginPod(cluster, node),
    await runPluginPod(cluster, node),
  ];
  await cluster.expectGpu(uuid, { health: 'Healthy', pods: [`default/${victim}`] });
  await cluster.expectNoAlarm(node.uuids);
  const markings = await markingsOf(node);

  await plugin.markUnhealthy(uuid);
  const finish = await beginReset(node, uuid);
  await expectKeptAway('kube-system', 'nvidia-gpu-device-plugin-large-cos');
  await expectKeptAway('gke-managed-system', 'dcgm-exporter');
  finish();
  await cluster.expectGpu(uuid, BACK);
  await expect.poll(() => markingsOf(node)).toEqual(markings);
  await cluster.expectHolders(node, ['dcgm-exporter', 'nvidia-gpu-devi']);
  const successor = await runPluginPod(cluster, node);
  await cluster.expectGpu(uuid, { pods: [`default/${successor}`] });
  expect([await cluster.get('pods', victim), await cluster.isRunning(neighbour)]).toEqual([
    undefined,
    true,
  ]);
  expect(resetsOn(node)).toEqual([`--gpu-reset -i ${uuid}`]);
});

test('a driver folder that is given as --driver-root is not entered as a root file system', async () => {
  const node = await cluster.addNode({ agent: false });
  node.host.installDriverIn('home/kubernetes/bin/nvidia');
  await node.agent.start({ nvidiaSmi: undefined, driverRoot: '/home/kubernetes/bin/nvidia' });
  await cluster.expectReasons(node, [[], []]);
  expect(node.host.tree.read('smi/chroots')).toMatch(/^(\/ nvidia-smi .*\n)+$/);
});

test('cleanup ends each kind of pause, and leaves what someone has set since', async () => {
  const node = await cluster.addNode({ agent: false, labels: GKE_LABELS });
  const optOut = 'gke-no-default-nvidia-gpu-device-plugin';
  const version = 'cloud.google.com/gke-gpu-driver-version';
  const { labels, annotations } = await markingsOf(node);
  const theirs = { key: 'example.com/pool', value: 'a', effect: 'NoSchedule' };
  await cluster.patch('nodes', node.name, {
    metadata: {
      labels: { [optOut]: 'true', [version]: 'disabled' },
      annotations: {
        'gpuwarden.dev/paused-gke-device-plugin': 'false',
        'gpuwarden.dev/paused-gke-dcgm-exporter': 'latest',
      },
    },
    spec: { taints: [PAUSE_TAINT, theirs] },
  });
  const { stdout } = await gpuwarden(['cleanup', '--kubeconfig', cluster.lab.cluster.kubeconfig]);
  expect(stdout).toContain(`Removed the pause of ${PAUSE_TAINT.key} on ${node.name}`);
  expect(await markingsOf(node)).toEqual({
    labels: { ...labels, [optOut]: 'false', [version]: 'disabled' },
    annotations,
    taints: [theirs],
  });
});
