import assert from 'node:assert/strict';
import { PODS } from '../../model/resources/core.ts';
import { gpuClaim, gpuPod } from '../cluster/manifests.ts';
import { queryPrometheus } from '../prometheus.ts';
import { short, type DemoGpus, type Say } from './shared-steps.ts';
import type { DemoCluster } from './demo-cluster.ts';

const JOB = 'warm-up';
const POWER_CAP = '0x0000000000000004';

/** One pod with all of these GPUs. */
async function startJob(demo: DemoCluster, uuids: string[]) {
  const { lab } = demo;
  const claim = gpuClaim(JOB);
  const [request] = claim.spec.devices.requests;
  const requests = [{ ...request, exactly: { ...request?.exactly, count: uuids.length } }];
  const manifest = { ...claim, spec: { devices: { requests } } };
  await lab.apply(manifest);
  const { metadata } = await lab.apply(gpuPod(JOB));
  await demo.until(`${JOB} to run`, () => demo.isRunning(JOB));
  return metadata;
}

export async function nameStraggler(
  demo: DemoCluster,
  { faulty, bystander }: DemoGpus,
  say: Say,
): Promise<void> {
  const { host } = demo.node;
  const load = (uuid: string, percent: number, megahertz: number) => {
    host.setReading(uuid, 'utilization.gpu', `${percent}`);
    host.setReading(uuid, 'clocks.current.sm', `${megahertz}`);
  };
  const pod = await startJob(demo, [faulty, bystander]);
  host.setReading(faulty, 'clocks_throttle_reasons.active', POWER_CAP);
  load(faulty, 100, 1500);
  load(bystander, 100, 1980);
  say(`Pod ${JOB} loads both GPUs. ${short(faulty)} runs at 1500 MHz, and the other at 1980`);

  const finding = await demo.until('the straggler to be named', async () =>
    (await demo.gpu(faulty))?.findings.find(({ reason }) => reason === 'Straggler'),
  );
  await demo.until('Prometheus to show it', () =>
    queryPrometheus(demo.prometheusUrl, 'gpuwarden_findings{reason="Straggler"}'),
  );
  assert.deepEqual([await demo.rules(), demo.isRunning(JOB)], [[], true]);
  say(`${short(faulty)} is a Straggler: "${finding.message}". It is only observed: ${JOB} runs on`);

  host.setReading(faulty, 'clocks_throttle_reasons.active', undefined);
  load(faulty, 0, 345);
  await demo.lab.client.delete(PODS, pod);
  await demo.until(`${JOB} to end`, () => !demo.pod(JOB));
  await demo.until(
    'the finding to end',
    async () => (await demo.gpu(faulty))?.health === 'Healthy',
  );
}
