import { newGpuCard } from '../lab/hardware/host-tree.ts';
import type { Lab, LabNode } from '../lab/lab.ts';
import { DEFAULT_AGENT, GPUS_PER_NODE, range } from './plan.ts';

const RESET_XID = 119;
const RECOVERY_XID = 154;
const RECOVERED = 'GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)';

export interface RealNode extends LabNode {
  uuids: string[];
}

/** A node of 8 simulated GPUs, whose real agent runs with the default settings. */
export async function startRealNode(lab: Lab, name = 'node-0'): Promise<RealNode> {
  const cards = range(GPUS_PER_NODE).map(() => newGpuCard());
  const node = await lab.addNode(name, cards);
  // Its polling for orders would run in the process that keeps the time.
  node.host.halt();
  await node.agent.start(DEFAULT_AGENT);
  return { ...node, uuids: cards.map(({ uuid }) => uuid) };
}

/** Returns the time just before the line was written. */
export function logFault({ host }: RealNode, uuid: string): number {
  const line = host.xidLine(uuid, RESET_XID);
  const loggedAt = performance.now();
  host.logKernel(line);
  return loggedAt;
}

export function logRecovery({ host }: RealNode, uuid: string): void {
  host.logXid(uuid, RECOVERY_XID, RECOVERED);
}
