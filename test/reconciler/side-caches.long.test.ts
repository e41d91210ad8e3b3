import { expect, test } from 'vitest';
import { addCheck, FAIL, PASS } from '../support/active-checks.ts';
import { startProxy } from '../support/api-proxy.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

/** A controller whose lists and watches of some kinds can be made to fail. */
async function setUp(flags) {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const controller = await cluster.startController({ kubeconfig, ...flags });
  const breakCaches = async (plurals) => {
    proxy.intercept = ({ method, url }, response) =>
      method === 'GET' &&
      plurals.some((plural) => url.includes(`/${plural}?`)) &&
      Boolean(response.writeHead(500).end());
    for (const resource of plurals) {
      proxy.cutWatches(`/${resource}?`);
      await expect.poll(() => controller.metric('gpuwarden_cache_fresh', { resource })).toBe(0);
    }
  };
  return { controller, breakCaches, node: await cluster.addNode() };
}

test('without Events, checks and pools a new controller is ready, evicts, and forgets no failed check', async () => {
  const { controller, breakCaches, node } = await setUp({ resetting: 'none' });
  const [tested, faulty] = node.uuids;
  const check = await addCheck(cluster, { reaction: 'Hold', uuids: [tested] }, () => FAIL);
  const failed = { holds: [{ reason: 'ActiveCheckFailed' }], checks: [{ result: 'fail' }] };
  await cluster.expectGpu(tested, failed);
  const pod = await cluster.runPod(faulty);

  await breakCaches(['events', 'activechecks', 'jobs', 'agentpools', 'daemonsets']);
  await controller.start();
  node.host.logXid(faulty, 48);
  await cluster.expectGone(pod);
  await cluster.afterFullPass(tested);
  expect(await cluster.gpu(tested)).toMatchObject(failed);
  expect(await check.own('checkJobs')).toHaveLength(1);
  expect([await controller.isReady(), await controller.metric('gpuwarden_held_gpus')]).toEqual([
    true,
    2,
  ]);
});

test('a reset waits for the cache of Jobs, and its hold for that of the checks that may follow it', async () => {
  const { breakCaches, node } = await setUp({ schedulerSettle: '100ms' });
  const [uuid] = node.uuids;
  await breakCaches(['activechecks', 'jobs']);
  const spec = { runAfterCreation: false, runAfterRepair: true, uuids: [uuid] };
  const check = await addCheck(cluster, spec, () => PASS);
  node.host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, { repair: { message: expect.stringContaining('watch Jobs') } });
  expect(resetsOn(node)).toEqual([]);

  await breakCaches(['activechecks']);
  await cluster.expectGpu(uuid, { health: 'Healthy', repair: { step: 'Recheck' } });
  await cluster.afterFullPass(uuid);
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=FatalXid:NoSchedule']);

  await breakCaches([]);
  await cluster.expectGpu(uuid, { holds: [], checks: [{ result: 'pass' }] });
  expect(check.tested()).toEqual([uuid]);
});
