import { expect, test } from 'vitest';
import { AGENT_METRICS } from '../../exporter/agent-metrics.ts';
import { expose } from '../../exporter/registry.ts';
import { NO_READINGS } from '../../model/snapshots.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();

test('lines that no rule understands are a counter that begins at 0', async () => {
  const render = (snapshot) => expose(AGENT_METRICS, () => snapshot).render();
  const name = 'gpuwarden_kernel_records_unrecognised_total';
  expect(await render(NO_READINGS)).toContain(`# TYPE ${name} counter\n${name} 0\n`);
  expect(await render({ ...NO_READINGS, unrecognisedDriverLines: 3 })).toContain(`${name} 3\n`);
});

test("an Xid's time outlasts a restart, moves with each line, and is not given for the log's past", async () => {
  const { agent, host, uuids, name } = await cluster.addNode({ agent: false });
  const [uuid] = uuids;
  const timeOf = (code) => agent.metric('gpuwarden_gpu_xid_timestamp_seconds', { uuid, code });
  host.logXid(uuid, 31);
  await agent.start();
  await expect.poll(() => agent.metric('gpuwarden_gpu_xid_total', { code: '31' })).toBe(1);
  expect(await timeOf('31')).toBeUndefined();

  host.logXid(uuid, 13);
  await expect.poll(() => timeOf('13')).toBeDefined();
  const first = await timeOf('13');
  expect(Math.abs(first - Date.now() / 1000)).toBeLessThan(60);
  const stored = async () => (await cluster.get('gpuNodes', name)).status.gpus[0].findings;
  await expect.poll(stored).toHaveLength(2);

  await agent.stop();
  await agent.start();
  await expect.poll(() => timeOf('13')).toBe(first);
  host.logXid(uuid, 13);
  await expect.poll(() => timeOf('13')).toBeGreaterThan(first);
});
