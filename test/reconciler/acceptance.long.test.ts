import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { STARTUP_TAINT } from '../../model/resources/acceptance.ts';
import { addCheck, FAIL, PASS } from '../support/active-checks.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: { schedulerSettle: '200ms', resetting: 'none' } });

const { attempt, run } = commandsFor(cluster);

const held = (...minors) => minors.map((minor) => `gpu-${minor} unhealthy=Acceptance:NoSchedule`);
const expectState = (uuid, state) =>
  cluster.expectGpu(uuid, { acceptance: { checks: [{ state }] } });

test('a new node takes no work until it passes, and the running fleet is left alone', async () => {
  const { controller } = cluster;
  const old = await cluster.addNode({ gpus: 1 });
  const check = await addCheck(cluster, { requiredForAcceptance: true, runAfterCreation: false });
  await check.expectStatus({ requiredSince: expect.any(String) });

  const node = await cluster.addNode({ agent: false });
  const [good, bad] = node.uuids;
  const others = [{ key: 'nvidia.com/gpu', value: 'present', effect: 'NoSchedule' }];
  const taints = [...others, { key: STARTUP_TAINT, effect: 'NoSchedule' }];
  await cluster.patch('nodes', node.name, { spec: { taints } });
  const waits = (state) =>
    controller.series('gpuwarden_acceptance_start_timestamp_seconds', { state });
  await expect.poll(() => waits('StartupTaint')).toHaveLength(1);
  const pod = gpuPod('first');
  pod.spec.tolerations = others;
  for (const manifest of [gpuClaim('first', good), pod]) await cluster.lab.apply(manifest);
  onTestFinished(() => cluster.delete('pods', 'first', { gracePeriodSeconds: 0 }));

  await node.agent.start();
  await check.expectRuns(2);
  expect((await cluster.get('nodes', node.name)).spec.taints).toEqual(others);
  await controller.start({ policy: '{reasons: {GpuCountLow: Taint}}' });
  await expect.poll(() => waits('Running')).toHaveLength(2);
  expect(await cluster.taints(node)).toEqual(held(0, 1));
  expect((await cluster.get('pods', 'first')).spec.nodeName).toBeUndefined();

  for (const { uuids, end } of check.runs) end(uuids[0] === good ? PASS : FAIL);
  await expect.poll(() => cluster.isRunning('first')).toBe(true);
  await expectState(bad, 'Failed');
  expect(await run('explain', bad)).toMatch(/has\s+failed/);
  expect(await run('undrain', node.name)).toContain(`${bad} stays held for Acceptance`);
  expect(await cluster.taints(node)).toEqual(held(1));

  // Nor does it get out with a hold of the whole node.
  await node.agent.start({ expectedGpus: 3 });
  await cluster.expectGpu(bad, { reason: 'GpuCountLow' });
  await cluster.expectGpu(good, { reason: 'GpuCountLow' });
  expect(await run('undrain', node.name)).toContain(`${bad} stays held for Acceptance`);
  await cluster.expectGpu(good, { holds: [] });
  await node.agent.start();
  await cluster.expectGpu(bad, { holds: [{ reason: 'Acceptance' }] });

  await cluster.delete('checks', check.name);
  await cluster.expectTaints(node, []);
  await cluster.expectNoAlarm(old.uuids);
  const reasons = (await cluster.incidentsOn(node)).map(({ reason }) => reason);
  expect([check.runs.length, reasons]).toEqual([2, ['GpuCountLow']]);
});

test('planned work: a drain that spares its pod, a wait, a check, and a return after another', async () => {
  const node = await cluster.addNode();
  const [busy, idle] = node.uuids;
  const pod = await cluster.runPod(busy);
  const drain = ['drain', node.name, '--reason', 'firmware', '--no-evict', '--wait'];
  const timedOut = await attempt(...drain, '--timeout', '2s');
  expect([timedOut.exitCode, await cluster.isRunning(pod)]).toEqual([3, true]);

  const waiting = attempt(...drain);
  let progress = '';
  waiting.stdout.on('data', (chunk) => (progress += chunk));
  await expect.poll(() => progress).toContain(`in use: 1 of 2\n- pod default/${pod} may finish`);
  await cluster.delete('pods', pod);
  expect(await waiting).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('is drained'),
  });

  const refused = await attempt('undrain', node.name, '--after-check');
  expect([refused.exitCode, refused.stderr]).toEqual([
    2,
    expect.stringContaining('no ActiveCheck'),
  ]);

  const broken = await addCheck(cluster, { dependsOn: ['missing'] });
  await broken.expectStatus({ conditions: [{ status: 'False' }] });
  expect(await attempt('undrain', node.name, '--after-check')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining(`${broken.name} cannot run`),
  });
  await cluster.delete('checks', broken.name);

  // A round leaves a drained node alone. A run that names the node gets past a cordon too.
  const check = await addCheck(cluster, { scope: 'Node' });
  await check.expectStatus({ waitingFor: { Held: 2 } });
  expect(await run('run', check.name)).toContain('leaves drained GPUs alone');
  await check.expectStatus({ round: { trigger: 'RunNow' }, waitingFor: { Held: 2 } });
  await cluster.kubectl(['cordon', node.name]);
  await run('run', check.name, node.name);
  await check.expectRuns(1);
  check.runs[0].end(PASS);
  await check.expectStatus({ passed: 2 });
  await cluster.kubectl(['uncordon', node.name]);

  expect(await run('undrain', node.name, '--after-check')).toContain(`passed ${check.name}`);
  await check.expectRuns(2);
  await cluster.expectTaints(node, held(0, 1));
  check.runs[1].end(PASS);
  await cluster.expectTaints(node, []);
  const { history } = await cluster.gpu(idle);
  expect(history.filter(({ event }) => event === 'Undrained')).toHaveLength(1);

  // An Xid stays a finding until a reset, and must not keep the check from running.
  node.host.logXid(idle, 48);
  await cluster.expectGpu(idle, { reason: 'FatalXid' });
  await run('undrain', idle, '--after-check');
  await check.expectRuns(3);
  await cluster.expectGpu(busy, { acceptance: { cause: 'Neighbour' } });
  check.runs[2].end(PASS);
  await cluster.expectTaints(node, []);
});
