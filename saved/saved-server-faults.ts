import { ServerFindings } from '../checks/log/server/server-findings.ts';
import { isSettledBy } from '../checks/server-causes.ts';
import { findingKey, type Finding } from '../model/finding.ts';
import type { RaidArray } from '../model/memory-and-disks.ts';
import type { Reason } from '../model/reasons.ts';

/** A reboot mends none of these. After any other, the new boot logs the fault again if it is still there. */
const OUTLASTS_A_BOOT: Reason[] = [
  'UncorrectedMemoryError',
  'MachineCheck',
  'DiskFailed',
  'RaidFailed',
  'RaidDegraded',
];

/** What saved logs say of the server. They can span several boots. */
export class SavedServerFaults {
  readonly current = new ServerFindings();
  readonly earlier = new ServerFindings();
  /** The arrays that a saved `/proc/mdstat` shows. */
  arrays: RaidArray[] = [];

  findings(now: number): Finding[] {
    const current = this.current.all(now);
    const earlier = this.earlier
      .all(now)
      .filter((finding) => !current.some((other) => findingKey(other) === findingKey(finding)))
      .map((finding): Finding => {
        const reason = OUTLASTS_A_BOOT.includes(finding.reason)
          ? finding.reason
          : 'EarlierServerFault';
        return { ...finding, reason, message: `${finding.message} (before the last boot)` };
      });
    return [...current, ...earlier].filter((finding) => !isSettledBy(this.arrays, finding));
  }
}
