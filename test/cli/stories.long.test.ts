import { symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { builtFile } from '../../lab/built-file.ts';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { scratchFolder } from '../support/cli.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { PATHS, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: { resetting: 'none' } });
const { attempt } = commandsFor(cluster);
const asJson = async (...args) => JSON.parse((await attempt(...args, '-o', 'json')).stdout);

test('explain tells the same story for a UUID, its start, the node and the evicted pod', async () => {
  const node = await cluster.addNode();
  const [uuid, other] = node.uuids;
  const pod = await cluster.runPod(uuid);
  node.host.logXid(uuid, 48);
  await cluster.expectGpu(uuid, {
    evicted: [{ pod: `default/${pod}`, reason: 'FatalXid' }],
    repair: { step: 'ResettingOff' },
  });
  await cluster.expectTaints(node, ['gpu-0 unhealthy=FatalXid:NoSchedule']);

  for (const what of [uuid, uuid.slice(4, 10), node.name, pod, `pod/${pod}`, `default/${pod}`]) {
    const { stdout } = await attempt('explain', what);
    expect(stdout).toContain(node.host.xidLine(uuid, 48));
    expect(stdout).toMatch(
      /Policy .* Faulty, with the remedy Reset and by default the action ForceEvict/,
    );
    expect(stdout).toContain('gpuwarden.dev/unhealthy=FatalXid:NoSchedule on gpu-0');
    expect(stdout).toMatch(new RegExp(`Evicted +default/${pod} at`));
    expect(stdout).toContain(`A reset by hand, and then \`gpuwarden undrain ${uuid}\``);
    expect(stdout).not.toContain(`Timeline of ${other.slice(0, 12)}`);
  }
  expect(await asJson('explain', pod, '-n', 'default')).toMatchObject({
    subject: { kind: 'pod', remarks: [expect.stringContaining(`evicted from ${uuid}`)] },
    gpus: [
      { uuid, findings: [{ policy: { action: 'ForceEvict' } }], rules: [{ device: 'gpu-0' }] },
    ],
  });
});

test('status puts trouble first, also as a kubectl plugin and as JSON', async () => {
  await cluster.addNode();
  const node = await cluster.addNode();
  node.host.logXid(node.uuids[1], 79);
  await cluster.expectGpu(node.uuids[1], { health: 'Lost' });
  const folder = scratchFolder();
  symlinkSync(builtFile('gpuwarden'), join(folder, 'kubectl-gpuwarden'));
  const env = {
    KUBECONFIG: cluster.lab.cluster.kubeconfig,
    PATH: `${folder}:${dirname(process.execPath)}`,
  };
  const { stdout } = await cluster.kubectl(['gpuwarden', 'status', '--context', 'gpuwarden-lab'], {
    env,
  });
  expect(stdout).toContain('3 Healthy, 0 Degraded, 0 Unknown, 0 Faulty, 1 Lost; 1 held');
  expect(stdout).toMatch(
    new RegExp(`${node.uuids[1].slice(0, 12)} +${node.name} +Lost +ForceEvict +FellOffBus`),
  );
  expect(stdout).toMatch(new RegExp(`held\n +${node.name} +✓ \\(✕\\)\n`));
  // The GpuNode of an earlier test's node goes when the garbage collector gets to it.
  await expect
    .poll(() => asJson('status'))
    .toMatchObject({
      held: 1,
      trouble: [{ uuid: node.uuids[1] }],
      nodes: [{ name: node.name }, {}],
    });
});

test('no text from a host or a person reaches the terminal as a control code', async () => {
  const node = await cluster.addNode({ gpus: 1, agent: { agentLeaseDuration: '1h' } });
  const [uuid] = node.uuids;
  await node.agent.stop();
  const hostile = 'a\u001b[2J\u009b31m\u202eb\r\nc';
  const report = await cluster.report(node);
  const since = new Date().toISOString();
  report.gpus[0].findings = [
    { check: 'memory', reason: 'RemapPending', message: hostile, evidence: hostile, since },
  ];
  Object.assign(report.gpus[0], {
    model: hostile,
    holders: [{ pid: 7, command: hostile, kind: 'System', since }],
  });
  await cluster.patch('gpuNodes', `${node.name}/status`, { status: report });
  await cluster.call('POST', PATHS.pauses, {
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'GpuPause',
    metadata: { name: 'fleet' },
    spec: { comment: hostile },
  });
  onTestFinished(() => cluster.delete('pauses', 'fleet'));
  await cluster.expectGpu(uuid, { reason: 'RemapPending' });

  for (const args of [
    ['status'],
    ['explain', uuid],
    ['status', '-o', 'json'],
    ['explain', uuid, '-o', 'json'],
  ]) {
    const { stdout } = await attempt(...args);
    expect(stdout).toContain('31m');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  }
  expect((await asJson('explain', uuid)).gpus[0].model).toBe(hostile);
});

test('what is unknown or could be several things is refused with the cause', async () => {
  const cards = ['a', 'b'].map((digit) =>
    newGpuCard({ uuid: `GPU-1234567${digit}-0000-0000-0000-000000000000` }),
  );
  await cluster.addNode({ cards });
  for (const [args, cause] of [
    [['explain', '1234567'], `could be ${cards[0].uuid}, ${cards[1].uuid}`],
    [['explain', 'nothing'], '"nothing" is not known; allowed:'],
    [['status', '--context', 'other'], 'no context "other"; it has: gpuwarden-lab'],
  ]) {
    expect(await attempt(...args)).toMatchObject({
      exitCode: 2,
      stdout: '',
      stderr: expect.stringContaining(cause),
    });
  }
});

test("kubectl describe tells a workload's owner that the hardware was at fault", async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const [uuid] = node.uuids;
  await cluster.lab.apply(gpuClaim('training', uuid));
  const template = { spec: { ...gpuPod('training').spec, restartPolicy: 'Never' } };
  await cluster.lab.apply({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'training', namespace: 'default' },
    spec: { backoffLimit: 0, template },
  });
  const { pods } = await cluster.expectGpu(uuid, { pods: [expect.any(String)] });
  const pod = pods[0].split('/')[1];
  await expect.poll(() => cluster.isRunning(pod)).toBe(true);
  // It keeps the pod there to be described, as a long grace period would.
  const keep = (patch) => cluster.kubectl(['patch', 'pod', pod, '-p', JSON.stringify(patch)]);
  await keep({ metadata: { finalizers: ['example.com/keep'] } });
  node.host.logXid(uuid, 48);

  const described = (...what) =>
    expect.poll(async () => (await cluster.kubectl(['describe', ...what])).stdout, {
      interval: 500,
    });
  const blame = new RegExp(
    `GpuFault .* The hardware is at fault, not the workload. Pod ${pod} is being evicted: ${uuid} .* Xid 48`,
  );
  await described('pod', pod).toMatch(blame);
  await described('job', 'training').toMatch(blame);
  await described('node', node.name).toMatch(new RegExp(`GpuHeld .* ${uuid} .* FatalXid`));
  await described('gpu', uuid.toLowerCase()).toMatch(/Warning +Held .* ForceEvict for FatalXid/);
  await cluster.patch('pods', pod, { metadata: { finalizers: null } });
  await cluster.release(uuid);
  await cluster.expectEvent(node.name, /GpuUndrained/);
});
