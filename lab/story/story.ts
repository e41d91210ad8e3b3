import assert from 'node:assert/strict';
import { attachTwoGpus, detachPastHolder, loseFabricManager, swapLostGpu } from './fabric-acts.ts';
import { catchFault, resetAndUndrain, taintForLeftover } from './health-acts.ts';
import { NEIGHBOUR, type Cast } from './script.ts';
import type { Stage } from './stage.ts';

const LATER_ACTS = [
  catchFault,
  resetAndUndrain,
  taintForLeftover,
  detachPastHolder,
  loseFabricManager,
  swapLostGpu,
];

/** Plays the demo. A line is said only once the cluster has been seen to bear it out. */
export async function tellStory(stage: Stage, narrate: (line: string) => void): Promise<Cast> {
  const inAct = (act: number) => (line: string) =>
    narrate(`[${act}/${LATER_ACTS.length + 1}] ${line}`);
  const cast = await attachTwoGpus(stage, inAct(1));
  for (const [index, act] of LATER_ACTS.entries()) {
    await act(stage, cast, inAct(index + 2));
    assert.ok(stage.isRunning(NEIGHBOUR), `${NEIGHBOUR} must keep running`);
  }
  return cast;
}
