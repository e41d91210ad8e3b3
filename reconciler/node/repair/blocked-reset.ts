// When to give up on a reset that something other than a workload keeps from happening.
import type { Holder } from '../../../model/resources/gpu-node.ts';
import type { Repair } from '../../../model/resources/repair.ts';
import { isoTime, msSince } from '../../../model/time.ts';
import type { VendorProfile } from '../../../vendors/vendor-profile.ts';
import { advance } from '../orders/progress.ts';

/**
 * The waits between tries, in retry delays. They are few and long, since each try stops the
 * monitors.
 */
const WAITS = [4, 16, 40];
const TOTAL_WAIT = WAITS.reduce((sum, wait) => sum + wait);

const DAEMON_ADVICE =
  'Stop it when no work needs it, and the reset goes on; or, if it is safe to stop, add its service to --pausable-units';

export function isStoppedForReset(
  holder: Holder,
  isOfDaemonSet: boolean,
  vendor: VendorProfile,
): boolean {
  return vendor.isPausableDaemon(holder) || (vendor.isMonitorInPod(holder) && isOfDaemonSet);
}

/**
 * None while a workload or the vendor's command-line tool is there too. Those end, and a daemon may
 * go with them.
 */
export function daemonsInTheWay(
  holders: Holder[],
  isOfDaemonSet: (holder: Holder) => boolean,
  vendor: VendorProfile,
): Holder[] {
  const staying = holders.filter(
    (holder) => !isStoppedForReset(holder, isOfDaemonSet(holder), vendor),
  );
  const isDaemon = (holder: Holder) =>
    holder.kind === 'System' && !vendor.isCommandLineTool(holder);
  return staying.every(isDaemon) ? staying : [];
}

export function awaitDaemons(
  repair: Repair,
  daemons: string,
  retryDelayMs: number,
  now: number,
): { repair: Repair; remainingMs: number } {
  const daemonsSince = repair.daemonsSince ?? isoTime(now);
  const timeoutMs = TOTAL_WAIT * retryDelayMs;
  const remainingMs = timeoutMs - msSince(daemonsSince, now);
  const waiting = { ...repair, daemonsSince };
  const why = `the GPU is held by ${daemons}, which gpuwarden never stops. ${DAEMON_ADVICE}`;
  if (remainingMs <= 0) return { repair: giveUp(waiting, why), remainingMs };
  const until = isoTime(Date.parse(daemonsSince) + timeoutMs);
  const message = `${why}. At ${until} a reboot is asked for instead`;
  return { repair: advance(waiting, 'WaitForHolders', message), remainingMs };
}

/** For an order that was refused although daemons and monitors had been stopped for it. */
export function afterBlockedTry(
  repair: Repair,
  refusal: string,
  retryDelayMs: number,
  now: number,
): Repair {
  const blockedTries = (repair.blockedTries ?? 0) + 1;
  const tried = { ...repair, blockedTries, failures: (repair.failures ?? 0) + 1 };
  const wait = WAITS[blockedTries - 1];
  if (wait === undefined) {
    const advice = 'For later resets, find what keeps it open, and stop or remove that';
    return giveUp(
      tried,
      `the GPU was still in use at each of ${blockedTries} tries: ${refusal}. ${advice}`,
    );
  }
  const message = `try ${blockedTries} of ${WAITS.length + 1} was refused: ${refusal}`;
  return advance({ ...tried, retryAt: isoTime(now + wait * retryDelayMs) }, 'Reset', message);
}

function giveUp(repair: Repair, why: string): Repair {
  const message = `the reset cannot succeed, so the node needs a reboot: ${why}`;
  return advance({ ...repair, isBlocked: true }, 'Failed', message);
}
