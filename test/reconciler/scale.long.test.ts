import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { KubeClient } from '../../adapters/kube/client.ts';
import { ClusterAccess } from '../../adapters/kube/cluster-access.ts';
import { Transport } from '../../adapters/kube/transport.ts';
import { createNode, report } from '../../bench/fleet/synthetic-node.ts';
import { bareApiOf } from '../../bench/gauges.ts';
import { range } from '../../bench/plan.ts';
import { gpuClaim } from '../../lab/cluster/manifests.ts';
import { FreshClaims } from '../../reconciler/cache/fresh-claims.ts';
import { startProxy } from '../support/api-proxy.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

test('all who ask for the claims during one list share the next, and never get the old one', async () => {
  const proxy = await startProxy(cluster.lab);
  const access = new ClusterAccess(await proxy.kubeconfigFor('controller'));
  const claims = new FreshClaims(new KubeClient(new Transport(access)));
  const lists = () => proxy.requests.filter(({ url }) => url.includes('/resourceclaims'));
  let stalled;
  proxy.intercept = ({ url }, response) => {
    if (stalled || !url.includes('/resourceclaims')) return false;
    stalled = response;
    return true;
  };

  const early = claims.read();
  await expect.poll(lists).toHaveLength(1);
  await cluster.lab.apply(gpuClaim('late'));
  const later = Array.from({ length: 50 }, () => claims.read());
  stalled.writeHead(500).end('etcd is away');
  await expect(early).rejects.toThrow('etcd is away');

  for (const read of await Promise.all(later))
    expect(read).toMatchObject([{ metadata: { name: 'late' } }]);
  expect(lists()).toHaveLength(2);
});

test('machines that are due together are read in turns, 300 to the interval', async () => {
  const { lab } = cluster;
  const machines = Array.from({ length: 5 }, () => randomUUID());
  for (const machine of machines) {
    lab.fabric.pool.machines.set(machine, undefined);
    await lab.register(cluster.uniqueName('node'), machine);
  }
  const readAt = [];
  lab.fabric.intercept = ({ path }) => {
    if (machines.some((machine) => path.endsWith(machine))) readAt.push(performance.now());
    return false;
  };

  const startedAt = performance.now();
  await cluster.startController({ fabricPollInterval: '10m' }, { withFabric: true });
  await expect.poll(() => readAt).toHaveLength(machines.length);
  const turnMs = 2000;
  for (const [turn, time] of readAt.entries())
    expect(time - startedAt).toBeGreaterThan(turn * turnMs);
});

test('in a mass failure, the nodes whose holds wait keep their places in the budget', async () => {
  const api = bareApiOf(cluster.lab);
  const proxy = await startProxy(cluster.lab);
  const controller = await cluster.startController({
    ...{ budgetGpus: 22, resetting: 'none', leftoverGrace: '1h' },
    kubeconfig: await proxy.kubeconfigFor('controller'),
  });
  const count = async (matches) =>
    (await cluster.list('gpus')).filter(({ status }) => status && matches(status)).length;
  const nodes = range(26);
  await Promise.all(nodes.map((index) => createNode(api, index)));
  await expect.poll(() => count(({ devices }) => devices.length > 0)).toBe(nodes.length * 8);
  await controller.stop();
  await Promise.all(nodes.map((index) => report(api, index, [1])));

  await controller.start();
  await expect.poll(() => count(({ holds }) => holds.length > 0)).toBe(22);
  await expect.poll(() => count(({ deferred }) => deferred.length > 0)).toBe(4);
  // A slow write is repeated, so it is the deletions that would show a lost place.
  const deletions = proxy.requests.filter(
    ({ method, url }) => method === 'DELETE' && url.includes('devicetaintrules'),
  );
  expect([deletions, (await cluster.list('rules')).length]).toEqual([[], 22]);
});
