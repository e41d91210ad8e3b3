// What a GPU's status remembers for people and metrics. No decision rests on it.
import type { GpuStatus, Hold } from '../../model/resources/gpu.ts';
import { isoTime } from '../../model/time.ts';
import type { Placement } from './placement.ts';

const EVICTIONS_KEPT = 16;

export function outageOf({ stay }: Placement, holds: Hold[], now: number): GpuStatus['outage'] {
  const [first] = holds;
  if (!first) return undefined;
  // A hold that came with the GPU from another node says nothing of its time here.
  return stay?.outage ?? { reason: first.reason, since: stay ? first.since : isoTime(now) };
}

export function evictedFrom(
  { gpu, stay }: Placement,
  pods: string[],
  now: number,
): GpuStatus['evicted'] {
  const known = gpu?.status?.evicted;
  const cause = stay?.holds.find(
    ({ evictingSince, reason }) => evictingSince ?? reason === 'PrepareFailed',
  );
  const gone = (stay?.pods ?? []).filter((pod) => !pods.includes(pod));
  if (!cause || gone.length === 0) return known;
  const entries = gone.map((pod) => ({ pod, reason: cause.reason, at: isoTime(now) }));
  return [...(known ?? []), ...entries].slice(-EVICTIONS_KEPT);
}
