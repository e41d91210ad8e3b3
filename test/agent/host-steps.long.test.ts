import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { MONITORS_AS } from '../../lab/cluster/kubelet.ts';
import { daemonSet } from '../../lab/cluster/manifests.ts';
import { DRIVER_ROOT } from '../../lab/hardware/host-tree.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';
import { attachedGpus, fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();
const EXPORTER_LABEL = 'nvidia.com/gpu.deploy.dcgm-exporter';
const DCGM = 'nvidia-dcgm.service';

/** The host's programs that the agent has run, other than to take readings. */
const commandsOn = ({ host }) =>
  (host.tree.read('smi/chroots') ?? '')
    .split('\n')
    .filter((line) => line && !/query| -q$/.test(line));
const report = async ({ name }) => (await cluster.get('gpuNodes', name)).status;
const holdersOn = async (node) => (await report(node)).gpus.flatMap(({ holders = [] }) => holders);

/** Runs dcgm-exporter on the nodes with these labels. Returns a look-up of its pod's UID by node. */
async function runExporter(nodeSelector) {
  const name = cluster.uniqueName('exporter');
  await cluster.lab.apply(
    daemonSet(name, 'default', {
      labels: { app: name },
      annotations: { [MONITORS_AS]: 'dcgm-exporter' },
      nodeSelector,
    }),
  );
  onTestFinished(() => cluster.kubectl(['delete', 'daemonset', name]));
  return async (node) =>
    (await cluster.list('pods')).find(
      ({ metadata, spec, status }) =>
        metadata.labels?.app === name &&
        spec.nodeName === node.name &&
        status.phase === 'Running' &&
        !metadata.deletionTimestamp,
    )?.metadata.uid;
}

test('with a containerised driver, its own tools remove each GPU, and its persistence daemon is restored', async () => {
  const { node, uuids, ask, expectSettled } = await fabricSetUp(cluster, {
    agent: { nvidiaSmi: undefined },
  });
  const { tree, daemons } = node.host;
  tree.driver = 'container';
  tree.modules = ['nvidia_uvm', 'nvidia'];
  await ask(2);
  await expectSettled(2);
  daemons.start('nvidia-persistenced');
  const { pciAddress } = node.host.gpu(uuids[1]);
  const pod = await cluster.runPod(uuids[0]);
  await ask(1);
  await expectSettled(1);
  await cluster.delete('pods', pod);

  expect(commandsOn(node)).toEqual(
    [
      `nvidia-smi -i ${uuids[1]} -pm 0`,
      `nvidia-smi drain -p ${pciAddress} -m 1`,
      `nvidia-smi drain -p ${pciAddress} -r`,
      'nvidia-persistenced --persistence-mode',
    ].map((command) => `/${DRIVER_ROOT} ${command}`),
  );
  expect([
    daemons.isRunning('nvidia-persistenced'),
    existsSync(tree.path(`${DRIVER_ROOT}/dev/nvidia1`)),
  ]).toEqual([true, false]);
  await ask(0);
  await expectSettled(0);
  expect(tree.modules).toEqual(['nvidia_uvm', 'nvidia']);
});

test('in a virtual machine a GPU is removed through sysfs', async () => {
  const { node, ask, expectSettled } = await attachedGpus(cluster, 2);
  node.host.tree.write('proc/cpuinfo', 'flags\t\t: fpu vme hypervisor\n');
  await ask(1);
  await expectSettled(1);
  expect(node.host.tree.smiCalls().filter((call) => call.endsWith('-r'))).toEqual([]);
});

test("the modules that cling to a host driver's last GPU are unloaded, and loaded again for the next", async () => {
  const { node, ask, expectSettled } = await attachedGpus(cluster, 1);
  const { tree } = node.host;
  tree.modules = ['nvidia_drm', 'nvidia_uvm', 'nvidia'];
  await ask(0);
  await expectSettled(0);
  expect(commandsOn(node)).toEqual(['/ modprobe -r -- nvidia_drm', '/ modprobe -r -- nvidia_uvm']);
  await node.agent.start();
  await ask(1);
  await expectSettled(1);
  expect([tree.modules.sort(), (await report(node)).paused]).toEqual([
    ['nvidia', 'nvidia_drm', 'nvidia_uvm'],
    undefined,
  ]);
});

test('daemons are stopped only once nothing else is in the way, and only those that may be', async () => {
  const { node, uuids, ask, expectSettled, expectStep } = await attachedGpus(cluster, 1, {
    builtIn: 1,
  });
  const { daemons } = node.host;
  daemons.start(DCGM, 'nv-hostengine');
  daemons.start('nvidia-persistenced.service', 'nvidia-persistenced');
  const switchManager = node.host.startProcess(uuids[0], {
    command: 'nv-fabricmanager',
    unit: 'nvidia-fabricmanager.service',
  });
  await ask(0);
  await expectStep(
    'WaitForHolders',
    `held by process ${switchManager.pid} (nv-fabricmanage, a system daemon)`,
  );
  expect(commandsOn(node)).toEqual([]);

  await switchManager.stop();
  await expectSettled(0);
  expect(commandsOn(node).map((line) => line.split(' ')[2])).toEqual([
    'stop',
    'stop',
    'start',
    'start',
  ]);
  expect([daemons.isRunning(DCGM), daemons.isRunning('nvidia-persistenced.service')]).toEqual([
    true,
    true,
  ]);
});

test('the agent runs no probe of its own while it carries out an order', async () => {
  const { node, ask, expectSettled } = await attachedGpus(cluster, 1, {
    agent: { checkInterval: '300ms' },
  });
  const { daemons, tree } = node.host;
  daemons.start(DCGM, 'nv-hostengine');
  tree.behaviour = { stallAfter: 'stop' };
  await ask(0);
  await expect.poll(() => tree.read('smi/stalled')).toBeDefined();
  const before = tree.smiCalls();
  await afterReadings(node.agent, 'nvidia-smi', 3);
  expect(tree.smiCalls()).toEqual(before);
  tree.behaviour = {};
  await expectSettled(0);
});

test('a daemon that will not start again is a finding, until it does', async () => {
  const { node, ask, expectSettled } = await attachedGpus(cluster, 1, { builtIn: 1 });
  const { daemons, tree } = node.host;
  daemons.start(DCGM, 'nv-hostengine');
  tree.write(`daemons/${DCGM}/broken`, 'yes');
  await ask(0);
  await expectSettled(0);
  expect((await report(node)).findings).toContainEqual(
    expect.objectContaining({
      reason: 'NotRestored',
      message: expect.stringContaining(`Job for ${DCGM} failed`),
    }),
  );
  await node.agent.start();
  tree.write(`daemons/${DCGM}/broken`, '');
  await expect
    .poll(async () => (await report(node)).findings.map(({ reason }) => reason))
    .not.toContain('NotRestored');
  expect(daemons.isRunning(DCGM)).toBe(true);
});

test("the GPU Operator's exporter is paused by its label on that node alone, and returns after a crash too", async () => {
  const labels = { [EXPORTER_LABEL]: 'true', 'nvidia.com/gpu.deploy.dcgm': 'false' };
  const { controller, node, ask, expectSettled } = await attachedGpus(cluster, 1, {
    labels,
    builtIn: 1,
  });
  const other = await cluster.addNode({ labels, agent: false });
  const podOn = await runExporter({ [EXPORTER_LABEL]: 'true' });
  await expect
    .poll(async () => [await holdersOn(node), await podOn(other)])
    .toEqual([[expect.anything(), expect.anything()], expect.any(String)]);
  const before = await podOn(other);
  const labelsOf = async ({ name }) => (await cluster.get('nodes', name)).metadata.labels;

  node.host.tree.behaviour = { stallAfter: '-m 1' };
  await ask(0);
  await expect.poll(() => node.host.tree.read('smi/stalled')).toBeDefined();
  expect([(await labelsOf(node))[EXPORTER_LABEL], await podOn(node)]).toEqual([
    'paused-by-gpuwarden',
    undefined,
  ]);
  await controller.start();
  node.host.tree.behaviour = {};
  await expectSettled(0);
  await expect.poll(() => podOn(node)).toBeDefined();
  expect([await labelsOf(node), await podOn(other)]).toEqual([
    expect.objectContaining(labels),
    before,
  ]);
});

test('an exporter without such a label is restarted for a reset, but a bare pod is waited for', async () => {
  await cluster.startController({ schedulerSettle: '100ms' });
  const node = await cluster.addNode({ labels: { monitored: 'yes' } });
  const [uuid] = node.uuids;
  const podOn = await runExporter({ monitored: 'yes' });
  await cluster.startPod({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: 'bare',
      namespace: 'default',
      annotations: { [MONITORS_AS]: 'dcgm-exporter' },
    },
    spec: { nodeName: node.name, containers: [{ name: 'main', image: 'example.com/exporter' }] },
  });
  await expect.poll(() => holdersOn(node)).toHaveLength(4);
  const before = await podOn(node);
  node.host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, {
    repair: { step: 'WaitForHolders', message: expect.stringContaining('pod default/bare') },
  });
  expect(await podOn(node)).toBe(before);

  await cluster.delete('pods', 'bare');
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
  expect(resetsOn(node)).not.toEqual([]);
  await expect.poll(async () => [undefined, before].includes(await podOn(node))).toBe(false);
});

test('a card that takes the address while daemons let go is not removed in its place', async () => {
  const { fabric, node, uuids, changes, ask, expectStep } = await attachedGpus(cluster, 1, {
    builtIn: 1,
    flags: { retryDelay: '1h' },
  });
  const { tree } = node.host;
  tree.behaviour = { stallAfter: '-pm 0' };
  await ask(0);
  await expect.poll(() => tree.read('smi/stalled')).toBeDefined();
  const { pciAddress } = node.host.gpu(uuids[0]);
  tree.unplug(pciAddress);
  tree.bind(tree.plug(fabric.pool.gpus[1].card));
  tree.behaviour = {};
  await expectStep('RemoveFromHost', `another GPU is at ${pciAddress} now`);
  expect([tree.isOnBus(pciAddress), changes()]).toEqual([true, ['attach']]);
});
