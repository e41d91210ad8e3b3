import type { Finding } from '../../model/finding.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { outstandingOrder } from '../../model/resources/gpu-node.ts';
import { isAutomatic, type Hold } from '../../model/resources/gpu.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { isAcknowledged } from './wanted-holds.ts';

/** These follow the UUID from node to node. */
export function waitsForPerson({ reason, remedy }: Hold): boolean {
  return reason === 'RepeatOffender' || remedy === 'Replace';
}

/** Whether a hold that nothing asks for any more may end. */
export function mayEnd(
  hold: Hold,
  placement: Placement,
  findings: Finding[],
  facts: NodeFacts,
): boolean {
  if (outstandingOrder(facts.gpuNode)?.uuid === placement.uuid) return false;
  if (hold.owner === 'Attach') return !isAwaitingDetachHold(placement);
  if (!isAutomatic(hold) || isAcknowledged(hold.since, placement, facts.now)) return true;
  if (!facts.isAgentAlive) return false;

  // Its finding still stands, so it is the policy that has changed.
  const all = [...findings, ...(facts.gpuNode?.status?.findings ?? [])];
  if (all.some(({ reason }) => reason === hold.reason)) return true;

  if (hold.reason === 'LeftoverProcess') return placement.reported?.holders !== undefined;
  const isRechecked =
    placement.reported?.presence !== 'Removed' &&
    findings.every(({ reason }) => !['Unknown', 'Lost'].includes(POLICY_TABLE[reason].health));
  return isRechecked && !waitsForPerson(hold);
}

/** A GPU that is turned back in mid-attach has not been checked, and must not be let go meanwhile. */
function isAwaitingDetachHold({ resource }: Placement): boolean {
  return resource?.status?.operation?.step === 'WaitForFabric';
}
