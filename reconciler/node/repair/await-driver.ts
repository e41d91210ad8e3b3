// The repair of a GPU that gpuwarden may not reset: its driver does that, or else a reboot has to.
import { healthOf } from '../../../model/finding.ts';
import type { Notice } from '../../../model/notice.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { hasBeenReset, type Repair } from '../../../model/resources/repair.ts';
import { listSome } from '../../../model/text.ts';
import { isoTime } from '../../../model/time.ts';
import { advance } from '../orders/progress.ts';

/** In retry delays. */
const DRIVER_WAIT = 120;
const AWAITING = { type: 'Normal', reason: 'AwaitingReset' } as const;

export interface DriverWaitFacts {
  now: number;
  retryDelay: number;
  /** When an agent first ran in the node's present boot. */
  bootSeenAt: string;
  /** The pods that have the GPU, other than those of active checks. */
  workloads: string[];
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
  const { findings, holds, rebootRequest } = status;
  const wait = (message: string, retryAt?: string) => ({
    repair: advance({ ...repair, retryAt }, 'WaitForDriver', message),
  });
  const remaining = findings.filter(({ reason }) =>
    holds.some((hold) => hold.reason === reason && hold.remedy === 'Reset'),
  );
  const unknown = findings.find((finding) => healthOf([finding]) === 'Unknown');
  if (unknown || remaining.length === 0) {
    if (hasBeenReset(repair)) return { repair };
    return wait(
      `waiting for good readings${unknown ? `: ${unknown.message}` : ''}`,
      repair.retryAt,
    );
  }

  // A failed test outlasts a reboot, and only another run shows whether that has helped.
  const hasRebooted = ({ lastSeen = '' }) =>
    hasBeenReset(repair) || rebootRequest?.state === 'Rebooted' || lastSeen < facts.bootSeenAt;
  if (remaining.every((finding) => finding.check === 'active' && hasRebooted(finding)))
    return retest(remaining, repair);
  if (facts.whyWithheld) return { repair: advance(repair, 'Withheld', facts.whyWithheld) };

  // A reboot would evict the work that a taint lets finish. The driver's time starts after that,
  // since it can retire a bad page only once the page is free.
  if (facts.workloads.length > 0) {
    const message = `waiting for the driver's own reset and good readings; a reboot has to wait for ${listSome(facts.workloads)} to end`;
    return { ...wait(message), notice: AWAITING };
  }
  const retryAt = repair.retryAt ?? isoTime(facts.now + facts.retryDelay * DRIVER_WAIT);
  const remainingMs = Date.parse(retryAt) - facts.now;
  if (remainingMs > 0) {
    const message = `waiting for the driver's own reset and good readings until ${retryAt}; after that the node needs a reboot`;
    return { ...wait(message, retryAt), notice: AWAITING, remainingMs };
  }
  const message = `no reset by the driver has ended the fault, so the node needs a reboot: ${remaining[0]?.message}`;
  return {
    repair: advance({ ...repair, retryAt: undefined }, 'Failed', message),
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
