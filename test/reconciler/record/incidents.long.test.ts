import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../../lab/cluster/manifests.ts';
import { incidentManifest, madeUpIncident } from '../../../lab/made-up-incidents.ts';
import { DAY } from '../../../model/time.ts';
import { pruneIncidents } from '../../../reconciler/record/retention.ts';
import { commandsFor } from '../../support/cluster-commands.ts';
import { PATHS, TestCluster } from '../../support/cluster.ts';

const cluster = new TestCluster();
const { attempt } = commandsFor(cluster);

/** A Job under a CronJob that never fires. Its one pod has all of these GPUs. */
async function runJob(name, uuids) {
  for (const [index, uuid] of uuids.entries())
    await cluster.lab.apply(gpuClaim(`${name}-${index}`, uuid));
  const resourceClaims = uuids.map((_, index) => ({
    name: index ? `gpu${index}` : 'gpu',
    resourceClaimName: `${name}-${index}`,
  }));
  const spec = {
    backoffLimit: 0,
    template: { spec: { ...gpuPod(name).spec, resourceClaims, restartPolicy: 'Never' } },
  };
  const top = { apiVersion: 'batch/v1', kind: 'CronJob' };
  const { metadata } = await cluster.lab.apply({
    ...top,
    metadata: { name: `nightly-${name}`, namespace: 'default' },
    spec: { schedule: '@daily', suspend: true, jobTemplate: { spec } },
  });
  const ownerReferences = [{ ...top, name: metadata.name, uid: metadata.uid, controller: true }];
  await cluster.lab.apply({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, namespace: 'default', ownerReferences },
    spec,
  });
  const { pods } = await cluster.expectGpu(uuids[0], { pods: [expect.stringContaining(name)] });
  const pod = pods[0].split('/')[1];
  await expect.poll(() => cluster.isRunning(pod)).toBe(true);
  return pod;
}

test('two faults of a GPU are two incidents, and each job is told of its own', async () => {
  await cluster.startController();
  const node = await cluster.addNode({ gpus: 1 });
  const [uuid] = node.uuids;
  const jobs = [
    ['first', 95],
    ['second', 119],
  ];
  const expected = [];
  for (const [job, xid] of jobs) {
    const name = await runJob(job, [uuid]);
    node.host.logXid(uuid, xid);
    const owners = [
      { kind: 'Job', name: job },
      { kind: 'CronJob', name: `nightly-${job}` },
    ];
    expected.push({
      ...{ uuid, xid, reason: 'FatalXid', action: 'ForceEvict', outcome: 'Reset' },
      serial: expect.stringMatching(/^\d+$/),
      readings: { serial: expect.any(String) },
      kernelLines: [expect.stringContaining(node.host.xidLine(uuid, xid))],
      pods: [{ name, owners, isEvicted: true }],
      interventions: [],
    });
    await cluster.expectIncidents(node, expected);
    await cluster.expectTaints(node, []);
  }

  const incidents = await cluster.incidentsOn(node);
  const expectOwnStories = async () => {
    for (const [index, [job, xid]] of jobs.entries()) {
      for (const what of [`job/${job}`, `cronjob/nightly-${job}`, incidents[index].pods[0].name]) {
        const { stdout } = await attempt('explain', '-n', 'default', what);
        expect(stdout.split('\n')[0]).toMatch(
          new RegExp(`^It was the hardware: .*Xid ${xid}.* was evicted`),
        );
        expect(new Set(stdout.match(/Xid \d+/g))).toEqual(new Set([`Xid ${xid}`]));
      }
    }
  };
  await expectOwnStories();
  const { stdout: listed } = await cluster.kubectl([
    'get',
    'gpuincidents',
    '-l',
    `gpu.gpuwarden.dev/${uuid.toLowerCase()}`,
  ]);
  expect(listed).toMatch(/FatalXid +95 +ForceEvict +Reset[^]*FatalXid +119/);

  await node.agent.stop();
  await cluster.delete('nodes', node.name);
  await cluster.expectGpu(uuid, { retiredAt: expect.any(String) });
  await cluster.delete('gpus', uuid.toLowerCase());
  expect(await cluster.incidentsOn(node)).toEqual(incidents);
  expect((await attempt('explain', incidents[0].serial)).stdout).toMatch(
    /no longer in the cluster[^]*Xid 119[^]*Xid 95/,
  );
});

test('a fault of the node is one incident, and the top owner gets one Event', async () => {
  const controller = await cluster.startController({
    policy: '{reasons: {FilesystemReadOnly: Drain}}',
  });
  const node = await cluster.addNode({ gpus: 4 });
  const pod = await runJob('wide', node.uuids);
  node.host.logKernel('EXT4-fs (nvme0n1p2): Remounting filesystem read-only', { priority: 2 });
  const outages = node.uuids.map(() => ({}));
  await cluster.expectIncidents(node, [
    {
      reason: 'FilesystemReadOnly',
      action: 'Drain',
      outages,
      pods: [{ name: pod, isEvicted: true }],
    },
  ]);
  await cluster.expectEvent(
    'nightly-wide',
    /^GpuFault: .* explain -n default cronjob\/nightly-wide/,
  );

  await controller.stop('SIGKILL');
  await controller.start();
  await cluster.afterFullPass(node.uuids[0]);
  await attempt('undrain', node.name);
  await cluster.expectIncidents(node, [
    { outcome: 'Released', interventions: [{ action: 'Undrain', by: expect.any(String) }] },
  ]);
  expect(await cluster.eventsOn('nightly-wide')).toHaveLength(1);
  expect(
    (await cluster.eventsOn(pod)).filter((event) => event.startsWith('GpuFault')),
  ).toHaveLength(1);
});

test('observe mode records what it would do, and nothing doubles an incident', async () => {
  const controller = await cluster.startController({ mode: 'observe' });
  const node = await cluster.addNode({ gpus: 1 });
  const [uuid] = node.uuids;
  const pod = await runJob('spared', [uuid]);
  expect((await attempt('explain', 'job/spared')).stdout).toMatch(/^It was not the hardware/);
  node.host.logXid(uuid, 95);
  const wouldHave = { action: 'ForceEvict', reset: true };
  await cluster.expectIncidents(node, [
    { wouldHave, pods: [{ name: pod, wouldBeEvicted: true, owners: [{}, {}] }] },
  ]);
  expect(await cluster.isRunning(pod)).toBe(true);

  const { metadata } = (await cluster.list('incidents')).find(({ spec }) => spec.uuid === uuid);
  await cluster.patch('incidents', metadata.name, { metadata: { labels: { ticket: 'T-1' } } });
  await controller.stop('SIGKILL');
  await cluster.delete('gpus', uuid.toLowerCase());
  await node.agent.stop();
  await node.agent.start();
  await controller.start({ mode: 'enforce' });
  await cluster.expectGpu(uuid, { health: 'Faulty' });
  await cluster.delete('pods', pod, { gracePeriodSeconds: 0 });
  await cluster.expectIncidents(node, [{ wouldHave, outcome: 'Reset' }]);
  expect((await cluster.get('incidents', metadata.name)).metadata.labels.ticket).toBe('T-1');
});

test('a taint does not wait for an incident that cannot be written', async () => {
  const name = 'refuse-incidents';
  const admission = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const rule = { apiGroups: ['gpuwarden.dev'], apiVersions: ['*'], operations: ['CREATE'] };
  await cluster.lab.apply({
    ...admission,
    kind: 'ValidatingAdmissionPolicy',
    spec: {
      matchConstraints: { resourceRules: [{ ...rule, resources: ['gpuincidents'] }] },
      validations: [{ expression: 'false' }],
    },
  });
  await cluster.lab.apply({
    ...admission,
    kind: 'ValidatingAdmissionPolicyBinding',
    spec: { policyName: name, validationActions: ['Deny'] },
  });
  const allow = () =>
    cluster.kubectl(['delete', 'validatingadmissionpolicybinding', name, '--ignore-not-found']);
  onTestFinished(allow);
  const probe = JSON.stringify(
    incidentManifest('probe', madeUpIncident({ node: 'n', uuid: 'u' }, 0)),
  );
  const tryCreate = () =>
    cluster.kubectl(['create', '--dry-run=server', '-f', '-'], { input: probe, reject: false });
  await expect.poll(async () => (await tryCreate()).stderr).toContain(name);

  const controller = await cluster.startController();
  const node = await cluster.addNode({ gpus: 1 });
  const pod = await cluster.runPod(node.uuids[0]);
  node.host.logXid(node.uuids[0], 95);
  await cluster.expectGone(pod);
  await cluster.expectGpu(node.uuids[0], { holds: [], faultTimes: [expect.any(String)] });
  await expect
    .poll(() => controller.metric('gpuwarden_reconcile_failures_total', { queue: 'incidents' }))
    .toBeGreaterThan(0);
  expect(await cluster.incidentsOn(node)).toEqual([]);
  await allow();
  await cluster.expectIncidents(node, [
    { outcome: 'Reset', pods: [{ name: pod, isEvicted: true }] },
  ]);
});

test('incidents go 90 days after their end, or oldest first when there are too many', async () => {
  await cluster.call('DELETE', PATHS.incidents);
  const gpu = { node: 'old', uuid: 'GPU-0a1b2c3d-0000-4000-8000-000000000000' };
  const ago = (days, lasted = 0) => madeUpIncident(gpu, Date.now() - days * DAY, lasted * DAY);
  const specs = {
    'a-open': { ...ago(300), endedAt: undefined, outcome: undefined },
    'b-long': ago(200, 150),
    'c-expired': ago(92),
    'd-kept': ago(89),
    'e-recent': ago(1),
  };
  for (const [name, spec] of Object.entries(specs))
    await cluster.call('POST', PATHS.incidents, incidentManifest(name, spec));
  const names = async () => (await cluster.list('incidents')).map(({ metadata }) => metadata.name);

  expect(await pruneIncidents(cluster.lab.client)).toBe(false);
  expect(await names()).toEqual(['a-open', 'b-long', 'd-kept', 'e-recent']);
  await pruneIncidents(cluster.lab.client, 2);
  expect(await names()).toEqual(['a-open', 'e-recent']);

  await cluster.call('POST', PATHS.incidents, incidentManifest('f-expired', ago(100)));
  await cluster.startController();
  await expect.poll(names).not.toContain('f-expired');
  expect(await names()).toContain('e-recent');
});
