// What users' queries read. After a deliberate change: npx vitest run test/golden --update
import { expect, test } from 'vitest';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();
const FAULTY = 'GPU-00000000-0000-4000-8000-000000000001';
const HEALTHY = 'GPU-00000000-0000-4000-8000-000000000002';

const scrape = async (address) => (await fetch(`http://${address}/metrics`)).text();

/** Times and counts of work differ from run to run, so only their series are kept. */
async function exposition({ metricsAddress, probeAddress }) {
  const ofFleet = await scrape(metricsAddress);
  const ofProcess = (await scrape(probeAddress))
    .split('\n')
    .filter((line) => /gpuwarden_/.test(line));
  return [
    ofFleet.replace(/^(\w+_seconds(_[a-z]+)?(\{.*\})?) \S+$/gm, '$1 …'),
    ofProcess.join('\n').replace(/^(gpuwarden_.*) \S+$/gm, '$1 …'),
    '',
  ]
    .join('\n')
    .replace(/(version|revision)="[^"]*"/g, '$1="…"');
}

test("both roles' metrics, with one GPU held and one in use", async () => {
  await cluster.lab.useFabric('Redfish');
  const controller = await cluster.startController({ resetting: 'none' }, { withFabric: true });
  const node = await cluster.addNode({
    cards: [FAULTY, HEALTHY].map((uuid) => newGpuCard({ uuid })),
  });
  const { agent, host } = node;
  await cluster.runPod(HEALTHY);
  host.logXid(HEALTHY, 13);
  host.setReading(FAULTY, 'remapped_rows.pending', 'Yes');
  await expect.poll(() => controller.metric('gpuwarden_fault_to_taint_seconds_count')).toBe(1);
  await expect.poll(() => agent.series('gpuwarden_gpu_pod_info')).toHaveLength(1);
  await cluster.afterFullPass(FAULTY);

  await expect(await exposition(agent)).toMatchFileSnapshot('agent.prom');
  await expect(await exposition(controller)).toMatchFileSnapshot('controller.prom');
});
