// What the acts of the story share.
import { composabilityRequest, gpuClaim, gpuPod } from '../cluster/manifests.ts';
import { FABRIC_MODEL } from '../fabrics/pool.ts';
import type { Stage } from './stage.ts';

export const REQUEST = 'training';
export const VICTIM = 'train-a';
export const NEIGHBOUR = 'train-b';

export type Say = (line: string) => void;

/** The GPU to which things happen, and the one beside it that must never notice. */
export interface Cast {
  unlucky: string;
  bystander: string;
}

export const short = (uuid: string) => uuid.slice(0, 12);

export function resize({ lab, node }: Stage, size: number) {
  return lab.apply(
    composabilityRequest(REQUEST, {
      type: 'gpu',
      model: FABRIC_MODEL,
      size,
      target_node: node.name,
    }),
  );
}

export async function noRulesLeft(stage: Stage): Promise<void> {
  await stage.until('all rules to go', async () => (await stage.rules()).length === 0);
}

export async function startPod(stage: Stage, name: string, uuid: string): Promise<void> {
  await stage.lab.apply(gpuClaim(name, uuid));
  await stage.lab.apply(gpuPod(name));
  await stage.until(`${name} to run`, () => stage.isRunning(name));
}
