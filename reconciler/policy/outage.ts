// What a GPU's status remembers for people and metrics. Only the removal of late pods rests on it.
import { deviceKey, type Device, type GpuStatus } from '../../model/resources/gpu.ts';
import { isForAttachOrDetach, type Hold } from '../../model/resources/hold.ts';
import { isoTime } from '../../model/time.ts';
import type { Placement } from './placement.ts';

const EVICTIONS_KEPT = 16;

export function outageOf(
  { lastStatus }: Placement,
  holds: Hold[],
  names: Device[],
  now: number,
): GpuStatus['outage'] {
  const [first] = holds;
  if (!first) return undefined;
  // A hold that came with the GPU from another node says nothing of its time here.
  const outage = lastStatus?.outage ?? {
    reason: first.reason,
    since: lastStatus ? first.since : isoTime(now),
  };
  // A name from an attach is no new name for a fault that comes later.
  const hasBeenKeptOut = lastStatus?.holds.some((hold) => !isForAttachOrDetach(hold));
  const earlier = hasBeenKeptOut ? lastStatus?.outage?.devices : undefined;
  const devices = (earlier ?? names).filter((device) =>
    names.some((name) => deviceKey(name) === deviceKey(device)),
  );
  return { ...outage, devices };
}

export function evictedFrom(
  { gpu, lastStatus }: Placement,
  pods: string[],
  now: number,
): GpuStatus['evicted'] {
  const known = gpu?.status?.evicted;
  const cause = lastStatus?.holds.find(
    ({ evictingSince, reason }) => evictingSince ?? reason === 'PrepareFailed',
  );
  const gone = (lastStatus?.pods ?? []).filter((pod) => !pods.includes(pod));
  if (!cause || gone.length === 0) return known;
  const entries = gone.map((pod) => ({ pod, reason: cause.reason, at: isoTime(now) }));
  return [...(known ?? []), ...entries].slice(-EVICTIONS_KEPT);
}
