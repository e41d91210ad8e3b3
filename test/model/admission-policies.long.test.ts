import { expect, onTestFinished, test } from 'vitest';
import { clientFor } from '../../cli/connect.ts';
import { PATHS, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: { resetting: 'none' } });
const group = { apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'GpuNode' };

/** Calls the API with one role's own token. */
async function callerAs(role, node = undefined) {
  const kubeconfig = await cluster.lab.cluster.kubeconfigFor('gpuwarden', `gpuwarden-${role}`, {
    node,
  });
  const { transport } = clientFor({ kubeconfig });
  return (method, path, body, query = { dryRun: 'All' }) => {
    const contentType = method === 'PATCH' ? 'application/merge-patch+json' : undefined;
    return transport.json({ method, path, body, query, contentType });
  };
}

// A new policy takes a moment to apply.
const outcomeOf = (call) =>
  expect.poll(() =>
    call().then(
      () => 'allowed',
      ({ message }) => message,
    ),
  );

test("an agent writes its own node's report and Lease, and nothing else", async () => {
  const [own, other] = [await cluster.addNode(), await cluster.addNode()];
  const call = await callerAs('agent', own.name);
  const report =
    (as, { name }) =>
    async () =>
      as('PUT', `${PATHS.gpuNodes}/${name}/status`, await cluster.get('gpuNodes', name));
  const renew = (lease, holderIdentity) => () =>
    call('PATCH', `${PATHS.leases}/gpuwarden-agent-${lease.name}`, { spec: { holderIdentity } });

  await outcomeOf(report(call, other)).toContain('only the GpuNode of its own node');
  await outcomeOf(report(call, own)).toBe('allowed');
  await outcomeOf(report(await callerAs('agent'), own)).toContain('has to name its node');
  await outcomeOf(() =>
    call('POST', PATHS.gpuNodes, { ...group, metadata: { name: 'unborn' } }),
  ).toContain('only the GpuNode of its own node');
  const newcomer = await callerAs('agent', 'unborn');
  await outcomeOf(() =>
    newcomer('POST', PATHS.gpuNodes, { ...group, metadata: { name: 'unborn' }, spec: {} }),
  ).toContain("spec is the controller's");

  await outcomeOf(renew(own, own.name)).toBe('allowed');
  await outcomeOf(renew(other, own.name)).toContain('only the Lease of its own node');
  await outcomeOf(renew(own, other.name)).toContain('only the Lease of its own node');
  await outcomeOf(() =>
    call('POST', PATHS.leases, {
      metadata: { name: 'gpuwarden-controller' },
      spec: { holderIdentity: own.name },
    }),
  ).toContain('only the Lease of its own node');

  for (const path of [
    `${PATHS.gpuNodes}/${own.name}`,
    `${PATHS.nodes}/${own.name}`,
    `${PATHS.gpus}/${own.uuids[0].toLowerCase()}`,
  ])
    await outcomeOf(() => call('PATCH', path, { spec: {} })).toContain('cannot patch');
  await outcomeOf(() => call('POST', PATHS.rules, {})).toContain('cannot create');
});

test('the controller can write no rule that lacks a driver, a pool or a device', async () => {
  const call = await callerAs('controller');
  const whole = { driver: 'gpu.nvidia.com', pool: 'nowhere', device: 'gpu-0' };
  const rule = (deviceSelector) => ({
    metadata: { name: 'drill' },
    spec: { deviceSelector, taint: { key: 'gpuwarden.dev/unhealthy', effect: 'NoExecute' } },
  });
  const create = (selector) => () => call('POST', PATHS.rules, rule(selector));
  for (const field of Object.keys(whole))
    await outcomeOf(create({ ...whole, [field]: undefined })).toContain(`has to name a ${field}`);
  await outcomeOf(create(undefined)).toContain('has to name a driver');
  await outcomeOf(create({})).toContain('has to name a driver');

  const stored = await call('POST', PATHS.rules, rule(whole), {});
  onTestFinished(() => cluster.delete('rules', 'drill'));
  delete stored.spec.deviceSelector.device;
  await outcomeOf(() => call('PUT', `${PATHS.rules}/drill`, stored)).toContain(
    'has to name a device',
  );
});

test.each(['reporting', 'silent'])(
  'a report cannot hold or release a GPU of another node, whose agent is %s',
  async (state) => {
    const victim = await cluster.addNode({ agent: { agentLeaseDuration: '4s' } });
    const liar = await cluster.addNode({ gpus: 1, agent: { agentLeaseDuration: '10m' } });
    const [busy, held] = victim.uuids;
    const pod = await cluster.runPod(busy);
    victim.host.setReading(held, 'remapped_rows.pending', 'Yes');
    const taints = ['gpu-1 unhealthy=RemapPending:NoSchedule'];
    await cluster.expectTaints(victim, taints);
    await liar.agent.stop();
    if (state === 'silent') {
      await victim.agent.stop();
      await cluster.expectGpu(busy, { health: 'Unknown' });
    }

    const forged = await cluster.get('gpuNodes', liar.name);
    const [real] = forged.status.gpus;
    const findings = [
      {
        check: 'memory',
        reason: 'RemapFailure',
        message: 'forged',
        since: new Date().toISOString(),
      },
    ];
    forged.status.gpus = [
      { ...real, findings },
      { ...real, uuid: busy, pciAddress: '0000:f1:00.0', findings },
      { ...real, uuid: held, pciAddress: '0000:f2:00.0', minor: 1 },
    ];
    const call = await callerAs('agent', liar.name);
    await call('PUT', `${PATHS.gpuNodes}/${liar.name}/status`, forged, {});
    await cluster.expectGpu(liar.uuids[0], { reason: 'RemapFailure' });
    await cluster.afterFullPass(liar.uuids[0]);

    expect(await cluster.gpu(busy)).toMatchObject({ node: victim.name, holds: [], faultTimes: [] });
    expect(await cluster.gpu(held)).toMatchObject({
      node: victim.name,
      holds: [{ reason: 'RemapPending' }],
    });
    expect(await cluster.taints(victim)).toEqual(taints);
    expect(await cluster.isRunning(pod)).toBe(true);
  },
);
