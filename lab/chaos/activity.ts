import { holdsInForce } from '../../model/resources/gpu.ts';
import { MINUTE } from '../../model/time.ts';
import type { Action } from '../invariants/snapshot.ts';

/** One of each has to happen in this time, or the run has proved too little. */
const TIME_FOR_ONE_MS = 3 * MINUTE;

const WORK: Record<string, (action: Action) => boolean> = {
  "controllers' writes": (action) => action.kind === 'Gpu' && action.author !== undefined,
  "agents' reports": (action) => action.kind === 'GpuNode' && action.author !== undefined,
  'rules written': (action) =>
    action.kind === 'Rule' && !action.before && action.author !== undefined,
  'rules deleted': (action) =>
    action.kind === 'Rule' && !action.after && action.author !== undefined,
  'GPUs put back': (action) =>
    action.kind === 'Gpu' &&
    holdsInForce(action.before?.status).length > 0 &&
    action.after?.status?.holds.length === 0 &&
    !action.after.status.retiredAt,
  evictions: (action) => action.kind === 'Eviction',
  resets: (action) => action.kind === 'HostStep' && action.step === 'Reset',
  'removals from a host': (action) => action.kind === 'HostStep' && action.step === 'Remove',
  'attach calls': (action) =>
    action.kind === 'FabricCall' && action.call === 'Attach' && !!action.author,
  'requests sized on demand': (action) => action.kind === 'Request',
  'detach calls': (action) =>
    action.kind === 'FabricCall' && action.call === 'Detach' && !!action.author,
};

export function countWork(actions: Action[]): Map<string, number> {
  return new Map(
    Object.entries(WORK).map(([name, counts]) => [name, actions.filter(counts).length]),
  );
}

export function shortfalls(
  work: Map<string, number>,
  injections: Map<string, number>,
  durationMs: number,
): string[] {
  const least = Math.ceil(durationMs / TIME_FOR_ONE_MS);
  const scarce = [...work].filter(([, count]) => count < least);
  const missing = [...injections].filter(([, count]) => count === 0);
  return [
    ...scarce.map(([name, count]) => `too little happened: ${count} ${name}, of ${least} needed`),
    ...missing.map(([name]) => `too little happened: no ${name}`),
  ];
}
