// One fault of the server shows in several lines of the log, and in sysfs too.
import type { Observation } from '../model/finding.ts';
import type { RaidArray } from '../model/memory-and-disks.ts';
import type { Reason } from '../model/reasons.ts';
import { isWithin, SERVER_LOG } from './log/server/events.ts';

/** On the same part, the reasons in the list say more. */
const OUTWEIGHED_BY: Partial<Record<Reason, Reason[]>> = {
  CorrectedMemoryErrors: ['UncorrectedMemoryError'],
  DiskResetting: ['DiskFailed'],
  DiskErrors: ['DiskFailed', 'RaidFailed', 'FilesystemReadOnly'],
  RaidDegraded: ['RaidFailed'],
  NetworkAdapterUnhealthy: ['NetworkAdapterFailed'],
};
/** Some of their lines name no part. */
const AT_TIMES_UNPLACED: Reason[] = [
  'UncorrectedMemoryError',
  'CorrectedMemoryErrors',
  'MachineCheck',
  'HardwareError',
];

/** Of two findings that say the same, the first stays. */
export function withoutServerRepeats<T extends Observation>(findings: T[]): T[] {
  return findings.filter(({ reason, part }, place) => {
    if (part === undefined && !AT_TIMES_UNPLACED.includes(reason)) return true;
    return !findings.some((other, otherPlace) => {
      if (reason === 'MachineCheck' && other.reason === 'UncorrectedMemoryError') return true;
      const isOnPart = other.part !== undefined && isWithin(part, other.part);
      if (other.reason !== reason) return isOnPart && OUTWEIGHED_BY[reason]?.includes(other.reason);
      return other.part === part ? otherPlace < place : part === undefined || isOnPart;
    });
  });
}

/** `/proc/mdstat` shows an array as it is now. On older kernels it hides a failed RAID 0. */
export function isSettledBy(arrays: RaidArray[], { check, reason, part }: Observation): boolean {
  return (
    check === SERVER_LOG && reason === 'RaidDegraded' && arrays.some(({ name }) => name === part)
  );
}
