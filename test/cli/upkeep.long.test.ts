import { describe, expect, onTestFinished, test } from 'vitest';
import { gpuwarden } from '../support/cli.ts';
import { PATHS, TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';
import { taintRule } from '../support/upstream.ts';

const runOn = (cluster, args, env = {}) =>
  gpuwarden(args, { env: { KUBECONFIG: cluster.lab.cluster.kubeconfig, ...env } });

async function doctor(cluster, args = [], env = {}) {
  const { exitCode, stdout } = await runOn(cluster, ['doctor', '-o', 'json', ...args], env);
  const lines = JSON.parse(stdout).checks.map(({ check, result, message, fix = '' }) => [
    check,
    `${result}: ${message} ${fix}`,
  ]);
  return { exitCode, ...Object.fromEntries(lines) };
}

const matching = (patterns) =>
  Object.fromEntries(
    Object.entries(patterns).map(([check, pattern]) => [check, expect.stringMatching(pattern)]),
  );

describe('before an install', () => {
  const cluster = new TestCluster({ isBare: true });

  test('doctor names all that is missing, each with its fix', async () => {
    await cluster.lab.cluster.restart({ taintGate: false });
    expect(await doctor(cluster)).toMatchObject({
      exitCode: 1,
      ...matching({
        'api-server': /^ok: Kubernetes v1\.34/,
        'device-taints': /^warn: .* do nothing.* DRADeviceTaints/,
        'gpu-driver': /^warn: no node has ResourceSlices.* install the vendor's DRA driver/,
        crds: /^fail: .*gpuwarden crds/,
        permissions: /^fail: .*gpuwarden-controller.*gpuwarden-agent.*gpuwarden rbac/,
        admission: /^warn: not in force/,
        controller: /^warn: no controller/,
      }),
    });
    await cluster.lab.cluster.restart({ serveTaintRules: false });
    expect((await runOn(cluster, ['doctor'])).stdout).toMatch(
      /WARN +device-taints +DeviceTaintRules are not served.*\n +Fix: /,
    );
    expect(await runOn(cluster, ['cleanup'])).toMatchObject({
      exitCode: 0,
      stdout: 'There is nothing to remove.',
    });
    await cluster.lab.cluster.stopApiServer();
    expect(await doctor(cluster)).toEqual({
      exitCode: 1,
      ...matching({ 'api-server': /^fail: .*kubectl version/ }),
    });
  });
});

describe('with gpuwarden running', () => {
  const cluster = new TestCluster();
  const flags = { leaderElect: true, resetting: 'none', cordoning: 'old=true' };

  test('doctor passes, and then finds an agent that is gone and a login that is refused', async () => {
    const { fabric, node } = await attachedGpus(cluster, 1, {
      flags,
      agent: { agentLeaseDuration: '8s' },
    });
    const { exitCode, ...checks } = await doctor(cluster, [], fabric.variables);
    expect(Object.values(checks).filter((line) => !line.startsWith('ok'))).toEqual([
      expect.stringMatching(/^warn: .* v1\.34.* rule that is gone.*--evict-by-rule=false/),
    ]);
    expect((await doctor(cluster, [], { GPUWARDEN_EVICT_BY_RULE: 'false' })).eviction).toMatch(
      /^ok/,
    );
    expect([exitCode, checks.fabric]).toEqual([0, expect.stringContaining('accepts the login')]);

    const KUBECONFIG = await cluster.lab.cluster.kubeconfigFor('gpuwarden', 'gpuwarden-controller');
    expect(await doctor(cluster, [], { ...fabric.variables, KUBECONFIG })).toMatchObject({
      exitCode: 0,
      ...matching({ permissions: /^warn: not checked/, fabric: /^ok/ }),
    });

    await node.agent.stop();
    fabric.credentials.password = 'rotated';
    await expect
      .poll(() => doctor(cluster, [], fabric.variables))
      .toMatchObject({
        exitCode: 1,
        ...matching({
          agents: `^fail: no agent reports on ${node.name}`,
          fabric: /^fail: .*Invalid user credentials.*gpuwarden\/credentials/,
        }),
      });
  });

  test('a rotated Secret is picked up without a restart', async () => {
    const { fabric, controller } = await attachedGpus(cluster, 1);
    const isUp = () => expect.poll(() => controller.metric('gpuwarden_fabric_up'));
    fabric.credentials.password = 'rotated';
    fabric.tokens.clear();
    await isUp().toBe(0);
    await cluster.call('PATCH', '/api/v1/namespaces/gpuwarden/secrets/credentials', {
      stringData: { password: 'rotated' },
    });
    await isUp().toBe(1);
  });

  test('a rolling upgrade drops no taint, and finishes the detach that was under way', async () => {
    const setUp = await attachedGpus(cluster, 1, {
      flags: { ...flags, leaderLeaseDuration: '5s' },
      builtIn: 1,
    });
    const { node, controller, attached, ask, expectStep, changes } = setUp;
    node.host.setReading(node.uuids[0], 'remapped_rows.pending', 'Yes');
    const holder = node.host.startProcess(attached()[0], { command: 'notebook' });
    await ask(0);
    await expectStep('WaitForHolders');
    const fault = 'gpu-0 unhealthy=RemapPending:NoSchedule';
    await cluster.expectTaints(node, [fault, 'gpu-1 detaching=Detaching:NoSchedule']);
    const rules = await cluster.list('rules');

    const successor = await cluster.startController(flags, { withFabric: true });
    expect(await controller.stop('SIGTERM')).toBe(0);
    await expect.poll(() => successor.metric('gpuwarden_leader')).toBe(1);
    expect(await node.agent.stop('SIGTERM')).toBe(0);
    await node.agent.start();
    await cluster.afterFullPass(node.uuids[0]);
    expect(await cluster.list('rules')).toEqual(rules);
    await holder.stop();
    await expect.poll(() => cluster.list('resources')).toEqual([]);
    await cluster.expectTaints(node, [fault]);
    expect(changes()).toEqual(['attach', 'detach']);
  });

  test("cleanup says what it releases, and then removes all that is ours and nothing of others'", async () => {
    const { node, controller, attached, changes } = await attachedGpus(cluster, 1, {
      flags,
      builtIn: 1,
    });
    const cordoned = await cluster.addNode({ labels: { old: 'true' } });
    const theirs = await cluster.addNode({ agent: false });
    await cluster.patch('nodes', theirs.name, { spec: { unschedulable: true } });
    const foreignRule = taintRule('foreign', theirs, theirs.uuids[0]);
    foreignRule.metadata.labels = { 'app.kubernetes.io/managed-by': 'gpuwarden' };
    await cluster.call('POST', PATHS.rules, foreignRule);
    onTestFinished(() => cluster.delete('rules', 'foreign-taint'));
    node.host.setReading(node.uuids[0], 'remapped_rows.pending', 'Yes');
    cordoned.host.logXid(cordoned.uuids[0], 79);
    await cluster.expectTaints(node, ['gpu-0 unhealthy=RemapPending:NoSchedule']);
    await cluster.expectCordon(cordoned, 'ours');
    const conditions = async () =>
      (await cluster.get('nodes', cordoned.name)).status.conditions.map(({ type }) => type);
    await expect.poll(conditions).toContain('GpuRebootRequired');

    expect(await runOn(cluster, ['cleanup'])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('a controller runs'),
    });
    await controller.stop('SIGTERM');
    const label = 'nvidia.com/gpu.deploy.dcgm';
    await cluster.label(node, { [label]: 'paused-by-gpuwarden' });
    const warning = new RegExp(
      `Pods can get ${node.uuids[0]} .* Faulty, and held for RemapPending[^]*emoved? the DeviceTaintRule`,
    );
    expect((await runOn(cluster, ['cleanup', '--dry-run'])).stdout).toMatch(warning);
    expect([await cluster.cordon(cordoned), (await cluster.taints(node)).length]).toEqual([
      'ours',
      1,
    ]);

    expect(await runOn(cluster, ['cleanup'])).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(warning),
    });
    expect((await cluster.list('rules')).map(({ metadata }) => metadata.name)).toEqual([
      'foreign-taint',
    ]);
    expect([await cluster.cordon(cordoned), await cluster.cordon(theirs)]).toEqual([
      'none',
      'theirs',
    ]);
    expect(await conditions()).toEqual(['Ready']);
    expect((await cluster.get('nodes', node.name)).metadata.labels[label]).toBe('true');
    await cluster.kubectl([
      'delete',
      'composabilityrequests,composableresources',
      '--all',
      '--timeout=30s',
    ]);
    expect([attached().length, changes()]).toEqual([1, ['attach']]);
  });
});
