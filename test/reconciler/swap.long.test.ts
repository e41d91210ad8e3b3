import { expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus, fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();

const swappedFor = (reason) => ({ state: 'Detaching', fault: expect.objectContaining({ reason }) });

function lose({ host }, uuid) {
  host.logXid(uuid, 79);
  host.dropOffBus(uuid);
}

test.each(['FM', 'CM', 'NEC', 'Redfish'])(
  'on %s a lost GPU is swapped, the new one first, and its neighbour runs on',
  async (kind) => {
    const { node, attached, changes, expectResource, expectSettled } = await attachedGpus(
      cluster,
      2,
      { kind },
    );
    const [lost, neighbour] = attached();
    const [victim, bystander] = [await cluster.runPod(lost), await cluster.runPod(neighbour)];
    lose(node, lost);
    await expectResource({ ...swappedFor('FellOffBus'), device_id: lost });
    await expectSettled(2);

    expect(changes()).toEqual(['attach', 'attach', 'attach', 'detach']);
    expect(attached()).not.toContain(lost);
    expect([await cluster.get('pods', victim), await cluster.isRunning(bystander)]).toEqual([
      undefined,
      true,
    ]);
    await cluster.expectGpu(lost, { reason: 'Retired', holds: [{ reason: 'SwappedOut' }] });
    await cluster.expectIncidents(node, [
      { uuid: lost, outcome: 'Swapped', pods: [{ name: victim }], interventions: [] },
    ]);
    await cluster.runPod(attached().find((uuid) => uuid !== neighbour));
  },
);

test('a GPU that fails its reset, or needs replacing, is swapped', async () => {
  const { node, uuids, attached, expectResource, expectSettled } = await attachedGpus(cluster, 1, {
    pool: 4,
  });
  node.host.tree.behaviour = { reset: 'fails' };
  node.host.logXid(uuids[0], 48);
  await expectResource(swappedFor('ResetFailed'));
  await expectSettled(1);
  expect(attached()).toEqual([uuids[1]]);

  // The fabric hands out the first one again, which stays attached until a third has come.
  node.host.setReading(uuids[1], 'remapped_rows.failure', 'Yes');
  await expectResource(swappedFor('RemapFailure'));
  const { metadata } = await expectResource({ ...swappedFor('SwappedOut'), device_id: uuids[0] });
  await expectSettled(1);
  expect(attached()).toEqual([uuids[2]]);
  await cluster.expectEvent(
    metadata.name,
    'Swapping: .* SwappedOut: It was swapped because of ResetFailed',
  );
  expect((await cluster.eventsOn(metadata.name)).join()).not.toContain('Attached');
});

test('with an empty pool the bad GPU stays held and stops counting, until the pool has another', async () => {
  const {
    fabric,
    controller,
    node,
    name,
    uuids,
    attached,
    expectError,
    expectStep,
    expectSettled,
  } = await attachedGpus(cluster, 1, { pool: 1 });
  lose(node, uuids[0]);
  await expectError('the pool has no free H100-PCIe');
  await expectStep('WaitForReplacement');
  await expect
    .poll(async () => (await cluster.get('requests', name)).status)
    .toMatchObject({ state: 'Updating', error: expect.stringContaining('the pool has no free') });
  expect(
    await controller.metric('gpuwarden_pool_wait_start_timestamp_seconds', { model: 'H100-PCIe' }),
  ).toBeGreaterThan(0);
  expect(
    await controller.metric('gpuwarden_swap_start_timestamp_seconds', { reason: 'FellOffBus' }),
  ).toBeGreaterThan(0);
  expect(await cluster.taints(node)).toContain('gpu-0 detaching=Detaching:NoSchedule');

  const [spare] = fabric.pool.add(1);
  await expectSettled(1);
  expect(attached()).toEqual([spare.card.uuid]);
  expect(await controller.series('gpuwarden_pool_wait_start_timestamp_seconds')).toEqual([]);
});

test('a bad GPU that has left its host is Unknown until its detach ends, and its agent is not blind', async () => {
  const { fabric, controller, node, attached, expectSettled } = await attachedGpus(cluster, 1);
  const [lost] = attached();
  // The first change is the replacement's attach.
  fabric.mishaps.push(undefined, ...Array(100).fill('changeFails'));
  lose(node, lost);
  await cluster.expectGpu(lost, { health: 'Unknown', findings: [{ reason: 'RemovedForDetach' }] });
  expect(
    await controller.series('gpuwarden_agent_blind', {
      node: node.name,
      reason: 'RemovedForDetach',
    }),
  ).toEqual([]);

  fabric.mishaps.length = 0;
  await expectSettled(1);
  expect(attached()).not.toContain(lost);
});

test('a lost GPU that a reboot brings back before it is replaced goes back into service', async () => {
  const { node, uuids, attached, expectError, expectSettled } = await attachedGpus(cluster, 1, {
    pool: 1,
  });
  lose(node, uuids[0]);
  await expectError('the pool has no free');
  await node.agent.stop();
  await node.host.reboot();
  await node.agent.start();
  await expectSettled(1);
  expect(attached()).toEqual(uuids);
});

test.each(['FM', 'CM', 'Sunfish'])(
  'on %s a machine with no free slot gives up the bad GPU first',
  async (kind) => {
    const { fabric, node, attached, expectResource, expectSettled } = await attachedGpus(
      cluster,
      1,
      { kind, pool: 2 },
    );
    const [lost] = attached();
    fabric.pool.slots = 1;
    fabric.pool.gpus.reverse();
    lose(node, lost);
    await expectResource(swappedFor('FellOffBus'));
    await expectSettled(1);
    expect(attached()).not.toContain(lost);
  },
);

test('after three bad arrivals all go back, and the fabric is left alone for a while, across a restart', async () => {
  const { fabric, controller, name, uuids, attached, changes, ask, expectError, expectSettled } =
    await fabricSetUp(cluster, { pool: 4, flags: { retryDelay: '1s' } });
  for (const gpu of fabric.pool.gpus.slice(0, 3)) gpu.opStatus = '2';
  await ask(1);
  await expectError('only bad GPUs, and is not asked again until');
  const { backoff } = (await cluster.get('requests', name)).status;
  let askedAgainAt;
  fabric.intercept = ({ method }) => void (method === 'PATCH' && (askedAgainAt ??= Date.now()));
  // The detaches are under way, and a kill between an intent and its call is waited out for minutes.
  await controller.stop('SIGTERM');
  await controller.start();
  await expect
    .poll(() => changes().slice(0, 6))
    .toEqual(['attach', 'attach', 'attach', 'detach', 'detach', 'detach']);

  fabric.pool.gpus.reverse();
  await expectSettled(1);
  expect(askedAgainAt).toBeGreaterThanOrEqual(Date.parse(backoff.until));
  expect([backoff.rounds, attached()]).toEqual([1, [uuids[3]]]);
  await expect
    .poll(async () => (await cluster.get('requests', name)).status.backoff)
    .toBeUndefined();
});

test('a GPU that is known to be bad is not picked, until a person releases it', async () => {
  const { fabric, node, attached, changes, ask, expectError, expectResource, expectSettled } =
    await attachedGpus(cluster, 1, { kind: 'NEC', pool: 2 });
  const [lost] = attached();
  lose(node, lost);
  await expectResource(swappedFor('FellOffBus'));
  await expectSettled(1);
  await ask(2);
  await expectError(/those that are free \(1\) are known to be bad/);
  expect(changes()).toEqual(['attach', 'attach', 'detach']);

  await cluster.patch('gpus', lost.toLowerCase(), {
    spec: { releasedAt: new Date().toISOString() },
  });
  await expectSettled(2);
  expect(fabric.pool.free()).toEqual([]);
});

test('a quarantine ends by itself', async () => {
  const { node, uuids, ask, expectResource, expectSettled } = await attachedGpus(cluster, 1, {
    pool: 2,
    flags: { swapQuarantine: '8s' },
  });
  lose(node, uuids[0]);
  await expectResource(swappedFor('FellOffBus'));
  await expectSettled(1);
  await cluster.expectGpu(uuids[0], { reason: 'Retired', holds: [] });
  await ask(2);
  await expectSettled(2);
});

test.each([
  ['FM', 'dead'],
  ['FM', 'nameless'],
  ['NEC', 'dead'],
  ['NEC', 'nameless'],
])(
  'on %s a %s GPU is given back after its time, beside a built-in one that is not touched',
  async (kind, defect) => {
    const flags = { arrivalTimeout: '1s', retryDelay: '100ms' };
    const { fabric, node, attached, ask, expectResource, expectSettled } = await fabricSetUp(
      cluster,
      { kind, flags, pool: 1, builtIn: 1 },
    );
    const pod = await cluster.runPod(node.uuids[0]);
    const [bad] = fabric.pool.gpus;
    bad.card.defect = defect;
    await ask(1);
    await expectResource(swappedFor('NotArrived'));
    const [spare] = fabric.pool.add(1);
    await expectSettled(1);
    expect([attached(), await cluster.isRunning(pod)]).toEqual([[spare.card.uuid], true]);
  },
);

test('a swap waits for the budget, and force_detach does not make it evict', async () => {
  const { fabric, controller, node, uuids, changes, ask, expectStep, expectSettled } =
    await attachedGpus(cluster, 1, {
      flags: {
        budgetGpus: 0,
        budgetPercent: 0,
        policy: '{reasons: {FellOffBus: Drain}}',
        evictionNodes: 0,
      },
    });
  await ask(1, { force_detach: true });
  const pod = await cluster.runPod(uuids[0]);
  lose(node, uuids[0]);
  await cluster.expectGpu(uuids[0], { health: 'Lost', deferred: [{ cause: 'Budget' }] });
  await cluster.afterFullPass(uuids[0]);
  expect(changes()).toEqual(['attach']);

  await controller.start({ budgetGpus: 1 });
  await expectStep('WaitForClaims', pod);
  expect([fabric.pool.free().length, await cluster.isRunning(pod)]).toEqual([1, true]);
  await cluster.delete('pods', pod);
  await expectSettled(1);
});
