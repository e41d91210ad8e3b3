import { holdsInForce } from '../../model/resources/gpu.ts';
import { MINUTE } from '../../model/time.ts';
import type { Deed } from '../invariants/scene.ts';

/** One of each has to happen in this time, or the run has proved too little. */
const TIME_FOR_ONE_MS = 3 * MINUTE;

const WORK: Record<string, (deed: Deed) => boolean> = {
  "controllers' writes": (deed) => deed.kind === 'Gpu' && deed.author !== undefined,
  "agents' reports": (deed) => deed.kind === 'GpuNode' && deed.author !== undefined,
  'rules written': (deed) => deed.kind === 'Rule' && !deed.before && deed.author !== undefined,
  'rules deleted': (deed) => deed.kind === 'Rule' && !deed.after && deed.author !== undefined,
  'GPUs put back': (deed) =>
    deed.kind === 'Gpu' &&
    holdsInForce(deed.before?.status).length > 0 &&
    deed.after?.status?.holds.length === 0 &&
    !deed.after.status.retiredAt,
  evictions: (deed) => deed.kind === 'Eviction',
  resets: (deed) => deed.kind === 'HostStep' && deed.action === 'Reset',
  'removals from a host': (deed) => deed.kind === 'HostStep' && deed.action === 'Remove',
  'attach calls': (deed) => deed.kind === 'FabricCall' && deed.call === 'Attach' && !!deed.author,
  'detach calls': (deed) => deed.kind === 'FabricCall' && deed.call === 'Detach' && !!deed.author,
};

export function countWork(deeds: Deed[]): Map<string, number> {
  return new Map(Object.entries(WORK).map(([name, counts]) => [name, deeds.filter(counts).length]));
}

export function shortfalls(
  work: Map<string, number>,
  strikes: Map<string, number>,
  durationMs: number,
): string[] {
  const least = Math.ceil(durationMs / TIME_FOR_ONE_MS);
  const scarce = [...work].filter(([, count]) => count < least);
  const missing = [...strikes].filter(([, count]) => count === 0);
  return [
    ...scarce.map(([name, count]) => `too little happened: ${count} ${name}, of ${least} needed`),
    ...missing.map(([name]) => `too little happened: no ${name}`),
  ];
}
