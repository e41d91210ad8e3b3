import { expect, test } from 'vitest';
import { migUuid } from '../../lab/hardware/host-tree.ts';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { desiredRules } from '../../reconciler/node/taint/desired-rules.ts';
import { startProxy } from '../support/api-proxy.ts';
import { PATHS, resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();
const HELD = 'unhealthy=FatalXid:NoSchedule';

async function heldGpu(options = {}) {
  await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode(options);
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectGpu(node.uuids[0], { reason: 'FatalXid', action: 'ForceEvict' });
  return node;
}

async function ruleOf(node) {
  await expect.poll(() => cluster.taints(node)).toHaveLength(1);
  return (await cluster.list('rules')).find(({ spec }) => spec.deviceSelector.pool === node.name);
}

test('a rule names one device, keeps pods off it, and shows in kubectl', async () => {
  const node = await heldGpu();
  const rule = await ruleOf(node);
  expect(rule.metadata.labels['app.kubernetes.io/managed-by']).toBe('gpuwarden');
  expect(rule.spec.deviceSelector).toEqual({
    driver: 'gpu.nvidia.com',
    pool: node.name,
    device: 'gpu-0',
  });
  expect(rule.spec.taint).toMatchObject({ key: 'gpuwarden.dev/unhealthy', value: 'FatalXid' });

  await cluster.runPod(node.uuids[1]);
  await cluster.lab.apply(gpuClaim('refused', node.uuids[0]));
  await cluster.lab.apply(gpuPod('refused'));
  await expect
    .poll(async () => (await cluster.get('pods', 'refused')).status.conditions?.[0].reason)
    .toBe('Unschedulable');
  await cluster.delete('pods', 'refused');

  const { stdout } = await cluster.kubectl(['get', 'gpus', node.uuids[0].toLowerCase()]);
  const [header, row] = stdout.split('\n').map((line) => line.split(/ {2,}/));
  expect(header).toEqual(['NAME', 'NODE', 'MODEL', 'HEALTH', 'ACTION', 'REASON', 'AGE']);
  expect(row.slice(1, -1)).toEqual([
    node.name,
    'NVIDIA H100 PCIe',
    'Faulty',
    'ForceEvict',
    'FatalXid',
  ]);
});

test('the first rule does not wait to ask which version is served', async () => {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  await cluster.startController({ kubeconfig, resetting: 'none' });
  const node = await cluster.addNode();
  proxy.intercept = ({ url }) => /^\/apis\/resource\.k8s\.io\/\w+$/.test(url);
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectTaints(node, [`gpu-0 ${HELD}`]);
});

test('a fault whose hold is refused has its rule for as long as it lasts', async () => {
  const proxy = await startProxy(cluster.lab);
  const controller = await cluster.startController({
    kubeconfig: await proxy.kubeconfigFor('controller'),
  });
  const pendingSince = () => controller.metric('gpuwarden_hold_pending_start_timestamp_seconds');
  const node = await cluster.addNode();
  const [uuid, neighbour] = node.uuids;
  const devices = async () =>
    (await cluster.list('rules'))
      .map(({ spec }) => spec.deviceSelector)
      .flatMap(({ pool, device }) => (pool === node.name ? device : []));
  proxy.intercept = ({ method, url }, response) =>
    method === 'PUT' && url.includes('/gpus/') && Boolean(response.writeHead(403).end('{}'));
  // With a status that is out of date, each pass fails even once the fault is over.
  await cluster.patch('gpus', `${neighbour.toLowerCase()}/status`, { status: { minor: 999 } });

  node.host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await expect.poll(devices).toEqual(['gpu-0']);
  const rules = await cluster.list('rules');
  const { metadata } = rules.find(({ spec }) => spec.deviceSelector.pool === node.name);
  await expect.poll(pendingSince).toBe(Date.parse(metadata.creationTimestamp) / 1000);
  node.host.setReading(uuid, 'remapped_rows.pending', 'No');
  await expect.poll(devices).toEqual([]);
  await expect.poll(pendingSince).toBeUndefined();
  expect([(await cluster.gpu(uuid)).holds, resetsOn(node)]).toEqual([[], []]);
});

test('a rule that is deleted, edited or stripped of its labels is put right', async () => {
  const node = await heldGpu();
  const { metadata, spec } = await ruleOf(node);
  const { timeAdded, ...taint } = spec.taint;
  expect(timeAdded).toBeDefined();
  const original = {
    metadata: { labels: metadata.labels, annotations: metadata.annotations },
    spec: { ...spec, taint },
  };
  const tamperings = [
    () => cluster.delete('rules', metadata.name),
    () => cluster.patch('rules', metadata.name, { spec: { deviceSelector: { device: 'gpu-1' } } }),
    () =>
      cluster.patch('rules', metadata.name, {
        spec: { deviceSelector: { deviceClassName: 'other' } },
      }),
    () => cluster.patch('rules', metadata.name, { metadata: { labels: null } }),
    () => cluster.patch('rules', metadata.name, { metadata: { annotations: null } }),
  ];
  for (const tamper of tamperings) {
    await tamper();
    await expect.poll(() => cluster.get('rules', metadata.name)).toMatchObject(original);
    await expect
      .poll(async () => (await cluster.get('rules', metadata.name)).spec.deviceSelector)
      .toEqual(spec.deviceSelector);
  }
});

test("a settled hold causes no more writes, and other people's rules are left alone", async () => {
  const node = await heldGpu();
  const rule = await ruleOf(node);
  const theirs = await cluster.call('POST', PATHS.rules, {
    metadata: { name: 'theirs' },
    spec: {
      deviceSelector: { driver: 'gpu.nvidia.com', pool: node.name, device: 'gpu-1' },
      taint: { key: 'example.com/x', effect: 'NoSchedule' },
    },
  });
  await cluster.expectGpu(node.uuids[0], { repair: { step: 'ResettingOff' } });
  const gpu = await cluster.get('gpus', node.uuids[0].toLowerCase());
  await cluster.afterFullPass(node.uuids[1]);
  expect(await cluster.list('rules')).toContainEqual(rule);
  expect(await cluster.get('gpus', gpu.metadata.name)).toEqual(gpu);
  expect(await cluster.get('rules', 'theirs')).toEqual(theirs);
});

test('every MIG device of a faulty GPU is tainted, also those published later', async () => {
  await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode({
    cards: [newGpuCard({ migDevices: 2 }), newGpuCard({ migDevices: 1 })],
  });
  const [victim, neighbour] = [
    await cluster.runPod(migUuid(node.uuids[0], 1)),
    await cluster.runPod(migUuid(node.uuids[1], 0)),
  ];
  node.host.logXid(node.uuids[0], 48);
  await expect.poll(() => cluster.get('pods', victim)).toBeUndefined();
  const held = (count) =>
    Array.from({ length: count }, (_, start) => `gpu-0-mig-1g10gb-19-${start} ${HELD}`);
  await cluster.expectTaints(node, held(2));

  const [card] = node.host.tree.plugged();
  node.host.tree.write(
    `hardware/${card.pciAddress}/card.json`,
    JSON.stringify({ ...card, migDevices: 3 }),
  );
  await node.plugin.start();
  await cluster.expectTaints(node, held(3));
  expect(await cluster.isRunning(neighbour)).toBe(true);
});

test('a rule outlasts the slices, and a controller that starts without them', async () => {
  const controller = await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode();
  node.host.logXid(node.uuids[0], 48);
  const rule = await ruleOf(node);
  await node.plugin.stop();
  await controller.start();
  await cluster.afterFullPass(node.uuids[1]);
  expect(await ruleOf(node)).toEqual(rule);
});

test('a rule follows the UUID when a reboot shuffles the names', async () => {
  await cluster.startController();
  const node = await cluster.addNode();
  node.host.setReading(node.uuids[0], 'remapped_rows.failure', 'Yes');
  await cluster.expectTaints(node, ['gpu-0 unhealthy=RemapFailure:NoSchedule']);

  await node.agent.stop();
  await node.host.reboot(node.host.tree.plugged().reverse());
  await node.plugin.start();
  await cluster.expectTaints(node, ['gpu-1 unhealthy=RemapFailure:NoSchedule']);
  await node.agent.start();
  await cluster.runPod(node.uuids[1]);
});

test('only the newest generation of a pool names devices', async () => {
  const node = await heldGpu();
  await cluster.call('POST', PATHS.slices, {
    metadata: { name: `${node.name}-old` },
    spec: {
      driver: 'gpu.nvidia.com',
      nodeName: node.name,
      pool: { name: node.name, generation: 0, resourceSliceCount: 1 },
      devices: [{ name: 'gpu-1', attributes: { uuid: { string: node.uuids[0] } } }],
    },
  });
  await cluster.afterFullPass(node.uuids[1]);
  expect(await cluster.taints(node)).toEqual([`gpu-0 ${HELD}`]);
});

test("a swapped-in GPU does not inherit its predecessor's rule", async () => {
  const node = await heldGpu();
  await ruleOf(node);
  node.host.tree.unplug(node.host.gpu(node.uuids[0]).pciAddress);
  const successor = node.host.tree.plug(newGpuCard());
  node.host.tree.bind(successor);
  await cluster.expectGpu(node.uuids[0], { reason: 'Retired', holds: [] });
  await cluster.expectGpu(successor.uuid, { health: 'Healthy', findings: [] });
  await cluster.expectTaints(node, []);
});

test('the GPUs of a deleted Node are retired, lose their rules after a day, and expire after 30 days', async () => {
  const node = await heldGpu();
  await ruleOf(node);
  await cluster.delete('nodes', node.name);
  await cluster.expectGpu(node.uuids[0], { reason: 'Retired', faultTimes: [expect.any(String)] });
  const retire = (days) => {
    const retiredAt = new Date(Date.now() - days * 86_400_000).toISOString();
    return cluster.patch('gpus', `${node.uuids[0].toLowerCase()}/status`, {
      status: { retiredAt },
    });
  };
  await cluster.afterFullPass(node.uuids[0]);
  expect(await cluster.taints(node)).toEqual([`gpu-0 ${HELD}`]);

  await retire(1);
  await cluster.expectTaints(node, []);
  await retire(31);
  await expect.poll(() => cluster.gpu(node.uuids[0])).toBeUndefined();
});

test.each(['driver', 'pool', 'device'])('no rule is ever made without a %s', (field) => {
  const devices = [{ driver: 'gpu.nvidia.com', pool: 'node', device: 'gpu-0', [field]: '' }];
  const holds = [{ owner: 'Check', reason: 'FatalXid', action: 'ForceEvict' }];
  expect(() => desiredRules({ uuid: 'GPU-1', node: 'node', devices, holds })).toThrow(
    'refusing to taint',
  );
});

test('a Node that registers again gets the hold on its lost GPU back', async () => {
  await cluster.startController();
  const node = await cluster.addNode();
  node.host.tree.unbind(node.host.gpu(node.uuids[0]).pciAddress);
  const taints = ['gpu-0 unhealthy=GpuMissing:NoSchedule'];
  await cluster.expectTaints(node, taints);
  const { spec, status } = await cluster.get('nodes', node.name);
  // The plugin would publish afresh, and leave the lost GPU out.
  node.plugin.start = node.plugin.stop = async () => {};
  await cluster.delete('nodes', node.name);
  await cluster.expectGpu(node.uuids[0], { reason: 'Retired' });
  await cluster.call('POST', PATHS.nodes, { metadata: { name: node.name }, spec, status });
  await cluster.expectGpu(node.uuids[0], { health: 'Lost', holds: [{ reason: 'GpuMissing' }] });
  await cluster.expectTaints(node, taints);
});
