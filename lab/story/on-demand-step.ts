import assert from 'node:assert/strict';
import { ATTACHING_EVENT } from '../../model/on-demand.ts';
import { COMPOSABILITY_REQUESTS } from '../../model/resources/composability.ts';
import { PODS } from '../../model/resources/core.ts';
import { isOnDemand } from '../../model/resources/pool-offer.ts';
import { gpuClaim, gpuPod } from '../cluster/manifests.ts';
import { ON_DEMAND_IDLE, type DemoCluster } from './demo-cluster.ts';
import { noRulesLeft, short, type DemoGpus, type Say } from './shared-steps.ts';

const POD = 'notebook';

export async function attachOnDemand(demo: DemoCluster, _: DemoGpus, say: Say): Promise<void> {
  const { lab, node } = demo;
  const attached = () => lab.fabric.pool.attachedTo(node.machine).map(({ card }) => card.uuid);
  const before = attached();
  await lab.apply(gpuClaim(POD));
  const { metadata } = await lab.apply(gpuPod(POD));
  const message = await demo.until(
    `an Event for ${POD}`,
    async () => (await demo.eventMessages(ATTACHING_EVENT))[0],
  );
  say(`Pod ${POD} is pending, since no GPU is free. Its Event says "${message}"`);

  await demo.until(`${POD} to run`, () => demo.isRunning(POD));
  const added = attached().filter((uuid) => !before.includes(uuid));
  assert.equal(added.length, 1);
  say(`${short(added.join())} was attached from the pool and checked, and ${POD} runs on it`);

  await lab.client.delete(PODS, metadata);
  await demo.until(
    'the GPU to go back',
    async () => !(await lab.client.list(COMPOSABILITY_REQUESTS)).some(isOnDemand),
  );
  await noRulesLeft(demo);
  assert.deepEqual([attached(), lab.fabric.pool.surpriseRemovals], [before, []]);
  say(`${POD} has ended. The GPU was idle for ${ON_DEMAND_IDLE}, and is back in the pool`);
}
