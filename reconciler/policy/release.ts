import { healthOf, type Finding } from '../../model/finding.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { outstandingOrder } from '../../model/resources/gpu-node.ts';
import { isAutomatic, isForHardware, isUnderstood, type Hold } from '../../model/resources/hold.ts';
import { msSince } from '../../model/time.ts';
import { isAcknowledged } from './acknowledgement.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { awaitsUnreadCheck, requiredRetests } from './retest.ts';

/** These follow the UUID from node to node. */
export function waitsForPerson(hold: Hold): boolean {
  return hold.reason === 'RepeatOffender' || hold.remedy === 'Replace' || !isUnderstood(hold);
}

/** Whether a hold that nothing asks for any more may end. */
export function mayEnd(
  hold: Hold,
  placement: Placement,
  findings: Finding[],
  facts: NodeFacts,
): boolean {
  if (outstandingOrder(facts.gpuNode)?.uuid === placement.uuid) return false;
  if (!isUnderstood(hold)) return isAcknowledged(hold.since, placement, facts.now);
  if (hold.owner === 'Attach') return !isAwaitingDetachHold(placement);
  if (!isAutomatic(hold) || isReleasedOrExpired(hold, placement, facts)) return true;
  if (!facts.isAgentAlive || awaitsUnreadCheck(hold, placement, facts)) return false;

  if (hold.reason === 'Retesting') {
    const isRetested = requiredRetests(placement.lastStatus, hold.since, facts).length === 0;
    return isRetested && healthOf(findings) !== 'Unknown';
  }
  if (hold.reason === 'Acceptance')
    return !facts.areChecksStale && healthOf(findings) !== 'Unknown';
  if (hold.reason === 'NodeReboot') {
    const hasOwnHold = placement.lastStatus?.holds.some(
      (other) => other !== hold && isForHardware(other),
    );
    return hasOwnHold === true || healthOf(findings) !== 'Unknown';
  }

  // If its finding is still there, the policy has changed, and the hold may end.
  const all = [...findings, ...(facts.gpuNode?.status?.findings ?? [])];
  const active = all.filter(({ reason }) => reason === hold.reason);
  // All custom checks share this reason, and a pass does not end its hold.
  if (hold.reason === 'HardwareCheckFailed')
    return active.some(({ message }) => message === hold.message);
  if (active.length > 0) return true;

  if (hold.needsNvLinks && placement.reported?.nvlinksNotUp) return false;
  if (hold.reason === 'LeftoverProcess') return placement.reported?.holders !== undefined;
  const isRechecked =
    placement.reported !== undefined &&
    placement.reported.presence !== 'Removed' &&
    findings.every(({ reason }) => !['Unknown', 'Lost'].includes(POLICY_TABLE[reason].health));
  return isRechecked && !waitsForPerson(hold);
}

/** Whether a person has released it, or its quarantine is over. */
export function isReleasedOrExpired(
  { reason, since }: Hold,
  placement: Placement,
  { now, settings }: NodeFacts,
): boolean {
  const isOver = reason === 'SwappedOut' && msSince(since, now) >= settings.swapQuarantine;
  return isOver || isAcknowledged(since, placement, now);
}

/** The holds that a GPU keeps when it leaves its node. */
export function holdsInRetirement(placement: Placement, facts: NodeFacts): Hold[] {
  const permanent = (placement.gpu?.status?.holds ?? []).filter(waitsForPerson);
  return (permanent.length > 0 ? permanent : quarantine(placement))
    .filter((hold) => !isReleasedOrExpired(hold, placement, facts))
    .map((hold) => ({ ...hold, evictingSince: undefined }));
}

/** If a GPU never worked, its node may be at fault. So only one that failed in service is marked. */
function quarantine({ resource }: Placement): Hold[] {
  const fault = resource?.status?.fault;
  if (!fault || fault.onArrival) return [];
  const message = `It was swapped because of ${fault.reason} on ${resource.spec.target_node}: ${fault.message}`;
  return [
    {
      owner: 'Check',
      reason: 'SwappedOut',
      action: 'Taint',
      remedy: 'Replace',
      budget: 'Hardware',
      message,
      since: fault.since,
    },
  ];
}

/**
 * A GPU whose attach was cancelled has not been checked, so it stays held until the detach holds
 * it.
 */
function isAwaitingDetachHold({ resource }: Placement): boolean {
  return resource?.status?.operation?.step === 'WaitForFabric';
}
