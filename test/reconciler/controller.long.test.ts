import { expect, test } from 'vitest';
import { startProxy } from '../support/api-proxy.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();
const ELECTED = { leaderElect: true, leaderLeaseDuration: '6s', resetting: 'none' };
const FAULT = ['gpu-0 unhealthy=FatalXid:NoSchedule'];

const expectLeader = (controller, value) =>
  expect.poll(() => controller.metric('gpuwarden_leader')).toBe(value);

async function proxiedController(flags = {}) {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  return {
    proxy,
    controller: await cluster.startController({ resetting: 'none', kubeconfig, ...flags }),
  };
}

const writesOf = (proxy) =>
  proxy.requests.filter(
    ({ method, url }) => method !== 'GET' && !/leases|selfsubject\w+reviews/.test(url),
  );

test('a standby writes and exports nothing, and takes over from a leader that stops or dies', async () => {
  const first = await cluster.startController(ELECTED);
  await expectLeader(first, 1);
  const { proxy, controller: second } = await proxiedController(ELECTED);
  const node = await cluster.addNode();
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectTaints(node, FAULT);
  await expect
    .poll(() => first.series('gpuwarden_hold_start_timestamp_seconds', { action: 'ForceEvict' }))
    .toHaveLength(1);
  expect(await first.metric('gpuwarden_gpus', { health: 'Faulty' })).toBe(1);
  expect(await first.series('gpuwarden_hold_start_timestamp_seconds')).toMatchObject([
    { labels: { uuid: node.uuids[0], node: node.name, reason: 'FatalXid', action: 'ForceEvict' } },
  ]);
  expect([
    await second.metric('gpuwarden_leader'),
    await second.series('gpuwarden_gpus'),
    writesOf(proxy),
  ]).toEqual([0, [], []]);
  expect(await first.series('gpuwarden_fabric_up')).toEqual([]);

  expect(await first.stop('SIGTERM')).toBe(0);
  await expectLeader(second, 1);
  await first.start();
  await second.stop('SIGKILL');
  node.host.logXid(node.uuids[1], 48);
  await cluster.expectTaints(node, [...FAULT, 'gpu-1 unhealthy=FatalXid:NoSchedule']);
  await first.stop('SIGTERM');
});

test('a leader that was frozen past its Lease exits without another write', async () => {
  const { proxy, controller: frozen } = await proxiedController(ELECTED);
  await expectLeader(frozen, 1);
  const successor = await cluster.startController(ELECTED);
  frozen.process.signal('SIGSTOP');
  const node = await cluster.addNode();
  node.host.logXid(node.uuids[0], 48);
  await expectLeader(successor, 1);
  await cluster.expectTaints(node, FAULT);

  const writes = writesOf(proxy);
  frozen.process.signal('SIGCONT');
  expect(await frozen.process.exited).toBe(1);
  expect(frozen.process.output()).toContain('lost the leader Lease');
  expect(writesOf(proxy)).toEqual(writes);
});

test('nothing is released while one cache is stale', async () => {
  const { proxy, controller } = await proxiedController();
  const node = await cluster.addNode();
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectTaints(node, FAULT);

  proxy.intercept = ({ url }, response) =>
    url.includes('resourceclaims') && Boolean(response.writeHead(500).end());
  proxy.cutWatches('resourceclaims');
  await expect
    .poll(() => controller.metric('gpuwarden_cache_fresh', { resource: 'resourceclaims' }))
    .toBe(0);
  expect(await controller.isReady()).toBe(false);
  await cluster.patch('gpus', node.uuids[0].toLowerCase(), {
    spec: { releasedAt: new Date().toISOString() },
  });
  const attempts = () => proxy.requests.filter(({ url }) => url.includes('resourceclaims')).length;
  await expect.poll(attempts).toBeGreaterThanOrEqual(attempts() + 2);
  expect(await cluster.taints(node)).toEqual(FAULT);

  proxy.intercept = () => false;
  await cluster.expectTaints(node, []);
});

test('rules move to the version that an upgraded cluster serves', async () => {
  const { proxy } = await proxiedController();
  const node = await cluster.addNode({ gpus: 3 });
  for (const [index, version] of ['v1alpha3', 'v1beta2', 'v1'].entries()) {
    proxy.rulesVersion = version;
    proxy.cutWatches();
    node.host.logXid(node.uuids[index], 48);
    await expect.poll(() => cluster.taints(node)).toHaveLength(index + 1);
    const writes = writesOf(proxy).filter(({ url }) => url.includes('devicetaintrules'));
    expect(writes.at(-1).url).toBe(
      `/apis/resource.k8s.io/${version}/devicetaintrules?fieldValidation=Strict`,
    );
  }
});

test("an outage of the controller's watch is not taken for the agents' silence", async () => {
  const { proxy, controller } = await proxiedController();
  const node = await cluster.addNode({ agent: { agentLeaseDuration: '4s' } });
  await cluster.expectGpu(node.uuids[0], { health: 'Healthy' });
  proxy.intercept = ({ url }, response) =>
    url.includes('leases') && Boolean(response.writeHead(500).end());
  proxy.cutWatches('leases');
  await expect
    .poll(() => controller.metric('gpuwarden_cache_fresh', { resource: 'leases' }))
    .toBe(0);
  const attempts = () => proxy.requests.filter(({ url }) => url.includes('leases')).length;
  // With their backoff, five more attempts take longer than the Lease lasts.
  await expect.poll(attempts).toBeGreaterThanOrEqual(attempts() + 5);
  expect(await controller.series('gpuwarden_agent_silent', { node: node.name })).toEqual([]);
  proxy.intercept = () => false;
  await cluster.afterFullPass(node.uuids[0]);
  expect((await cluster.gpu(node.uuids[0])).history).toEqual([]);
});
