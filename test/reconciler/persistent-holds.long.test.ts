// What is known of a GPU outlasts its Node object, its agent's state, a reboot and its device name.
import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { afterReadings, resetsOn, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({
  controller: { schedulerSettle: '100ms', budgetGpus: 100, resetting: '!no-reset' },
});
const NO_RESET = { labels: { 'no-reset': 'true' } };
const { attempt } = commandsFor(cluster);

/** As a re-join does. The agent's pod goes with the Node, and is not back yet. */
async function registerAgain(node, meanwhile = () => {}) {
  const { labels } = (await cluster.get('nodes', node.name)).metadata;
  await node.agent.stop();
  await cluster.delete('nodes', node.name);
  // The garbage collector would, once it has learnt of the kind.
  await cluster.delete('gpuNodes', node.name);
  await cluster.expectGpu(node.uuids[0], { reason: 'Retired' });
  await meanwhile();
  await cluster.lab.register(node.name, node.machine, labels);
  await node.plugin.start();
}

async function waitingPod(uuid, node = undefined) {
  const name = cluster.uniqueName('waiting');
  await cluster.lab.apply(gpuClaim(name, uuid));
  const pod = gpuPod(name);
  pod.spec.nodeSelector = node && { 'kubernetes.io/hostname': node.name };
  await cluster.lab.apply(pod);
  onTestFinished(() => cluster.delete('pods', name, { gracePeriodSeconds: 0 }));
  await expect
    .poll(async () => (await cluster.get('pods', name)).status.conditions)
    .toMatchObject([{ reason: 'Unschedulable' }]);
  return name;
}

const nodeOf = async (pod) => (await cluster.get('pods', pod)).spec.nodeName;

test('holds keep waiting pods away from a Node that registers again, before its agent is back', async () => {
  const node = await cluster.addNode({ gpus: 4, ...NO_RESET });
  const [logged, worn, drained, good] = node.uuids;
  node.host.logXid(logged, 95);
  node.host.setReading(worn, 'remapped_rows.failure', 'Yes');
  await attempt('drain', drained, '--reason', 'fan');
  const taints = [
    'gpu-0 unhealthy=FatalXid:NoSchedule',
    'gpu-1 unhealthy=RemapFailure:NoSchedule',
    'gpu-2 maintenance=Maintenance:NoSchedule',
  ];
  await cluster.expectTaints(node, taints);
  const waiting = [];
  for (const uuid of [logged, worn, drained]) waiting.push(await waitingPod(uuid));

  // The Xid has wrapped out of the log too.
  await registerAgain(node, () => node.host.tree.write('dev/kmsg', ''));
  await cluster.runPod(good);
  await cluster.expectGpu(logged, { health: 'Unknown', holds: [{ reason: 'FatalXid' }] });
  await node.agent.start();
  await cluster.expectGpu(good, { health: 'Healthy' });
  await cluster.afterFullPass(good);
  expect(await cluster.taints(node)).toEqual(taints);
  for (const pod of waiting) expect(await nodeOf(pod)).toBeUndefined();
  expect((await cluster.gpu(logged)).faultTimes).toHaveLength(1);

  await cluster.label(node, { 'no-reset': null });
  await expect.poll(() => nodeOf(waiting[0])).toBe(node.name);
  expect(resetsOn(node)).toHaveLength(1);
});

test('a drain of the node is put back, and `undrain` still ends it', async () => {
  const node = await cluster.addNode();
  await attempt('drain', node.name, '--reason', 'cables');
  const taints = [0, 1].map((minor) => `gpu-${minor} maintenance=Maintenance:NoSchedule`);
  await cluster.expectTaints(node, taints);
  await registerAgain(node);
  await node.agent.start();
  await cluster.expectEvent(node.name, 'DrainRestored: .*cables');
  await cluster.expectGpu(node.uuids[0], { health: 'Healthy', reason: 'Maintenance' });
  expect(await cluster.taints(node)).toEqual(taints);
  const { metadata } = await cluster.get('nodes', node.name);
  expect(metadata.annotations['gpuwarden.dev/by']).toMatch(/\w/);

  await attempt('undrain', node.name);
  await cluster.expectTaints(node, []);
});

test('another machine that takes the name inherits neither holds nor the drain', async () => {
  const node = await cluster.addNode({ gpus: 1, ...NO_RESET });
  node.host.logXid(node.uuids[0], 95);
  await attempt('drain', node.name, '--reason', 'to be replaced');
  await cluster.expectGpu(node.uuids[0], { holds: [{}, {}] });
  const card = newGpuCard();
  await registerAgain(node, async () => {
    node.host.tree.unplug(node.host.gpu(node.uuids[0]).pciAddress);
    node.host.tree.plug(card);
    await node.host.reboot();
  });
  await node.agent.start();
  await cluster.runPod(card.uuid);
  await cluster.expectGpu(node.uuids[0], { reason: 'Retired' });
  await cluster.expectNoAlarm([card.uuid]);
  expect(await cluster.taints(node)).toEqual([]);
});

test('a line that is read again counts once, and a new one counts', async () => {
  const node = await cluster.addNode();
  const [repaired, released] = node.uuids;
  node.host.logXid(repaired, 95);
  node.host.logXid(released, 64);
  await cluster.expectGpu(repaired, { holds: [], faultTimes: [expect.any(String)] });
  await cluster.expectGpu(released, { reason: 'RemapFailure' });
  await attempt('undrain', released);
  await cluster.expectTaints(node, []);

  for (let round = 0; round < 2; round++) {
    await registerAgain(node);
    await node.agent.start();
    await cluster.expectGpu(released, { health: 'Faulty' });
    await cluster.expectReasons(node, [[], ['RemapFailure']]);
    await cluster.afterFullPass(repaired);
    for (const uuid of node.uuids)
      expect(await cluster.gpu(uuid)).toMatchObject({
        holds: [],
        faultTimes: [expect.any(String)],
      });
  }
  expect(resetsOn(node)).toHaveLength(1);

  node.host.logXid(repaired, 95);
  node.host.logXid(released, 64);
  await cluster.expectGpu(released, { holds: [{ reason: 'RemapFailure' }] });
  await expect.poll(() => resetsOn(node)).toHaveLength(2);
});

test('an acknowledged remap failure stays so after a reboot, and another fault does not', async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const [uuid] = node.uuids;
  node.host.setReading(uuid, 'remapped_rows.failure', 'Yes');
  await cluster.expectGpu(uuid, { reason: 'RemapFailure' });
  await attempt('undrain', uuid);
  await cluster.expectTaints(node, []);

  await node.agent.stop();
  await node.host.reboot();
  node.host.setReading(uuid, 'remapped_rows.failure', 'Yes');
  await node.agent.start();
  await afterReadings(node.agent, 'nvidia-smi');
  await cluster.afterFullPass(uuid);
  const faultTimes = [expect.any(String)];
  expect(await cluster.gpu(uuid)).toMatchObject({ health: 'Faulty', holds: [], faultTimes });

  node.host.logXid(uuid, 54);
  await cluster.expectGpu(uuid, { holds: [{ reason: 'ServiceRequired' }] });
});

test('a failed active check outlasts the Node', async () => {
  const node = await cluster.addNode({ gpus: 1, ...NO_RESET });
  const [uuid] = node.uuids;
  const { metadata } = await cluster.lab.apply({
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'ActiveCheck',
    metadata: { name: 'burn' },
    spec: { tool: 'gpu-fryer', reaction: 'Hold', suspend: true },
  });
  onTestFinished(() => cluster.delete('checks', 'burn'));
  const at = new Date().toISOString();
  const result = {
    name: 'burn',
    checkUid: metadata.uid,
    result: 'fail',
    message: 'slow',
    job: 'j',
  };
  const failure = { message: 'slow', since: at, lastSeen: at };
  await cluster.afterFullPass(uuid);
  await cluster.patch('gpus', `${uuid.toLowerCase()}/status`, {
    status: { checks: [{ ...result, startedAt: at, endedAt: at, failure }] },
  });
  await cluster.expectGpu(uuid, { reason: 'ActiveCheckFailed' });

  await registerAgain(node);
  await node.agent.start();
  await cluster.expectGpu(uuid, { health: 'Faulty', holds: [{ reason: 'ActiveCheckFailed' }] });
});

test('the name that a new minor will give a held GPU is tainted before it is published', async () => {
  const node = await cluster.addNode();
  const [worn, good] = node.uuids;
  node.host.logXid(worn, 64);
  await cluster.expectTaints(node, ['gpu-0 unhealthy=RemapFailure:NoSchedule']);
  const waiting = await waitingPod(worn);

  await node.agent.stop();
  await node.host.reboot(node.host.tree.plugged().reverse());
  await node.agent.start();
  await expect
    .poll(() => cluster.taints(node))
    .toContain('gpu-1 unhealthy=RemapFailure:NoSchedule');
  await node.plugin.start();
  await cluster.runPod(good);
  expect(await nodeOf(waiting)).toBeUndefined();
  await cluster.expectTaints(node, ['gpu-1 unhealthy=RemapFailure:NoSchedule']);
});

test('a pod that gets a held GPU under a new MIG name is removed, and an earlier tenant stays', async () => {
  const node = await cluster.addNode({ cards: [newGpuCard({ migDevices: 1 })] });
  const [uuid] = node.uuids;
  const tenant = await cluster.runPod();
  node.host.logXid(uuid, 109);
  await cluster.expectTaints(node, ['gpu-0-mig-1g10gb-19-0 unhealthy=DrainAndReset:NoSchedule']);
  const late = await waitingPod(undefined, node);

  // So that the scheduler is sure to be the quicker.
  cluster.controller.process.signal('SIGSTOP');
  onTestFinished(() => cluster.controller.process.signal('SIGCONT'));
  const [card] = node.host.tree.plugged();
  const file = `hardware/${card.pciAddress}/card.json`;
  node.host.tree.write(file, JSON.stringify({ ...card, migDevices: 2 }));
  await node.plugin.start();
  await expect.poll(() => nodeOf(late)).toBe(node.name);
  cluster.controller.process.signal('SIGCONT');

  await cluster.expectGone(late);
  expect(cluster.hardwareFaults.get(late)).toBe('DrainAndReset');
  await cluster.afterFullPass(uuid);
  expect(await cluster.isRunning(tenant)).toBe(true);
});

test('a reset for an NVLink fault has worked only if the links are back', async () => {
  const node = await cluster.addNode({ gpus: 3, agent: false });
  const [stillDown, recovered, unrelated] = node.uuids;
  for (const uuid of node.uuids) node.host.setReading(uuid, 'nvlinks', '1111');
  await node.agent.start({ linkCheckInterval: '200ms', degradedGrace: '1s' });
  await afterReadings(node.agent, 'nvlink');
  for (const uuid of [stillDown, unrelated]) node.host.setReading(uuid, 'nvlinks', '1101');
  for (const uuid of [stillDown, recovered]) node.host.logXid(uuid, 74);
  node.host.logXid(unrelated, 95);

  await cluster.expectGpu(stillDown, {
    holds: [{ reason: 'FatalXid' }],
    repair: { step: 'Failed', message: expect.stringContaining('NVLinks are still down') },
    rebootRequest: { state: 'Open' },
  });
  for (const uuid of [recovered, unrelated])
    await cluster.expectGpu(uuid, { holds: [], faultTimes: [expect.any(String)] });

  node.host.setReading(stillDown, 'nvlinks', '1111');
  await cluster.expectGpu(stillDown, { health: 'Healthy', holds: [] });
  expect(resetsOn(node)).toHaveLength(3);
});
