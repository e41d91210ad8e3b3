import { expect, onTestFinished, test } from 'vitest';
import { startProxy } from '../support/api-proxy.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus } from '../support/fabric.ts';

const cluster = new TestCluster();

test('the last GPU can go, and come back clean', async () => {
  const { uuids, ask, expectSettled } = await attachedGpus(cluster, 1, { pool: 1 });
  await ask(0);
  await expectSettled(0);
  await ask(1);
  await expectSettled(1);
  await cluster.expectGpu(uuids[0], { health: 'Healthy', holds: [], faultTimes: [] });
  await cluster.runPod(uuids[0]);
});

test('a deleted child is replaced, even by the very same GPU', async () => {
  const { uuids, expectSettled, expectResource } = await attachedGpus(cluster, 1, { pool: 1 });
  const [{ metadata }] = await cluster.list('resources');
  await cluster.delete('resources', metadata.name);
  await expect.poll(() => cluster.get('resources', metadata.name)).toBeUndefined();
  await expectResource({ state: 'Online', device_id: uuids[0] });
  await expectSettled(1);
  await cluster.runPod(uuids[0]);
});

test('a PodDisruptionBudget that blocks a forced detach is named, until it allows the eviction', async () => {
  const { uuids, ask, expectSettled, expectStep } = await attachedGpus(cluster, 1);
  const pod = await cluster.runPod(uuids[0]);
  await cluster.kubectl([
    'create',
    'pdb',
    'training',
    `--selector=app=${pod}`,
    '--min-available=1',
  ]);
  await ask(0, { force_detach: true });
  const { metadata, status } = await expectStep('WaitForClaims', 'disruption budget training');
  const { stdout } = await cluster.kubectl([
    'get',
    'composableresource',
    metadata.name,
    '-o',
    'wide',
  ]);
  expect(stdout).toMatch(
    new RegExp(`SINCE.*\\n.*Detaching +WaitForClaims +${uuids[0]} +\\d+s .*pod ${pod}`),
  );
  expect([status.error, await cluster.isRunning(pod)]).toEqual([
    expect.stringContaining('WaitForClaims'),
    true,
  ]);
  await cluster.kubectl(['delete', 'pdb', 'training']);
  await expectSettled(0);
});

test('a DRA plugin that does not update its slice is named, and the rule stays meanwhile', async () => {
  const { node, uuids, ask, expectSettled, expectError } = await attachedGpus(cluster, 2, {
    flags: { arrivalTimeout: '3s' },
  });
  await cluster.runPod(uuids[0]);
  let publish;
  const published = new Promise((resolve) => (publish = resolve));
  node.plugin.beforeStart = () => published;
  await ask(1);
  await expectError('Unpublish: .* has not updated its slice since');
  expect(await cluster.taints(node)).toEqual(['gpu-1 detaching=Detaching:NoSchedule']);
  publish();
  await expectSettled(1);
});

test('a GPU that a reboot brings back after its removal is removed again, even within the Lease of the old agent', async () => {
  const { fabric, node, uuids, ask, expectSettled, expectStep } = await attachedGpus(cluster, 1, {
    agent: { agentLeaseDuration: '12s' },
  });
  onTestFinished(() => fabric.stop().then(() => fabric.start()));
  const holder = node.host.startProcess(uuids[0], { command: 'notebook' });
  await ask(0);
  await expectStep('WaitForHolders');
  await fabric.stop();
  await holder.stop();
  await expectStep('DetachFromFabric', 'cannot reach');

  await node.agent.stop();
  await node.host.reboot();
  const { spec } = await cluster.get('leases', `gpuwarden-agent-${node.name}`);
  await expect.poll(() => Date.now() - Date.parse(spec.renewTime)).toBeGreaterThan(5000);
  await fabric.start();
  await expectStep('DetachFromFabric', `the agent on ${node.name} is`);
  await node.agent.start();
  await expectSettled(0);
});

test('while the fabric manager is down nothing is drained or attached, and nothing is disturbed', async () => {
  const { fabric, controller, node, uuids, ask, expectSettled, expectStep } = await attachedGpus(
    cluster,
    1,
  );
  onTestFinished(() => fabric.stop().then(() => fabric.start()));
  const pod = await cluster.runPod(uuids[0]);
  await fabric.stop();
  await expect.poll(() => controller.metric('gpuwarden_fabric_up')).toBe(0);
  await ask(2);
  await expectStep('AttachOnFabric', 'cannot reach the fabric manager');
  await ask(0, { force_detach: true });
  await expectStep('WaitForFabric', 'cannot reach the fabric manager');
  await cluster.afterFullPass(uuids[0]);
  expect([
    await cluster.taints(node),
    await cluster.isRunning(pod),
    (await cluster.gpu(uuids[0])).health,
  ]).toEqual([[], true, 'Healthy']);

  await fabric.start();
  await expectSettled(0);
  expect(await controller.metric('gpuwarden_fabric_up')).toBe(1);
});

test('a lost GPU can be detached, even when the reply is lost', async () => {
  const { fabric, node, uuids, ask, expectSettled } = await attachedGpus(cluster, 1, {
    flags: { swapping: 'none' },
  });
  node.host.dropOffBus(uuids[0]);
  await cluster.expectGpu(uuids[0], { health: 'Lost' });
  fabric.mishaps.push('replyLost');
  await ask(0);
  await expectSettled(0);
  expect(fabric.changes.map(({ kind }) => kind)).toEqual(['attach', 'detach']);
});

test('a GPU that has no UUID after a reboot can be detached by its old address', async () => {
  const { node, ask, expectSettled } = await attachedGpus(cluster, 1, { builtIn: 1 });
  const [builtIn, attached] = node.host.tree.plugged();
  await node.agent.stop();
  await node.host.reboot([builtIn, { ...attached, defect: 'nameless' }]);
  await node.agent.start();
  await ask(0);
  await expectSettled(0);
});

test('a silent agent stops a detach, visibly', async () => {
  const { node, attached, ask, expectSettled, expectStep } = await attachedGpus(cluster, 1, {
    agent: { agentLeaseDuration: '3s' },
  });
  await node.agent.stop();
  await ask(0);
  await expectStep('WaitForAgent', `the agent on ${node.name} is silent`);
  expect(attached()).toHaveLength(1);
  await node.agent.start();
  await expectSettled(0);
});

test('a neighbour that the driver never named is exported, and does not stop a detach', async () => {
  const { node, ask, expectSettled } = await attachedGpus(cluster, 1);
  const folder = 'sys/bus/pci/devices/0000:01:00.0';
  node.host.tree.write(`${folder}/class`, '0x030200\n');
  node.host.tree.write(`${folder}/vendor`, '0x10de\n');
  const labels = { pci_address: '0000:01:00.0', health: 'Unknown' };
  await expect.poll(() => node.agent.metric('gpuwarden_unnamed_gpu', labels)).toBe(1);
  await ask(0);
  await expectSettled(0);
});

test('the link is not cut if the agent falls silent during the last read of the claims', async () => {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const { controller, node, attached, ask, expectSettled, expectStep } = await attachedGpus(
    cluster,
    1,
    {
      flags: { kubeconfig },
    },
  );
  let heldRead;
  proxy.intercept = ({ url }, response) => {
    const isLastRead = url.includes('resourceclaims?limit') && node.host.tree.bound().length === 0;
    if (!isLastRead || heldRead) return false;
    heldRead = response;
    return true;
  };
  await ask(0);
  await expect.poll(() => heldRead).toBeDefined();
  await node.agent.stop();
  await cluster.delete('leases', `gpuwarden-agent-${node.name}`);
  await expect.poll(() => controller.metric('gpuwarden_agent_silent', { node: node.name })).toBe(1);
  heldRead.end(
    JSON.stringify(await cluster.call('GET', '/apis/resource.k8s.io/v1/resourceclaims')),
  );

  await expectStep('DetachFromFabric', 'is silent');
  expect(attached()).toHaveLength(1);
  await node.agent.start();
  await expectSettled(0);
});
