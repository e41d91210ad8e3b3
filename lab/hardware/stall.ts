import { setTimeout as delay } from 'node:timers/promises';
import type { HostTree } from './host-tree.ts';

/** Holds up a simulated program that has done its work, so that a test can strike at that moment. */
export async function stallIfTold(tree: HostTree, args: string[]): Promise<void> {
  const { stallAfter } = tree.behaviour;
  if (!stallAfter || !args.join(' ').includes(stallAfter)) return;
  tree.write('smi/stalled', stallAfter);
  while (tree.behaviour.stallAfter === stallAfter) await delay(20);
}
