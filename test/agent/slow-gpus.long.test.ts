// GPUs that work badly or not at all, without any line in the kernel log.
import { expect, test } from 'vitest';
import { afterReadings, TestCluster } from '../support/cluster.ts';
import { standaloneHost } from '../support/standalone.ts';

const cluster = new TestCluster();
const OFTEN = { checkInterval: '200ms', linkCheckInterval: '200ms', holderScanInterval: '200ms' };

const findingsOf = async (agent) =>
  (await agent.series('gpuwarden_gpu_finding')).map(({ labels }) => [labels.uuid, labels.reason]);

test.each([
  ['NVIDIA H100 80GB HBM3', 'Recovery Errors', 'CRC Errors', '12'],
  ['NVIDIA B200', 'Symbol Errors', 'FEC Errors - 0', '9620044190551'],
])(
  'on an %s, growing %s degrade a GPU, and old ones or %s do not',
  async (model, bad, harmless, value) => {
    const { host, uuids, agent } = await standaloneHost(OFTEN, { model });
    for (const uuid of uuids) {
      host.setReading(uuid, 'nvlinks', '1111');
      host.setReading(uuid, `Link 2 ${bad}`, '40');
    }
    await agent.start();
    await expect
      .poll(() => agent.metric('gpuwarden_check_success', { check: 'nvlink-errors' }))
      .toBe(1);
    host.setReading(uuids[1], `Link 2 ${harmless}`, value);
    host.setReading(uuids[0], `Link 2 ${bad}`, '41');
    await expect.poll(() => findingsOf(agent)).toEqual([[uuids[0], 'NvLinkErrors']]);
  },
);

test("a straggler is named among its job's GPUs, and is only observed", async () => {
  // The processes below have no claims.
  await cluster.startController({ leftoverGrace: '1h' });
  const node = await cluster.addNode({ gpus: 5, agent: { ...OFTEN, degradedGrace: '1s' } });
  const { host, agent, uuids } = node;
  const [slow, fast, idle, capped, stranger] = uuids;
  const podUid = (number) => `0a1b2c3d-0000-4000-8000-00000000000${number}`;
  const job = [slow, fast, idle, capped].map((uuid) =>
    host.startProcess(uuid, { command: 'python', podUid: podUid(1) }),
  );
  host.startProcess(stranger, { command: 'python', podUid: podUid(2) });
  host.setReading(capped, 'enforced.power.limit', '400.00');
  host.setReading(slow, 'clocks_throttle_reasons.active', '0x0000000000000004');
  host.setReading(fast, 'clocks.current.sm', '1980');
  for (const uuid of [slow, capped, stranger]) host.setReading(uuid, 'clocks.current.sm', '1500');
  for (const uuid of [slow, fast, capped, stranger])
    host.setReading(uuid, 'utilization.gpu', '100');

  const message = expect.stringMatching(
    /SM clock stays 10 % or more below .*: it is at its power limit$/,
  );
  await cluster.expectGpu(slow, {
    health: 'Degraded',
    findings: [{ reason: 'Straggler', message }, { reason: 'LeftoverProcess' }],
    holds: [],
  });
  await afterReadings(agent, 'nvidia-smi', 2);
  expect(await findingsOf(agent)).toEqual([[slow, 'Straggler']]);

  await Promise.all(job.map((process) => process.stop()));
  await cluster.expectGpu(slow, { health: 'Healthy' });
});

test('while nothing hangs on them, holders are looked for among new processes, and after a fault among all', async () => {
  const { host, uuids, agent } = await standaloneHost(OFTEN);
  await agent.start();
  const ageSeconds = async () =>
    Date.now() / 1000 - (await agent.metric('gpuwarden_holder_scan_timestamp_seconds'));
  const workloads = () =>
    agent.metric('gpuwarden_gpu_holders', { uuid: uuids[0], kind: 'Workload' });
  const job = host.startProcess(uuids[0], { command: 'python' });
  await expect.poll(workloads).toBe(1);
  await expect.poll(ageSeconds).toBeGreaterThan(2);
  expect(await workloads()).toBe(1);
  await job.stop();
  await expect.poll(workloads).toBe(0);

  host.logXid(uuids[1], 48);
  await expect.poll(ageSeconds).toBeLessThan(1);
});
