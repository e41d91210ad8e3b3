// What a later release leaves behind after a rollback. All its values are made up.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { addCheck, FAIL } from '../support/active-checks.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { afterReadings, PATHS, resetsOn, TestCluster } from '../support/cluster.ts';
import { standaloneHost } from '../support/standalone.ts';

const cluster = new TestCluster();
const QUICK = { schedulerSettle: '100ms', evictionNodes: 1000 };

const { attempt } = commandsFor(cluster);
const setStatus = (kind, name, status) =>
  cluster.patch(kind, `${name.toLowerCase()}/status`, { status });

const since = new Date(Date.now() - 60_000).toISOString();
const laterFinding = { check: 'kernel-log', reason: 'CoolantLeak', message: 'It drips', since };
const laterHold = (changes) => ({
  ...{ owner: 'Check', reason: 'FatalXid', action: 'ForceEvict', remedy: 'Reset' },
  ...{ budget: 'Hardware', message: 'From a later release', since },
  ...changes,
});

/** Changes one field of an installed CRD, and then stores what only that allows. */
async function storeUnderLaterCrd(plural, field, schema, store) {
  const pointer = field.map((name) => `/properties/${name}`).join('');
  await cluster.lab.client.transport.json({
    method: 'PATCH',
    path: `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${plural}.gpuwarden.dev`,
    contentType: 'application/json-patch+json',
    body: [
      { op: 'replace', path: `/spec/versions/0/schema/openAPIV3Schema${pointer}`, value: schema },
    ],
  });
  await expect.poll(store).toBeDefined();
}

test('a hold with an unknown value taints, evicts and resets nothing, and ends only by a person', async () => {
  const controller = await cluster.startController(QUICK);
  const node = await cluster.addNode({ gpus: 5 });
  const holds = [
    { reason: 'CoolantLeak' },
    { owner: 'Vendor' },
    { action: 'Quarantine' },
    { remedy: 'Reflash' },
  ].map(laterHold);
  const held = node.uuids.slice(0, 4);
  const pods = [await cluster.runPod(held[0]), await cluster.runPod(held[2])];
  await controller.stop();
  for (const [index, uuid] of held.entries()) {
    const hold = { ...holds[index], evictingSince: since };
    await setStatus('gpus', uuid, { health: 'Wet', holds: [hold] });
  }
  const shown = await attempt('status');
  expect([shown.exitCode, shown.stdout]).toEqual([0, expect.stringMatching(/4 Unknown.*4 held/)]);

  // Our own policy would evict for this finding, but the later release has decided on it.
  node.host.logXid(held[2], 48);
  await controller.start();
  node.host.logXid(node.uuids[4], 48);
  await cluster.expectGpu(node.uuids[4], { holds: [], faultTimes: [expect.any(String)] });
  await cluster.afterFullPass(held[0]);
  expect(await cluster.taints(node)).toEqual(
    holds.map(({ reason }, index) => `gpu-${index} unhealthy=${reason}:NoSchedule`),
  );
  for (const [index, uuid] of held.entries()) {
    const status = await cluster.gpu(uuid);
    expect([status.holds, status.repair]).toEqual([[holds[index]], undefined]);
  }
  expect(await Promise.all(pods.map((pod) => cluster.isRunning(pod)))).toEqual([true, true]);
  expect(resetsOn(node)).toHaveLength(1);

  expect((await attempt('explain', held[0])).stdout).toMatch(
    /CoolantLeak[^]*Only `gpuwarden undrain/,
  );
  expect((await attempt('cleanup', '--dry-run')).stdout).toContain('held for CoolantLeak');
  expect((await attempt('undrain', held[1])).stdout).toMatch(/^Released [^\n]*$/);
  for (const uuid of [held[0], held[2], held[3]]) await cluster.release(uuid);
  await cluster.expectTaints(node, []);
});

test('an agent starts on an unknown finding, which is not healthy, and refuses an unknown order', async () => {
  await cluster.startController(QUICK);
  const node = await cluster.addNode();
  await node.agent.stop();
  const { gpus, bootId } = await cluster.report(node);
  gpus[0].findings = [laterFinding];
  await setStatus('gpuNodes', node.name, { gpus, findings: [{ ...laterFinding, check: 'pump' }] });
  expect(await attempt('explain', node.name)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('CoolantLeak'),
  });
  await node.agent.start();
  await afterReadings(node.agent, 'nvidia-smi');
  await cluster.expectGpu(node.uuids[0], {
    health: 'Unknown',
    findings: [laterFinding],
    holds: [],
  });

  const expiresAt = new Date(Date.now() + 60_000).toISOString();
  const order = { id: 'later', action: 'Reflash', uuid: node.uuids[1], bootId, expiresAt };
  await cluster.patch('gpuNodes', node.name, { spec: { order } });
  await expect
    .poll(async () => (await cluster.report(node)).orderResults)
    .toMatchObject([{ state: 'Refused', message: expect.stringContaining('Reflash') }]);
});

test('a standalone agent starts on unknown values, and writes them back', async () => {
  const flags = { slurm: true, scontrol: '/nonexistent/scontrol' };
  const { agent, uuid, stateFile, healthIs } = await standaloneHost(flags);
  const stored = () => JSON.parse(readFileSync(stateFile, 'utf8'));
  await agent.start();
  await expect.poll(() => stored().gpus).toHaveLength(2);
  await agent.stop();
  const state = stored();
  const own = (gpus) => gpus.find((gpu) => gpu.uuid === uuid);
  const hold = laterHold({ reason: 'CoolantLeak' });
  own(state.gpus).holds = [hold];
  own(state.report.gpus).findings = [laterFinding];
  writeFileSync(stateFile, JSON.stringify(state));

  await agent.start();
  await expect.poll(() => own(stored().gpus).health).toBe('Unknown');
  expect([own(stored().gpus).holds, await healthIs(uuid, 'Unknown')]).toEqual([[hold], 1]);
});

test('a Gpu that cannot be read keeps its rule, stops no neighbour, and is named', async () => {
  const controller = await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode({ gpus: 3 });
  const [uuid] = node.uuids;
  const name = uuid.toLowerCase();
  const faults = (count) =>
    Array.from({ length: count }, (_, index) => `gpu-${index} unhealthy=FatalXid:NoSchedule`);
  const unreadable = () => controller.metric('gpuwarden_unreadable_object', { kind: 'Gpu', name });
  node.host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, { repair: { step: 'ResettingOff' } });
  await storeUnderLaterCrd(
    'gpus',
    ['status', 'minor'],
    { 'x-kubernetes-int-or-string': true },
    () => setStatus('gpus', uuid, { minor: 'first' }),
  );
  await expect.poll(unreadable).toBe(1);
  node.host.logXid(node.uuids[1], 48);
  await cluster.expectTaints(node, faults(2));

  // A new process has no earlier copy of it.
  await controller.start();
  node.host.logXid(node.uuids[2], 48);
  await cluster.expectTaints(node, faults(3));
  expect([await unreadable(), await controller.isReady()]).toEqual([1, true]);

  const words = expect.stringContaining(`cannot read the Gpu ${name} (status.minor: `);
  expect(await attempt('status')).toMatchObject({ exitCode: 0, stdout: words });
  expect(await attempt('explain', node.name)).toMatchObject({ exitCode: 0, stderr: words });
  expect(await attempt('cleanup', '--dry-run')).toMatchObject({ exitCode: 0, stderr: words });
  expect(await attempt('undrain', uuid)).toMatchObject({ failed: true, stderr: words });
  expect((await attempt('undrain', node.uuids[1].slice(0, 12))).exitCode).toBe(0);

  await setStatus('gpus', uuid, { minor: 0 });
  await expect.poll(unreadable).toBeUndefined();
  await cluster.release(uuid);
  await cluster.expectTaints(node, [faults(3)[2]]);
});

test("a report's reading that is no string makes it unreadable, and ends no hold", async () => {
  const controller = await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode({ agent: { agentLeaseDuration: '10m' } });
  const [uuid] = node.uuids;
  const labels = { kind: 'GpuNode', name: node.name };
  const unreadable = () => controller.metric('gpuwarden_unreadable_object', labels);
  node.host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, { evidence: [{ readings: { serial: expect.any(String) } }] });
  await node.agent.stop();
  const { gpus } = await cluster.report(node);
  const withSerial = (serial, findings) => ({
    gpus: gpus.with(0, {
      ...gpus[0],
      findings,
      evidence: { ...gpus[0].evidence, readings: { serial } },
    }),
  });

  await setStatus('gpuNodes', node.name, withSerial(1652, []));
  await expect.poll(unreadable).toBe(1);
  await cluster.expectGpu(uuid, { health: 'Unknown', holds: [{ reason: 'FatalXid' }] });
  await expect(node.agent.start()).rejects.toThrow('status.gpus.0.evidence.readings.serial');

  await setStatus('gpuNodes', node.name, withSerial('1652', gpus[0].findings));
  await expect.poll(unreadable).toBeUndefined();
  await cluster.expectGpu(uuid, { health: 'Faulty', evidence: [{ readings: { serial: '1652' } }] });
  await node.agent.start();
});

test('an ActiveCheck that cannot be read is not taken for deleted', async () => {
  const controller = await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  const check = await addCheck(cluster, { reaction: 'Hold', uuids: [uuid] }, () => FAIL);
  const failed = { holds: [{ reason: 'ActiveCheckFailed' }], checks: [{ result: 'fail' }] };
  await cluster.expectGpu(uuid, failed);
  await controller.stop();
  const reaction = { type: 'string', enum: ['Comment', 'Hold', 'Page'], default: 'Comment' };
  await storeUnderLaterCrd('activechecks', ['spec', 'reaction'], reaction, () =>
    check.change({ reaction: 'Page' }),
  );
  await controller.start();
  await cluster.afterFullPass(uuid);
  expect(await cluster.gpu(uuid)).toMatchObject(failed);
  await cluster.delete('checks', check.name);
  await cluster.expectTaints(node, []);
});

test('a misspelt reason in a silence is still refused, and doctor finds a CRD with closed values', async () => {
  const spec = { reason: 'FatalXd', until: since };
  const silence = { apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'GpuSilence', spec };
  await expect(
    cluster.call('POST', PATHS.silences, { ...silence, metadata: { name: 'typo' } }),
  ).rejects.toThrow(/Unsupported value/);

  await storeUnderLaterCrd(
    'gpus',
    ['status', 'reason'],
    { type: 'string', enum: ['A'] },
    () => true,
  );
  await expect
    .poll(async () => (await attempt('doctor')).stdout)
    .toMatch(/FAIL +crds .*lacks \.status\.reason=any value/);
});
