// The repair of a GPU that gpuwarden may not reset: its driver does that, or else a reboot has to.
import { healthOf } from '../../../model/finding.ts';
import type { Notice } from '../../../model/notice.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { hasBeenReset, type Repair } from '../../../model/resources/repair.ts';
import { listSome } from '../../../model/text.ts';
import { isoTime, msSince } from '../../../model/time.ts';
import { advance } from '../orders/progress.ts';

/** In retry delays. */
const DRIVER_WAIT = 120;

export interface DriverWaitFacts {
  now: number;
  retryDelay: number;
  /** When an agent first ran in the node's present boot. */
  bootSeenAt: string;
  /** A pause or a silence. */
  whyWithheld: string | undefined;
}

export interface DriverWait {
  repair: Repair;
  notice?: Omit<Notice, 'message'>;
  /** Set if time alone will end the wait. */
  remainingMs?: number;
}

export function awaitDriver(status: GpuStatus, repair: Repair, facts: DriverWaitFacts): DriverWait {
  const { findings, holds, pods, rebootRequest } = status;
  const wait = (message: string) => ({ repair: advance(repair, 'WaitForDriver', message) });
  const remaining = findings.filter(({ reason }) =>
    holds.some((hold) => hold.reason === reason && hold.remedy === 'Reset'),
  );
  const unknown = findings.find((finding) => healthOf([finding]) === 'Unknown');
  if (unknown || remaining.length === 0) {
    if (hasBeenReset(repair)) return { repair };
    return wait(`waiting for good readings${unknown ? `: ${unknown.message}` : ''}`);
  }

  // A failed test outlasts a reboot, and only another run shows whether that has helped.
  const hasRebooted = ({ lastSeen = '' }) =>
    hasBeenReset(repair) || rebootRequest?.state === 'Rebooted' || lastSeen < facts.bootSeenAt;
  if (remaining.every((finding) => finding.check === 'active' && hasRebooted(finding)))
    return retest(remaining, repair);
  if (facts.whyWithheld) return { repair: advance(repair, 'Withheld', facts.whyWithheld) };

  const waitMs = facts.retryDelay * DRIVER_WAIT;
  const remainingMs = waitMs - msSince(repair.startedAt, facts.now);
  if (remainingMs > 0) {
    const until = isoTime(Date.parse(repair.startedAt) + waitMs);
    const message = `waiting for the driver's own reset and good readings until ${until}; after that the node needs a reboot`;
    const notice = { type: 'Normal', reason: 'AwaitingReset' } as const;
    return { ...wait(message), notice, remainingMs };
  }
  // A reboot would evict the work that a taint lets finish.
  if (pods.length > 0)
    return wait(`no reset has ended the fault; a reboot has to wait for ${listSome(pods)} to end`);
  const message = `no reset by the driver has ended the fault, so the node needs a reboot: ${remaining[0]?.message}`;
  return {
    repair: advance(repair, 'Failed', message),
    notice: { type: 'Warning', reason: 'ResetFailed' },
  };
}

function retest(failures: GpuStatus['findings'], repair: Repair): DriverWait {
  if (!hasBeenReset(repair)) {
    const names = listSome(failures.flatMap(({ activeCheck }) => activeCheck ?? []));
    const message = `the node has rebooted, and the GPU has to pass ${names}`;
    return { repair: advance(repair, 'Retest', message) };
  }
  const failedAgain = failures.find(({ lastSeen = '' }) => lastSeen >= repair.stepStartedAt);
  if (repair.step !== 'Retest' || !failedAgain) return { repair };
  const message = `the GPU fails its test after a reboot too: ${failedAgain.message}`;
  return {
    repair: advance(repair, 'RetestFailed', message),
    notice: { type: 'Warning', reason: 'RetestFailed' },
  };
}
