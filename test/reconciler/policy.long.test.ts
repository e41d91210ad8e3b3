import { expect, test } from 'vitest';
import { LEAKS_PROCESS } from '../../lab/cluster/kubelet.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

test('the policy can be overridden by Xid and by reason', async () => {
  await cluster.startController({
    resetting: 'none',
    policy: '{xids: {109: Observe, 31: Taint}, reasons: {FatalXid: Drain}}',
  });
  const node = await cluster.addNode({ gpus: 3 });
  for (const [index, code] of [109, 31, 48].entries()) node.host.logXid(node.uuids[index], code);
  await cluster.expectGpu(node.uuids[2], { action: 'Drain' });
  await cluster.expectGpu(node.uuids[1], { action: 'Taint', remedy: 'Reset' });
  await cluster.expectGpu(node.uuids[0], { health: 'Faulty', holds: [] });
});

test('an Xid from before the first install only taints, until a live reading confirms it', async () => {
  await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode({ agent: false });
  const [uuid] = node.uuids;
  const pod = await cluster.runPod(uuid);
  node.host.logXid(uuid, 48);
  await node.agent.start();
  await cluster.expectGpu(uuid, {
    action: 'Taint',
    deferred: [{ action: 'ForceEvict', cause: 'History' }],
  });
  await node.agent.start();
  await afterReadings(node.agent, 'nvidia-smi');
  await cluster.afterFullPass(uuid);
  expect([await cluster.taints(node), await cluster.isRunning(pod)]).toEqual([
    ['gpu-0 unhealthy=FatalXid:NoSchedule'],
    true,
  ]);

  node.host.setReading(uuid, 'ecc.errors.uncorrected.volatile.total', '1');
  await expect.poll(() => cluster.get('pods', pod)).toBeUndefined();
});

test('a process that outlives its pod taints the GPU, and is traced to its cgroup', async () => {
  await cluster.startController({ leftoverGrace: '500ms' });
  const node = await cluster.addNode();
  const [uuid, other] = node.uuids;
  const pod = await cluster.runPod(uuid, { annotations: { [LEAKS_PROCESS]: 'true' } });
  const { metadata } = await cluster.get('pods', pod);
  await cluster.delete('pods', pod);
  await cluster.expectGpu(uuid, {
    health: 'Healthy',
    reason: 'LeftoverProcess',
    holds: [{ message: expect.stringContaining(metadata.uid) }],
  });

  const bystander = await cluster.runPod(other);
  const podUid = (await cluster.get('pods', bystander)).metadata.uid;
  node.host.startProcess(uuid, { command: 'stray', podUid });
  await cluster.expectGpu(uuid, {
    holds: [{ message: expect.stringContaining(`(stray, pod default/${bystander})`) }],
  });
  expect(await cluster.taints(node)).toEqual(['gpu-0 unhealthy=LeftoverProcess:NoSchedule']);
});

test('no taint for a system daemon, a claimed GPU, a process within its grace, or unknown allocations', async () => {
  await cluster.startController({ leftoverGrace: '1h' });
  const node = await cluster.addNode({ gpus: 3 });
  const [daemon, claimed, brief] = node.uuids;
  node.host.startProcess(daemon, { command: 'nv-hostengine' });
  await cluster.runPod(claimed);
  node.host.startProcess(brief, { command: 'python3' });
  await cluster.expectGpu(brief, { findings: [{ reason: 'LeftoverProcess' }], holds: [] });
  await expect
    .poll(() => node.agent.metric('gpuwarden_gpu_holders', { uuid: daemon, kind: 'System' }))
    .toBe(1);
  await cluster.afterFullPass(brief);
  for (const uuid of [daemon, claimed]) expect((await cluster.gpu(uuid)).findings).toEqual([]);
  expect(await cluster.taints(node)).toEqual([]);

  await cluster.patch('nodes', `${node.name}/status`, {
    status: { capacity: { 'nvidia.com/gpu': '3' } },
  });
  await cluster.expectGpu(brief, { findings: [] });
});

test('a silent agent neither takes a GPU out nor puts one back', async () => {
  const controller = await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode({ agent: { agentLeaseDuration: '3s' } });
  const [held, healthy] = node.uuids;
  node.host.setReading(held, 'remapped_rows.pending', 'Yes');
  const taints = ['gpu-0 unhealthy=RemapPending:NoSchedule'];
  await cluster.expectTaints(node, taints);

  await node.agent.stop();
  await cluster.expectGpu(healthy, { health: 'Unknown', reason: 'AgentSilent', holds: [] });
  await cluster.expectGpu(held, { health: 'Unknown', reason: 'RemapPending' });
  expect(await controller.metric('gpuwarden_agent_silent', { node: node.name })).toBe(1);
  await cluster.delete('gpuNodes', node.name);
  await cluster.afterFullPass(healthy);
  expect(await cluster.taints(node)).toEqual(taints);
});

test('a GPU on no fabric that leaves the bus is lost, and is undrained when it is back', async () => {
  await cluster.startController();
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  const pod = await cluster.runPod(uuid);
  const gpu = node.host.gpu(uuid);
  node.host.logXid(uuid, 79);
  node.host.tree.unbind(gpu.pciAddress);
  await expect.poll(() => cluster.get('pods', pod)).toBeUndefined();
  await expect
    .poll(() => node.agent.metric('gpuwarden_gpu_finding', { uuid, reason: 'GpuMissing' }))
    .toBe(1);
  await cluster.expectGpu(uuid, { health: 'Lost', remedy: 'Reboot' });
  expect(await node.agent.metric('gpuwarden_gpu_health', { uuid, health: 'Lost' })).toBe(1);
  expect(await node.agent.metric('gpuwarden_gpu_temperature_celsius', { uuid })).toBeUndefined();

  node.host.tree.bind(gpu);
  await cluster.expectGpu(uuid, { health: 'Healthy', holds: [] });
  expect(resetsOn(node)).toEqual([]);
});

test('a GPU that does not come back from a reboot is lost after the grace time', async () => {
  const controller = await cluster.startController({ bootGrace: '1h' });
  const node = await cluster.addNode();
  const [, uuid] = node.uuids;
  await cluster.expectGpu(uuid, { health: 'Healthy' });
  await node.agent.stop();
  node.host.tree.unplug(node.host.gpu(uuid).pciAddress);
  await node.host.reboot();
  await node.agent.start();
  await cluster.expectGpu(uuid, { health: 'Unknown', holds: [] });

  await controller.start({ bootGrace: '1s' });
  await cluster.expectTaints(node, ['gpu-1 unhealthy=GpuMissing:NoSchedule']);
  await cluster.delete('gpus', uuid.toLowerCase());
  await cluster.expectTaints(node, []);
});

test('a GPU that its new node reports first moves as soon as its old node has lost it', async () => {
  await cluster.startController();
  const [node, next] = [await cluster.addNode(), await cluster.addNode({ gpus: 1 })];
  const [, uuid] = node.uuids;
  const { pciAddress, ...card } = node.host.gpu(uuid);
  next.host.tree.plug(card);
  await next.host.reboot();
  await next.plugin.start();
  await expect.poll(async () => (await cluster.report(next)).gpus[1]?.holders).toEqual([]);
  // The taint shows that the controller has looked at that report.
  await cluster.patch('gpus', next.uuids[0].toLowerCase(), {
    spec: { maintenance: { reason: 'test' } },
  });
  await cluster.expectTaints(next, [expect.stringMatching(/^gpu-0 /)]);
  expect(await cluster.gpu(uuid)).toMatchObject({ node: node.name });

  node.host.tree.unplug(pciAddress);
  // Sooner than the first routine pass.
  await cluster.expectGpu(uuid, { node: next.name, health: 'Healthy' });
});

test('tainting and evicting can be switched off by node', async () => {
  await cluster.startController({
    tainting: '!untouched',
    evicting: 'evict=yes',
    resetting: 'none',
  });
  const [untouched, gentle] = [
    await cluster.addNode({ labels: { untouched: '' } }),
    await cluster.addNode(),
  ];
  const pod = await cluster.runPod(gentle.uuids[0]);
  for (const { host, uuids } of [untouched, gentle]) host.logXid(uuids[0], 48);
  await cluster.expectGpu(untouched.uuids[0], { holds: [], deferred: [{ cause: 'TaintingOff' }] });
  await cluster.expectGpu(gentle.uuids[0], {
    action: 'Taint',
    deferred: [{ action: 'ForceEvict', cause: 'EvictingOff' }],
  });
  await cluster.afterFullPass(gentle.uuids[1]);
  expect([await cluster.taints(untouched), await cluster.isRunning(pod)]).toEqual([[], true]);

  await cluster.patch('nodes', gentle.name, { metadata: { labels: { evict: 'yes' } } });
  await expect.poll(() => cluster.get('pods', pod)).toBeUndefined();
});

test('an unrelated reading does not confirm an Xid from before the first install', async () => {
  await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode({ agent: false });
  const [uuid, remapped] = node.uuids;
  node.host.logXid(uuid, 119);
  node.host.logXid(remapped, 63);
  node.host.setReading(uuid, 'ecc.errors.uncorrected.volatile.total', '1');
  await node.agent.start();
  await cluster.expectGpu(uuid, {
    holds: [{ action: 'Taint' }, { action: 'Taint' }],
    deferred: [{ cause: 'History' }],
  });
  await cluster.expectGpu(remapped, { health: 'Healthy', holds: [] });
});

test('a hold on a GPU that no slice names says that it cannot be enforced', async () => {
  await cluster.startController();
  const node = await cluster.addNode({ agent: false });
  await node.plugin.stop();
  await node.agent.start();
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectGpu(node.uuids[0], {
    deferred: [{ cause: 'CannotTaint' }],
    repair: { message: expect.stringContaining('cannot be tainted') },
  });
  expect(resetsOn(node)).toEqual([]);
  await node.plugin.start();
  await cluster.expectGpu(node.uuids[0], { health: 'Healthy', holds: [], deferred: [] });
});
