import { existsSync, readdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { DRIVER_ROOT, newGpuCard } from '../../lab/hardware/host-tree.ts';
import { serialOf } from '../../lab/hardware/nvidia-smi-values.ts';
import { incidentManifest, madeUpIncident } from '../../lab/made-up-incidents.ts';
import { startProxy } from '../support/api-proxy.ts';
import { gpuwarden, scratchFile, scratchFolder } from '../support/cli.ts';
import { PATHS, resetsOn, TestCluster } from '../support/cluster.ts';

const nodeOverrides = '[{nodeSelector: canary=true, settings: {mode: observe}}]';
const cluster = new TestCluster({ controller: { schedulerSettle: '100ms', nodeOverrides } });

const FOLDER = '/var/log/gpuwarden';
const SCRIPT = 'usr/bin/nvidia-bug-report.sh';
const BY = 'gpuwarden.dev/by';

const attempt = (args, options = {}) =>
  gpuwarden(args, { env: { KUBECONFIG: cluster.lab.cluster.kubeconfig }, ...options });
async function run(...args) {
  const { exitCode, stdout, stderr } = await attempt(args);
  expect([exitCode, stderr]).toEqual([0, '']);
  return stdout;
}
const tar = async (...args) => (await execa('tar', args)).stdout;
const runsOn = ({ host }) => host.tree.read('smi/chroots')?.match(/.*bug-report\.sh.*/g) ?? [];

/** Returns the bug report that the Gpu has once it is back in service. */
async function resetWith(node, uuid, bugReport = undefined) {
  node.host.tree.behaviour = { bugReport };
  node.host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  const back = { health: 'Healthy', holds: [], faultTimes: { length: 1 } };
  const { evidence } = await cluster.expectGpu(uuid, back);
  expect(resetsOn(node)).toContain(`--gpu-reset -i ${uuid}`);
  return evidence.at(-1).bugReport;
}

test('a bug report from before the reset is on the host, and the bundle says where', async () => {
  const node = await cluster.addNode({ agent: { bugReportDir: FOLDER } });
  const { host } = node;
  const [uuid] = node.uuids;
  host.tree.write(SCRIPT, '');
  const earlier = [1, 2].map((day) => `gpuwarden-2026010${day}T000000Z-${uuid}.log.gz`);
  for (const name of [...earlier, 'theirs.log.gz']) {
    host.tree.write(join(FOLDER, name), '');
    truncateSync(host.tree.path(join(FOLDER, name)), 600 * 2 ** 20);
  }
  const pod = await cluster.runPod(uuid);
  host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  host.logXid(uuid, 48);
  const { evidence } = await cluster.expectGpu(uuid, { holds: [], faultTimes: { length: 1 } });
  const { path } = evidence[0].bugReport;
  await cluster.expectIncidents(node, [{ bugReport: { path }, outcome: 'Reset' }]);
  const file = host.tree.path(path);
  expect(gunzipSync(readFileSync(file)).toString()).toMatch(`${uuid} remap pending: Yes`);
  expect([statSync(file).mode & 0o777, runsOn(node).length]).toEqual([0o600, 1]);
  expect(readdirSync(host.tree.path(FOLDER))).toEqual([
    earlier[1],
    basename(path),
    'theirs.log.gz',
  ]);

  await run('drain', serialOf(uuid), '--reason', 'secret-project');
  await cluster.expectGpu(uuid, { reason: 'Maintenance' });
  const archive = join(scratchFolder(), 'rma.tar.gz');
  expect(await run('bundle', serialOf(uuid), '-o', archive)).toContain(`${path} on ${node.name}`);
  expect((await tar('-tzf', archive)).split('\n')[0]).toMatch(/\/summary\.txt$/);
  const all = await tar('-xzOf', archive);
  for (const text of [serialOf(uuid), host.xidLine(uuid, 48), 'vbios_version', 'Evicting', path])
    expect(all).toContain(text);
  for (const text of [pod, 'default', 'secret-project']) expect(all).not.toContain(text);

  const before = readFileSync(archive);
  expect(await attempt(['bundle', uuid, '-o', archive])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('it exists already'),
  });
  expect(readFileSync(archive)).toEqual(before);
});

test('a script that is missing, fails, hangs or grows does not stop the reset', async () => {
  const node = await cluster.addNode({
    gpus: 5,
    agent: { bugReportDir: FOLDER, orderTimeout: '4s' },
  });
  const { tree } = node.host;
  const [missing, fails, hangs, grows, plain] = node.uuids;
  expect(await resetWith(node, missing)).toEqual({ problem: 'nvidia-bug-report.sh was not found' });
  tree.write(SCRIPT, '');
  expect((await resetWith(node, fails, 'fails')).problem).toMatch(/exited with 1: .* as root/);
  const incomplete = await resetWith(node, hangs, 'hangs');
  expect(incomplete).toEqual({
    path: expect.stringMatching(/-incomplete\.log\.gz$/),
    problem: 'nvidia-bug-report.sh did not end within 4s',
  });
  expect(existsSync(`/proc/${tree.read('smi/bug-report-child')}/fd/3`)).toBe(false);
  expect(await resetWith(node, grows, 'grows')).toEqual({
    problem: 'nvidia-bug-report.sh wrote more than 128 MiB',
  });
  const { path } = await resetWith(node, plain, 'hasNoGzip');
  expect(tree.read(path)).toContain('End of NVIDIA bug report');
  expect(readdirSync(tree.path(FOLDER))).toEqual([incomplete.path, path].map((p) => basename(p)));
});

test("a driver container's script runs once, however often the reset is tried", async () => {
  const node = await cluster.addNode({ gpus: 1, agent: false });
  const { tree } = node.host;
  const [uuid] = node.uuids;
  tree.driver = 'container';
  tree.write(`${DRIVER_ROOT}/${SCRIPT}`, '');
  await node.agent.start({ bugReportDir: FOLDER });
  await cluster.expectGpu(uuid, { health: 'Healthy' });
  tree.behaviour = { unseenClient: 3 };
  node.host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  const { evidence } = await cluster.expectGpu(uuid, { holds: [], faultTimes: { length: 1 } });
  expect((await cluster.report(node)).orderResults).toMatchObject([
    { state: 'Refused' },
    { state: 'Succeeded' },
  ]);
  expect(runsOn(node)).toEqual([expect.stringMatching(`^/${DRIVER_ROOT} .*--safe-mode`)]);
  expect(existsSync(tree.path(evidence[0].bugReport.path))).toBe(true);
  expect(readdirSync(tree.path(`${DRIVER_ROOT}/tmp`))).toEqual([]);
});

test('an agent that stops ends the script, and the next one resets without it', async () => {
  const node = await cluster.addNode({ gpus: 1, agent: { bugReportDir: FOLDER } });
  const { tree } = node.host;
  tree.write(SCRIPT, '');
  const reset = resetWith(node, node.uuids[0], 'hangs');
  await expect.poll(() => tree.read('smi/bug-report-child')).toBeDefined();
  // After SIGKILL, the container runtime ends the script, and the lab has none.
  await node.agent.stop('SIGTERM');
  await node.agent.start({ bugReportDir: FOLDER });
  expect(await reset).toEqual({ problem: 'the agent stopped while the bug report ran' });
  expect(runsOn(node)).toHaveLength(1);
});

test('a serial number outlasts a loss, a restart of the agent and the Node', async () => {
  const node = await cluster.addNode({ agent: false });
  const [lost, nameless] = node.uuids;
  node.host.setReading(nameless, 'serial', '[N/A]');
  await node.agent.start();
  await cluster.expectGpu(lost, { health: 'Healthy', serial: serialOf(lost) });
  node.host.dropOffBus(lost);
  await cluster.expectGpu(lost, { health: 'Lost' });
  await node.agent.start();
  expect((await cluster.report(node)).gpus.map(({ serial }) => serial)).toEqual([
    serialOf(lost),
    undefined,
  ]);
  await node.agent.stop();
  await cluster.delete('nodes', node.name);
  await cluster.expectGpu(lost, { reason: 'Retired', serial: serialOf(lost) });
});

test('bundle finds a GPU that only incidents know, and refuses what is unknown or ambiguous', async () => {
  const uuids = ['0', '1'].map((last) => `GPU-abcdef12-0000-4000-8000-00000000000${last}`);
  for (const [place, uuid] of uuids.entries()) {
    const spec = { ...madeUpIncident({ node: 'gone', uuid }, Date.now()), serial: `SN${place}` };
    await cluster.call('POST', PATHS.incidents, incidentManifest(`made-up-${place}`, spec));
  }
  const cwd = scratchFolder();
  for (const [text, cause] of [
    ['abcdef12', /could be GPU-abcdef12.*, GPU-abcdef12/],
    [newGpuCard().uuid, /no GPU and no incident has/],
  ])
    expect(await attempt(['bundle', text], { cwd })).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(cause),
    });
  const { stdout } = await attempt(['bundle', 'sn1'], { cwd });
  const [archive, ...others] = readdirSync(cwd);
  expect([stdout.split('\n')[0], others]).toEqual([`Wrote ${archive}`, []]);
  const all = await tar('-xzOf', join(cwd, archive));
  expect(all).toMatch(new RegExp(`Serial +SN1\n +UUID +${uuids[1]}[^]*Xid 95`));
  expect(all).not.toMatch(/team|train/);
});

test('the controls name their author, and nobody if the API server does not say who it is', async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const name = node.uuids[0].toLowerCase();
  const whoami = await cluster.kubectl(['auth', 'whoami', '-o', 'json']);
  const user = JSON.parse(whoami.stdout).status.userInfo.username;
  const controls = (...flags) =>
    Promise.all([
      run('drain', name, '--reason=riser', ...flags),
      run('drain', node.name, '--reason=firmware', ...flags),
      run('silence', node.name, '--reason=PcieErrors', '--for=1h', ...flags),
      run('pause', ...flags),
    ]);
  const authors = async () =>
    [
      await cluster.get('gpus', name),
      await cluster.get('nodes', node.name),
      ...(await cluster.list('silences')),
      ...(await cluster.list('pauses')),
    ].map(({ metadata }) => metadata.annotations?.[BY]);
  await controls();
  expect(await authors()).toEqual(Array(4).fill(user));
  await Promise.all([run('undrain', name), run('undrain', node.name)]);
  expect(await authors()).toEqual([undefined, undefined, user, user]);

  await run('drain', name, '--reason=riser');
  const { metadata, spec } = await cluster.get('gpus', name);
  expect(metadata.annotations['gpuwarden.dev/released-by']).toBe(`${spec.releasedAt} ${user}`);
  const proxy = await startProxy(cluster.lab);
  proxy.intercept = ({ url }, response) =>
    url.includes('selfsubjectreviews') && Boolean(response.writeHead(404).end());
  const direct = readFileSync(cluster.lab.cluster.kubeconfig, 'utf8');
  await controls('--kubeconfig', scratchFile(direct.replace(/https:\/\/[\d.:]+/, proxy.url)));
  expect(await authors()).toEqual(Array(4).fill(undefined));
  await cluster.delete('pauses', 'fleet');
});

test('status shows the mode and its exceptions, or why it is not known', async () => {
  const node = await cluster.addNode({ gpus: 1, labels: { canary: 'true' } });
  await expect
    .poll(async () => (await cluster.get('leases', 'gpuwarden-mode')).metadata.annotations)
    .toEqual({ 'gpuwarden.dev/mode': expect.stringContaining(node.name) });
  expect(await run('status')).toContain(`The mode is enforce, but observe on ${node.name}, where`);
  expect(JSON.parse(await run('status', '-o', 'json')).mode).toEqual({
    name: 'enforce',
    overridden: { mode: 'observe', count: 1, nodes: [node.name] },
  });

  // The controller's account may list Leases only in its namespace.
  const limited = await cluster.lab.cluster.kubeconfigFor('gpuwarden', 'gpuwarden-controller');
  expect(await run('status', '--kubeconfig', limited)).toMatch(/not known: .*may not list Leases/);

  await cluster.controller.stop('SIGTERM');
  expect(await run('cleanup')).toContain('Removed the Lease gpuwarden/gpuwarden-mode');
  expect(await run('status')).toContain('The mode is not known: no controller has started');
});
