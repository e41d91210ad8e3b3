// What operators of other tools have been paged for.
import { expect, test } from 'vitest';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { afterReadings, TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster({ controller: { resetting: 'none', bootGrace: '2s' } });

/** With the agent and the DRA plugin restarted, as after a real one. */
async function reboot(node, { meanwhile = () => {}, afterBoot = () => {}, agent = {} } = {}) {
  await node.agent.stop();
  await node.plugin.stop();
  meanwhile();
  await node.host.reboot();
  node.host.tree.write('proc/uptime', '0.5 0.5\n');
  afterBoot();
  await node.agent.start(agent);
  await node.plugin.start();
}

test('hundreds of Xid 45 from job churn change a counter and nothing else', async () => {
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  const pod = await cluster.runPod(uuid);
  for (let pid = 1; pid <= 500; pid++)
    node.host.logKernel(
      `NVRM: Xid (PCI:0000:3b:00): 45, pid=${pid}, name=job${pid}, Ch 000000${pid % 90}`,
    );
  await expect
    .poll(() => node.agent.metric('gpuwarden_gpu_xid_total', { uuid, code: '45' }))
    .toBe(500);
  await cluster.expectGpu(uuid, { health: 'Healthy', findings: [{ reason: 'ApplicationXid' }] });
  await cluster.expectNoAlarm([uuid]);
  expect([await cluster.taints(node), await cluster.isRunning(pod)]).toEqual([[], true]);
});

test('800,000 lines of Xid 95 are one incident, with flat memory and a handful of writes', async () => {
  const node = await cluster.addNode();
  const {
    host,
    agent,
    uuids: [uuid],
  } = node;
  const writes = [
    await cluster.countWrites('gpuNodes', node.name),
    await cluster.countWrites('gpus', uuid.toLowerCase()),
  ];
  const resident = [];
  for (let burst = 1; burst <= 16; burst++) {
    host.logKernel(host.xidLine(uuid, 95), { times: 50_000 });
    await expect.poll(() => agent.metric('gpuwarden_gpu_xid_total')).toBe(burst * 50_000);
    resident.push(await agent.metric('process_resident_memory_bytes'));
  }
  await cluster.expectGpu(uuid, {
    findings: [{ xid: 95 }],
    holds: [{ reason: 'FatalXid' }],
    faultTimes: [expect.anything()],
  });
  for (const count of writes) expect(count()).toBeLessThanOrEqual(8);
  expect(Math.min(...writes.map((count) => count()))).toBeGreaterThan(0);
  // The last 600,000 lines are 60 MB of text.
  expect(resident.at(-1) - resident[3]).toBeLessThan(20e6);
  expect(
    (await cluster.eventsOn(uuid)).filter((event) => /^(FatalXid|Held)/.test(event)),
  ).toHaveLength(2);
});

test('a second fault on a held GPU is acted on, outlasts the first, and is the same incident', async () => {
  const node = await cluster.addNode();
  const [uuid] = node.uuids;
  const pod = await cluster.runPod(uuid);
  node.host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await cluster.expectTaints(node, ['gpu-0 unhealthy=RemapPending:NoSchedule']);
  expect(await cluster.isRunning(pod)).toBe(true);

  node.host.logXid(uuid, 95);
  await expect.poll(() => cluster.get('pods', pod)).toBeUndefined();
  node.host.setReading(uuid, 'remapped_rows.pending', 'No');
  await cluster.expectGpu(uuid, {
    holds: [{ reason: 'FatalXid' }],
    faultTimes: [expect.anything()],
  });
  await cluster.expectTaints(node, ['gpu-0 unhealthy=FatalXid:NoSchedule']);
});

test('a process whose name imitates an Xid line blames no GPU', async () => {
  const node = await cluster.addNode();
  const fake = 'NVRM: Xid (PCI:0000:3f:00): 79, GPU has fallen off the bus.';
  for (const text of [
    `NVRM: Xid (PCI:0000:3b:00): 13, pid=7, name=${fake}, Ch 00000008`,
    `NVRM: Xid (PCI:0000:3b:00): 13, pid=7, name=\\x0a${fake}, Ch 00000008`,
    'NVRM: Xid (PCI:0000:3b:00): 13, pid=7, name=): 79, Fatal, Ch 00000008',
    `Out of memory: Killed process 7 (${fake})`,
    // The kernel starts this line with the name, which it cuts to 15 characters.
    `${fake.slice(0, 15)}[7]: segfault at 0 ip 0 sp 0 error 4`,
  ])
    node.host.logKernel(text);
  node.host.logKernel(fake, { priority: 12 });
  node.host.logXid(node.uuids[1], 31);
  await cluster.expectGpu(node.uuids[1], { findings: [{ xid: 31 }] });
  await cluster.expectGpu(node.uuids[0], { findings: [{ xid: 13 }] });
  await cluster.expectNoAlarm(node.uuids);
});

test('nvidia-smi failing only inside the container makes GPUs unknown, and the kernel log still counts', async () => {
  const node = await cluster.addNode({ gpus: 3 });
  const { host, agent, uuids } = node;
  const pod = await cluster.runPod(uuids[0]);
  const handleErrors = host.tree
    .bound()
    .map(
      ({ pciAddress }) =>
        `Unable to determine the device handle for GPU${pciAddress}: Unknown Error`,
    );
  for (const output of ['Failed to initialize NVML: Unknown Error', handleErrors.join('\n')]) {
    host.tree.behaviour = { failure: { exitCode: 255, output } };
    await afterReadings(agent, 'nvidia-smi', 3);
    await cluster.expectGpu(uuids[0], { health: 'Unknown', reason: 'ProbeFailed' });
  }
  await cluster.expectNoAlarm(uuids);
  host.logXid(uuids[2], 48);
  await cluster.expectTaints(node, ['gpu-2 unhealthy=FatalXid:NoSchedule']);
  expect(await cluster.isRunning(pod)).toBe(true);
});

test('a reboot, after which the driver, links and fabric are slow to come up, holds nothing', async () => {
  const customChecks = JSON.stringify([
    {
      name: 'up',
      command: ['sh', '-c', 'test ! -e "$HOST_ROOT/starting"'],
      faultClass: 'hardware',
    },
  ]);
  const agent = {
    customChecks,
    degradedGrace: 0,
    linkCheckInterval: '300ms',
    expectedGpus: 2,
    expectedInfinibandPorts: 1,
  };
  const node = await cluster.addNode({ agent: false });
  const { host, uuids } = node;
  host.setPort('mlx5_0');
  for (const uuid of uuids) host.setReading(uuid, 'nvlinks', '1111');
  await node.agent.start(agent);
  for (const uuid of uuids) await cluster.expectGpu(uuid, { health: 'Healthy' });

  const setAll = (field, value) => uuids.forEach((uuid) => host.setReading(uuid, field, value));
  await reboot(node, {
    agent,
    afterBoot() {
      setAll('hidden', 'yes');
      setAll('nvlinks', '0000');
      setAll('fabric.state', 'In Progress');
      host.setPort('mlx5_0', { state: '2: INIT' });
      host.tree.write('starting', '');
      host.tree.unloadDriver();
    },
  });
  await cluster.expectReasons(node, [['DriverNotBound'], ['DriverNotBound']]);
  host.tree.loadDriver(host.tree.plugged().toReversed());
  host.logKernel('NVRM: GPU 0000:3b:00.0: RmInitAdapter failed! (0x62:0x40:1860)');
  await afterReadings(node.agent, 'nvidia-smi', 4);
  setAll('hidden', undefined);
  await afterReadings(node.agent, 'nvidia-smi');
  await afterReadings(node.agent, 'nvlink');
  await cluster.expectReasons(node, [['ReadingPending'], ['ReadingPending']]);

  setAll('fabric.state', 'Completed');
  for (const uuid of uuids) await cluster.expectGpu(uuid, { health: 'Healthy' });
  await cluster.expectNoAlarm(uuids);
  expect(await cluster.eventsOn(node.name)).toEqual([]);
});

test('nodes that an autoscaler adds without a driver and removes without warning hold nothing', async () => {
  const leaving = await cluster.addNode({ agent: { agentLeaseDuration: '2s' } });
  await leaving.agent.stop();
  await cluster.expectGpu(leaving.uuids[0], { reason: 'AgentSilent' });
  await cluster.delete('nodes', leaving.name);

  // The cloud hands one of the same chips to the next machine.
  const cards = [newGpuCard({ uuid: leaving.uuids[1] }), newGpuCard()];
  const coming = await cluster.addNode({ cards, agent: false });
  coming.host.tree.unloadDriver();
  await coming.agent.start();
  await cluster.expectReasons(coming, [['DriverNotBound'], ['DriverNotBound']]);
  coming.host.tree.loadDriver();
  for (const uuid of coming.uuids)
    await cluster.expectGpu(uuid, { node: coming.name, health: 'Healthy' });

  await cluster.expectGpu(leaving.uuids[0], { reason: 'Retired' });
  await cluster.expectNoAlarm([...leaving.uuids, ...coming.uuids]);
  await expect.poll(() => cluster.controller.series('gpuwarden_agent_silent')).toEqual([]);
  expect(await cluster.controller.metric('gpuwarden_gpus', { health: 'Unknown' })).toBe(0);
});

test('a hardware swap, into the same slot or another, holds nothing, and hides no loss', async () => {
  const node = await cluster.addNode({ gpus: 3 });
  const { tree } = node.host;
  const [inPlace, moved] = [newGpuCard(), newGpuCard()];
  const [first, second, third] = tree.plugged();
  await reboot(node, {
    meanwhile() {
      tree.plug(moved);
      for (const { pciAddress } of [first, second]) tree.unplug(pciAddress);
      tree.plug(inPlace);
    },
  });
  for (const { uuid } of [first, second]) await cluster.expectGpu(uuid, { reason: 'Retired' });
  for (const { uuid } of [inPlace, moved, third])
    await cluster.expectGpu(uuid, { health: 'Healthy' });
  await cluster.expectNoAlarm([...node.uuids, inPlace.uuid, moved.uuid]);

  await reboot(node, {
    meanwhile() {
      tree.unplug(first.pciAddress);
      tree.plug(newGpuCard());
      tree.unplug(third.pciAddress);
    },
  });
  await cluster.expectGpu(third.uuid, { health: 'Lost' });
});
