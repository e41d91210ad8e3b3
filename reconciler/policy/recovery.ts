// Under the training profile a node has to read well for a while before it returns, so that a
// fault which comes and goes does not take one job after another.
import type { Finding } from '../../model/finding.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { isLemon } from '../../model/resources/core.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { isForHardware, isForProfile, type Hold } from '../../model/resources/hold.ts';
import { DAY, isoTime, msSince } from '../../model/time.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { isReleasedOrExpired, mayEnd } from './release.ts';

/** A fault that shows only under load may take days to show again. */
const RELAPSE_WINDOW_MS = 7 * DAY;
const MOST_DOUBLINGS = 6;
const LEMON_DOUBLINGS = 3;
const ENDED_BY_RESET_OR_TEST = ['FatalGpuError', 'NodeTestFailed'];

/** Sorts the holds that nothing asks for any more into those that end now, and the rest. */
export function afterRecoveryTime(
  unwanted: Hold[],
  placement: Placement,
  findings: Finding[],
  facts: NodeFacts,
): { ended: Hold[]; standing: Hold[] } {
  const ended: Hold[] = [];
  const standing: Hold[] = [];
  const all = [...findings, ...(facts.gpuNode?.status?.findings ?? [])];
  for (const hold of unwanted) {
    // If its finding is still there, the policy has changed, or its cause now has the hold.
    const hasToWait =
      needsRecoveryTime(hold, facts) &&
      !isReleasedOrExpired(hold, placement, facts) &&
      all.every(({ reason }) => reason !== hold.reason);
    if (!mayEnd(hold, placement, findings, facts)) {
      standing.push({ ...hold, recovery: undefined });
      continue;
    }
    // Its finding has ended, so it only keeps new work away.
    const tainting: Hold = { ...hold, action: 'Taint', evictingSince: undefined };
    const recovery = hasToWait ? (hold.recovery ?? startRecovery(hold, facts)) : undefined;
    if (recovery && isStillDown(hold, all)) standing.push({ ...tainting, recovery: undefined });
    else if (recovery && Date.parse(recovery.until) > facts.now)
      standing.push({ ...tainting, recovery });
    else ended.push(hold);
  }
  return { ended, standing };
}

/** A reset, a reboot or a passed test shows by itself that a fault is over. */
function needsRecoveryTime(hold: Hold, { settings }: NodeFacts): boolean {
  const { reason, remedy, wholeNode } = hold;
  if (settings.profile !== 'training' || !wholeNode || remedy !== 'None') return false;
  const isOfFinding = reason in POLICY_TABLE && !ENDED_BY_RESET_OR_TEST.includes(reason);
  return isOfFinding && (isForProfile(hold) || isForHardware(hold));
}

/** A reboot makes the agent forget that a port has been up, and does not repair its cable. */
function isStillDown({ reason, since }: Hold, findings: Finding[]): boolean {
  // One that is older than the hold is about another port.
  return (
    reason === 'InfinibandPortDown' &&
    findings.some((finding) => finding.reason === 'InfinibandPortNotUp' && finding.since > since)
  );
}

function startRecovery({ since }: Hold, facts: NodeFacts) {
  const { storedUuids, node, settings, now } = facts;
  // A neighbour that recovered during this hold did not bring the node back.
  const relapses = storedUuids.map(
    (uuid) =>
      recent(facts.gpu(uuid)?.status?.recoveredAt, now).filter((time) => time <= since).length,
  );
  const doublings = Math.max(...relapses, isLemon(node) ? LEMON_DOUBLINGS : 0);
  return { since: isoTime(now), until: isoTime(now + settings.recoveryTime * 2 ** doublings) };
}

export function recoveryTimesOf(
  lastStatus: GpuStatus | undefined,
  holds: Hold[],
  now: number,
): GpuStatus['recoveredAt'] {
  // A return, and not the end of one hold among several.
  const hasRecovered =
    lastStatus?.holds.some(({ recovery }) => recovery) &&
    holds.every(({ budget, reason }) => !budget || reason === 'Acceptance');
  // Old times go only when one is added, so that a quiet fleet is not written to.
  if (!hasRecovered) return lastStatus?.recoveredAt;
  return [...recent(lastStatus?.recoveredAt, now), isoTime(now)].slice(-MOST_DOUBLINGS);
}

function recent(times: string[] | undefined, now: number): string[] {
  return (times ?? []).filter((time) => msSince(time, now) < RELAPSE_WINDOW_MS);
}
