import type { Gpu } from '../../model/resources/gpu.ts';
import { MINUTE } from '../../model/time.ts';

const CLOCK_SLACK_MS = MINUTE;

/** Whether a person has acknowledged what happened at this time. */
export function isAcknowledged(
  time: string,
  { gpu }: { gpu: Gpu | undefined },
  now: number,
): boolean {
  const releasedAt = Date.parse(gpu?.spec?.releasedAt ?? '');
  // A time in the future would hide faults that have yet to happen.
  return releasedAt <= now + CLOCK_SLACK_MS && Date.parse(time) <= releasedAt;
}
