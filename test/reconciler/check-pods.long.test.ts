import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { addCheck, PASS } from '../support/active-checks.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: { resetting: 'none' } });
const RESOURCE_API = 'resource.k8s.io/v1';

/** A claim, and unless `pod` is false a pod for it, with these changes. */
async function ask({ request = {}, pod = {} } = {}) {
  const name = cluster.uniqueName('pod');
  const claim = gpuClaim(name);
  Object.assign(claim.spec.devices.requests[0].exactly, request);
  await cluster.lab.apply(claim);
  onTestFinished(() => cluster.delete('claims', name));
  if (!pod) return name;
  const manifest = gpuPod(name);
  await cluster.lab.apply({ ...manifest, spec: { ...manifest.spec, ...pod } });
  onTestFinished(() => cluster.delete('pods', name, { gracePeriodSeconds: 0 }));
  return name;
}

const selecting = (test) => ({
  selectors: [{ cel: { expression: `device.attributes["gpu.nvidia.com"].${test}` } }],
});
const gaveWay = async ({ name }) =>
  (await cluster.eventsOn(name)).filter((event) => event.startsWith('GaveWay'));

async function enforce(level) {
  const label = (value) =>
    cluster.call('PATCH', '/api/v1/namespaces/gpuwarden', {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': value } },
    });
  await label(level);
  onTestFinished(() => label(null).then(() => undefined));
}

test('a run gives way only to a pod that its GPU could serve', async () => {
  await cluster.addNode({ gpus: 1 });
  await cluster.lab.apply({
    apiVersion: RESOURCE_API,
    kind: 'DeviceClass',
    metadata: { name: 'adapter' },
    spec: { selectors: [{ cel: { expression: 'device.driver == "net.example.com"' } }] },
  });
  const check = await addCheck(cluster);
  await check.expectRuns(1);
  await ask({ pod: false });
  await ask({ request: { deviceClassName: 'adapter' } });
  await ask({ request: { deviceClassName: 'missing' } });
  await ask({ request: selecting('productName.matches("L4$")') });
  await ask({ request: { count: 2 } });
  await ask({ pod: { nodeSelector: { pool: 'elsewhere' } } });
  await ask({ pod: { schedulingGates: [{ name: 'example.com/queue' }] } });
  // The first claim that counts is the one that is named, and all of these have waited longer.
  const rightful = await ask({ request: selecting('productName.lowerAscii().matches("h100")') });
  await expect.poll(() => cluster.isRunning(rightful)).toBe(true);
  expect(await gaveWay(check)).toEqual([expect.stringContaining(`default/${rightful} is waiting`)]);
});

test('a pod that waits for an attach stops a run on its node, and keeps others from starting there', async () => {
  const node = await cluster.addNode({ gpus: 1, labels: { fabric: 'a' } });
  const check = await addCheck(cluster);
  await check.expectRuns(1);
  const onFabric = { key: 'fabric', operator: 'In', values: ['a'] };
  await cluster.lab.apply({
    apiVersion: RESOURCE_API,
    kind: 'ResourceSlice',
    metadata: { name: 'pool' },
    spec: {
      driver: 'gpu.nvidia.com',
      pool: { name: 'h100-fabric1', generation: 1, resourceSliceCount: 1 },
      nodeSelector: { nodeSelectorTerms: [{ matchExpressions: [onFabric] }] },
      devices: [
        {
          name: 'h100-0',
          attributes: { type: { string: 'gpu' }, uuid: { string: '' } },
          bindsToNode: true,
          bindingConditions: ['FabricDeviceReady'],
          bindingFailureConditions: ['FabricDeviceReschedule'],
        },
      ],
    },
  });
  onTestFinished(() => cluster.delete('slices', 'pool'));
  const waiting = await ask();
  const allocated = async () =>
    (await cluster.get('claims', waiting)).status.allocation?.devices.results[0].device;
  await expect.poll(allocated).toBe('h100-0');
  await cluster.expectEvent(check.name, new RegExp(`GaveWay: .*${waiting} is waiting`));

  // A run elsewhere, begun and ended meanwhile, shows that this node's GPU is left alone.
  const [elsewhere] = (await cluster.addNode({ gpus: 1 })).uuids;
  await check.expectRuns(2);
  check.runs[1].end(PASS);
  await check.expectStatus({ passed: 1, running: 0, waitingFor: { InUse: 1 } });
  expect([check.tested(), (await gaveWay(check)).length]).toEqual([[...node.uuids, elsewhere], 1]);

  await cluster.delete('slices', 'pool');
  await cluster.delete('pods', waiting);
  await check.expectRuns(3);
});

test('a check meets the level restricted, and one that asks for more says why it is refused', async () => {
  await cluster.addNode({ gpus: 1 });
  await enforce('restricted');
  const plain = await addCheck(cluster, {}, () => PASS);
  await plain.expectStatus({ passed: 1, keepsImageUser: false });

  const asRoot = await addCheck(cluster, { securityContext: { runAsUser: 0 } }, () => PASS);
  const message = expect.stringMatching(/securityContext.*violates PodSecurity "restricted/);
  await asRoot.expectStatus({ conditions: [{ status: 'False', reason: 'PodRefused', message }] });
  await asRoot.change({ securityContext: { runAsUser: 1000 } });
  await asRoot.expectStatus({ passed: 1, errors: 0, conditions: [{ reason: 'Active' }] });
  await expect(
    asRoot.change({ securityContext: { runAsUser: 0, runAsNonRoot: true } }),
  ).rejects.toThrow('runAsUser 0 is root');
});

test('root needs the level baseline, and IPC_LOCK the level privileged', async () => {
  await cluster.addNode({ gpus: 1 });
  await enforce('baseline');
  const asRoot = await addCheck(cluster, { securityContext: { runAsNonRoot: false } }, () => PASS);
  await asRoot.expectStatus({ passed: 1 });
  const locking = await addCheck(cluster, { tool: 'ib-write-bw', startTimeout: '6s' });
  const message = expect.stringContaining('IPC_LOCK');
  await locking.expectStatus({ errors: 1, failedRuns: [{ message }] });
  await enforce('privileged');
  await locking.runNow();
  await locking.expectRuns(1);
});

test("a check that gave verdicts under an earlier release keeps its image's user", async () => {
  await cluster.addNode({ gpus: 1 });
  const check = await addCheck(cluster);
  await check.expectRuns(1);
  check.runs[0].end(PASS);
  await check.expectStatus({ passed: 1, running: 0 });
  await cluster.patch('checks', `${check.name}/status`, { status: { keepsImageUser: null } });
  await check.runNow();
  await check.expectRuns(2);
  const pods = await check.own('checkPods');
  const { spec } = pods.find(({ status }) => status.phase === 'Running');
  expect(spec.containers[0].securityContext).toEqual({ allowPrivilegeEscalation: false });
});
