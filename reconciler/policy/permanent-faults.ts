import { healthOf, remedyOf, type Finding } from '../../model/finding.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import type { Placement } from './placement.ts';

/**
 * A GPU reports worn-out memory afresh in every boot. It is still one fault, so it keeps
 * the time of its first reading, and an acknowledgement of it holds.
 */
export function datePermanentFaults(
  { gpu, reported }: Placement,
  findings: Finding[],
): { findings: Finding[]; lastingFaults: GpuStatus['lastingFaults'] } {
  const known = gpu?.status?.lastingFaults ?? [];
  const firstOf = (finding: Finding) => known.find(({ reason }) => reason === finding.reason);
  const dated = findings.map((finding) =>
    isPermanent(finding)
      ? { ...finding, since: firstOf(finding)?.since ?? finding.since }
      : finding,
  );
  const read = dated.filter(isPermanent).map(({ reason, since }) => ({ reason, since }));
  // One that is off the bus for its detach has no findings at all.
  const isRead =
    reported?.presence !== 'Removed' &&
    findings.every((finding) => !['Unknown', 'Lost'].includes(healthOf([finding])));
  const unread = isRead ? [] : known.filter(({ reason }) => !read.some((f) => f.reason === reason));
  const lastingFaults = [...read, ...unread];
  return { findings: dated, lastingFaults: lastingFaults.length > 0 ? lastingFaults : undefined };
}

function isPermanent(finding: Finding): boolean {
  return finding.check === 'memory' && remedyOf([finding]) === 'Replace';
}
