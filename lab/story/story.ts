import assert from 'node:assert/strict';
import { attachTwoGpus, detachPastHolder, loseFabricManager, swapLostGpu } from './fabric-steps.ts';
import { catchFault, resetAndUndrain, taintForLeftover } from './health-steps.ts';
import { attachOnDemand } from './on-demand-step.ts';
import { NEIGHBOUR, type DemoGpus } from './shared-steps.ts';
import { nameStraggler } from './straggler-step.ts';
import type { DemoCluster } from './demo-cluster.ts';

const LATER_STEPS = [
  catchFault,
  resetAndUndrain,
  taintForLeftover,
  detachPastHolder,
  loseFabricManager,
  attachOnDemand,
  swapLostGpu,
];

/** Runs the demo. A line is said only once the cluster has been seen to bear it out. */
export async function tellStory(
  demo: DemoCluster,
  narrate: (line: string) => void,
): Promise<DemoGpus> {
  const inStep = (step: number) => (line: string) =>
    narrate(`[${step}/${LATER_STEPS.length + 2}] ${line}`);
  const gpus = await attachTwoGpus(demo, inStep(1));
  await nameStraggler(demo, gpus, inStep(2));
  for (const [index, step] of LATER_STEPS.entries()) {
    await step(demo, gpus, inStep(index + 3));
    assert.ok(demo.isRunning(NEIGHBOUR), `${NEIGHBOUR} must keep running`);
  }
  return gpus;
}
