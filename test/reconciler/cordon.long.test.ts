import { expect, onTestFinished, test } from 'vitest';
import { startProxy } from '../support/api-proxy.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';

const cluster = new TestCluster();

const restartCluster = (switches) => cluster.lab.cluster.restart(switches);

/** Each write that moves a hold between rules and the cordon, in order. */
async function watchedController(flags) {
  const proxy = await startProxy(cluster.lab);
  const writes = [];
  proxy.onWritten = ({ method, url }, body) => {
    const at = performance.now();
    if (url.includes('devicetaintrules'))
      writes.push({ what: `${method} rule`, at, about: url + body });
    if (body.includes('"unschedulable":true')) writes.push({ what: 'cordon', at });
    if (body.includes('"unschedulable":null')) writes.push({ what: 'uncordon', at });
  };
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const controller = await cluster.startController({ kubeconfig, ...flags });
  return { proxy, controller, writes, order: () => writes.map(({ what }) => what) };
}

test('through a downgrade and an upgrade holds move without a gap, and stale rules go', async () => {
  const { controller, writes, order } = await watchedController({
    resetting: 'none',
    schedulerSettle: '2s',
  });
  const node = await cluster.addNode({ gpus: 3 });
  const [lasting, released, late] = node.uuids;
  const pod = await cluster.runPod(late);
  for (const uuid of [lasting, released]) node.host.logXid(uuid, 48);
  await expect.poll(() => cluster.taints(node)).toHaveLength(2);
  expect(await cluster.cordon(node)).toBe('none');

  await restartCluster({ serveTaintRules: false });
  await cluster.expectCordon(node, 'ours');
  await cluster.expectGpu(lasting, {
    isolation: { mode: 'Cordon', cause: 'RulesNotServed' },
    deferred: [],
  });
  expect(await controller.metric('gpuwarden_device_taints_available')).toBe(0);
  expect(controller.process.output()).toContain('--runtime-config=resource.k8s.io/v1alpha3=true');
  await cluster.release(released);
  await cluster.expectGpu(released, { holds: [] });
  node.host.logXid(late, 48);
  await cluster.expectGone(pod);
  expect(cluster.hardwareFaults.get(pod)).toBe('FatalXid');
  await cluster.expectGpu(late, { pods: [] });

  writes.length = 0;
  await restartCluster();
  await cluster.expectCordon(node, 'none');
  expect(await cluster.taints(node)).toEqual([
    'gpu-0 unhealthy=FatalXid:NoSchedule',
    'gpu-2 unhealthy=FatalXid:NoSchedule',
  ]);
  expect(order()).toEqual(['DELETE rule', 'POST rule', 'uncordon']);
  expect(writes[2].at - writes[1].at).toBeGreaterThanOrEqual(2000);
  await cluster.expectGpu(lasting, { isolation: { mode: 'DeviceTaint' } });
  expect(await controller.metric('gpuwarden_device_taints_available')).toBe(1);
});

test('on a version whose scheduler a rule would crash, the cordon comes and then the rules go', async () => {
  const { proxy, controller, writes } = await watchedController({ resetting: 'none' });
  const node = await cluster.addNode({ gpus: 3 });
  const [pod, neighbour] = [
    await cluster.runPod(node.uuids[1]),
    await cluster.runPod(node.uuids[2]),
  ];
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectTaints(node, ['gpu-0 unhealthy=FatalXid:NoSchedule']);
  const claimVersion = (gitVersion) => {
    proxy.intercept = ({ url }, response) =>
      url === '/version' && Boolean(response.end(JSON.stringify({ gitVersion })));
    proxy.cutWatches();
  };

  claimVersion('v1.36.2+rke2r1');
  await cluster.expectTaints(node, []);
  node.host.logXid(node.uuids[1], 48);
  await cluster.expectGone(pod);
  await cluster.expectGpu(node.uuids[1], { isolation: { cause: 'UnsafeVersion' }, pods: [] });
  // The rules that an earlier test's deleted Node has kept go too.
  const own = writes.filter(({ about }) => about?.includes(node.uuids[0].toLowerCase()) ?? true);
  expect(own.map(({ what }) => what)).toEqual(['POST rule', 'cordon', 'DELETE rule']);
  expect(await cluster.isRunning(neighbour)).toBe(true);
  expect(controller.process.output()).toContain('upgrade to 1.36.3');

  claimVersion('v1.36.20');
  await cluster.expectCordon(node, 'none');
  expect(await cluster.taints(node)).toHaveLength(2);
});

test('--cordoning is for a scheduler that ignores rules', async () => {
  await cluster.startController({ cordoning: 'pool=old', resetting: 'none' });
  const node = await cluster.addNode({ labels: { pool: 'old' } });
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectCordon(node, 'ours');
  await cluster.expectGpu(node.uuids[0], { isolation: { cause: 'Setting' } });
  await cluster.label(node, { pool: 'new' });
  await cluster.expectCordon(node, 'none');
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=FatalXid:NoSchedule']);
});

test('DRA attaches and detaches behind a cordon where rules cannot be used', async () => {
  const { node, ask, expectSettled } = await attachedGpus(cluster, 1, {
    flags: { cordoning: 'all' },
  });
  await cluster.expectEvent(node.name, /Cordoned: .* held for Attaching/);
  await ask(0);
  await expectSettled(0);
  await cluster.expectEvent(node.name, /Cordoned: .* held for Detaching/);
  await cluster.expectCordon(node, 'none');
});

test('rules that are served with their gate off are not trusted, and the GPU is still repaired', async () => {
  await restartCluster({ taintGate: false });
  onTestFinished(() => restartCluster());
  const controller = await cluster.startController({ schedulerSettle: '100ms' });
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  await cluster.expectGpu(uuid, { isolation: { mode: 'Cordon', cause: 'GateOff' } });
  expect(controller.process.output()).toContain('set the feature gate DRADeviceTaints');
  node.host.logXid(uuid, 48);
  await cluster.expectEvent(node.name, /Cordoned: .* device taints is off/);
  await cluster.expectEvent(node.name, /Uncordoned/);
  expect(resetsOn(node)).toHaveLength(1);
});
