// How far a drain has come, going by one look at its GPUs.
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import { findDeferral, WHY_DEFERRED } from '../../model/resources/hold.ts';

export interface DrainLook {
  gpus: GpuStatus[];
  /** The drain has not been ended, and has not run out. */
  isWanted: boolean;
  /** Whether a rule or a cordon keeps new pods off a GPU. */
  isClosed: (gpu: GpuStatus) => boolean;
  /** Under a device plugin, only the agent can tell which pods have a GPU. */
  allocationsProblem?: string;
}

export type DrainProgress =
  | { state: 'Empty' }
  | { state: 'Stopped' | 'NotTakenUp'; why: string }
  /** The count, and one line for each pod, process or obstacle. */
  | { state: 'Occupied'; remaining: string[] };

export function drainProgress(look: DrainLook): DrainProgress {
  const { gpus, isWanted, isClosed } = look;
  if (!isWanted) return { state: 'Stopped', why: 'the drain was ended, or its time ran out' };
  if (gpus.length === 0) return { state: 'Stopped', why: 'gpuwarden knows of no GPU there' };
  if (gpus.some(({ deferred }) => findDeferral(deferred, 'Maintenance', 'ObserveMode')))
    return { state: 'Stopped', why: 'the mode is observe, so nothing is tainted or evicted' };
  const open = gpus.find(
    (gpu) =>
      !drainOf(gpu) || !(isClosed(gpu) || findDeferral(gpu.deferred, 'Maintenance', 'CannotTaint')),
  );
  if (open) return { state: 'NotTakenUp', why: `the controller has not taken ${open.uuid} out` };
  const whyUnknown = gpus.some(lacksAgent) ? 'the agent is silent' : look.allocationsProblem;
  if (whyUnknown)
    return { state: 'Occupied', remaining: [`its pods are not known: ${whyUnknown}`] };
  const remaining = [...new Set(gpus.flatMap(remainingOn))].sort();
  if (remaining.length === 0) return { state: 'Empty' };
  const busy = gpus.filter((gpu) => remainingOn(gpu).length > 0).length;
  return {
    state: 'Occupied',
    remaining: [`GPUs still in use: ${busy} of ${gpus.length}`, ...remaining],
  };
}

export function isUnderPlugin({ isolation }: GpuStatus): boolean {
  return isolation?.cause === 'DevicePlugin';
}

function lacksAgent(gpu: GpuStatus): boolean {
  return isUnderPlugin(gpu) && gpu.findings.some(({ reason }) => reason === 'AgentSilent');
}

function drainOf(gpu: GpuStatus) {
  return holdsInForce(gpu).find(({ reason }) => reason === 'Maintenance');
}

function remainingOn(gpu: GpuStatus): string[] {
  const { uuid, pods, deferred, findings, evictionBlocker, holds } = gpu;
  const blocker = evictionBlocker?.message;
  const isOff = findDeferral(deferred, 'Maintenance', 'EvictingOff');
  const ifSpared = isOff ? `has to end by itself, since ${WHY_DEFERRED.EvictingOff}` : 'may finish';
  const fate = holds.some(({ evictingSince }) => evictingSince) ? 'is being evicted' : ifSpared;
  return [
    ...pods.filter((pod) => !blocker?.includes(`pod ${pod} `)).map((pod) => `pod ${pod} ${fate}`),
    ...(blocker ? [blocker] : []),
    ...findings
      .filter(({ reason }) => reason === 'LeftoverProcess')
      .map(({ message }) => `${uuid}: ${message}`),
  ];
}
