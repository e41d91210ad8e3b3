import { allocatedDevices } from '../../model/resources/dra.ts';
import { hasHold, holdsInForce } from '../../model/resources/gpu.ts';
import { MINUTE } from '../../model/time.ts';
import { claimsOn, isLasting, type Snapshot } from '../invariants/snapshot.ts';
import type { AuthoredAction } from './journal.ts';

/** One of each has to happen in this time, or the run has proved too little. */
const TIME_FOR_ONE_MS = 3 * MINUTE;
/** The same for work that takes longer, or a certain injection. A shorter run needs none. */
const TIME_FOR_RARE_ONE_MS = 10 * MINUTE;

type Counts = (action: AuthoredAction, snapshot: Snapshot) => boolean;

const WORK: Record<string, Counts> = {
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

const RARE_WORK: Record<string, Counts> = {
  'AMD GPUs held for a fault': (action) =>
    action.kind === 'Gpu' &&
    action.after?.status?.vendor === 'AMD' &&
    hasHold(action.after.status, 'UncorrectableError') &&
    !hasHold(action.before?.status, 'UncorrectableError'),
  'writes in observe mode': ({ author }) => author?.mode === 'observe',
  'writes by a skewed clock': ({ author }) => author?.hasSkewedClock === true,
  'pods that started on old evidence': (action, snapshot) =>
    action.kind === 'Binding' &&
    snapshot.cards.some(
      ({ uuid, faults }) =>
        faults.some(({ wasLeftUnacted, curedAt }) => wasLeftUnacted && !curedAt) &&
        claimsOn(snapshot, uuid).some(({ metadata }) => metadata.name === action.pod),
    ),
  'pods that got several GPUs from the pool': (action, { claims }) =>
    action.kind === 'Binding' &&
    claims.some(
      (claim) => claim.metadata.name === action.pod && allocatedDevices(claim).length > 1,
    ),
  'holds that outlasted their Node': (action) =>
    action.kind === 'Gpu' &&
    action.before?.status?.onDeletedNode?.holds.some(isLasting) === true &&
    holdsInForce(action.after?.status).some(isLasting),
};

const ALL_WORK = Object.entries({ ...WORK, ...RARE_WORK });

export function workIn(action: AuthoredAction, snapshot: Snapshot): string[] {
  return ALL_WORK.filter(([, counts]) => counts(action, snapshot)).map(([name]) => name);
}

export function countWork(done: string[]): Map<string, number> {
  return new Map(ALL_WORK.map(([name]) => [name, done.filter((one) => one === name).length]));
}

export function shortfalls(
  work: Map<string, number>,
  injections: Map<string, number>,
  durationMs: number,
): string[] {
  const leastOf = (name: string) =>
    name in RARE_WORK
      ? Math.floor(durationMs / TIME_FOR_RARE_ONE_MS)
      : Math.ceil(durationMs / TIME_FOR_ONE_MS);
  const scarce = [...work].filter(([name, count]) => count < leastOf(name));
  const missing = [...injections].filter(([, count]) => count === 0);
  return [
    ...scarce.map(
      ([name, count]) => `too little happened: ${count} ${name}, of ${leastOf(name)} needed`,
    ),
    ...missing.map(([name]) => `too little happened: no ${name}`),
  ];
}
