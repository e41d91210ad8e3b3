// What the steps of the story share.
import { composabilityRequest, gpuClaim, gpuPod } from '../cluster/manifests.ts';
import { FABRIC_MODEL } from '../fabrics/pool.ts';
import type { DemoCluster } from './demo-cluster.ts';

export const REQUEST = 'training';
export const VICTIM = 'train-a';
export const NEIGHBOUR = 'train-b';

export type Say = (line: string) => void;

/** The GPU to which things happen, and the one beside it that must never notice. */
export interface DemoGpus {
  faulty: string;
  bystander: string;
}

export const short = (uuid: string) => uuid.slice(0, 12);

export function resize({ lab, node }: DemoCluster, size: number) {
  return lab.apply(
    composabilityRequest(REQUEST, {
      type: 'gpu',
      model: FABRIC_MODEL,
      size,
      target_node: node.name,
    }),
  );
}

export async function noRulesLeft(demo: DemoCluster): Promise<void> {
  await demo.until('all rules to go', async () => (await demo.rules()).length === 0);
}

export async function startPod(demo: DemoCluster, name: string, uuid: string): Promise<void> {
  await demo.lab.apply(gpuClaim(name, uuid));
  await demo.lab.apply(gpuPod(name));
  await demo.until(`${name} to run`, () => demo.isRunning(name));
}
