// A crash or a mass failure can come between a fault's rule and its hold. If the agent is silent by
// then, or cannot read the GPU, the rule must not go, since Unknown puts no GPU back.
import { healthOf } from '../../model/finding.ts';
import { POLICY_TABLE, type Reason } from '../../model/reasons.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic } from '../../model/resources/hold.ts';
import { isAcknowledged } from './acknowledgement.ts';
import { mergeLoggedFaults } from './logged-faults.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { wantedHolds, type WantedHold } from './wanted-holds.ts';

/** The holds for a GPU's rules that no live finding yields. They only taint. */
export function recoverHolds(
  placement: Placement,
  facts: NodeFacts,
): { holds: WantedHold[]; kernelLog: GpuStatus['kernelLog'] } | undefined {
  const tainted = reasonsWithoutHold(placement, facts);
  if (tainted.length === 0) return undefined;
  const asIfAlive = { ...facts, isAgentAlive: true };
  const { ofGpu, ofNode, kernelLog } = mergeLoggedFaults(placement, asIfAlive);
  const reported = (facts.isAgentAlive ? [] : wantedHolds(placement, ofGpu, ofNode, facts))
    .filter((hold) => isAutomatic(hold) && tainted.some((reason) => reason === hold.reason))
    .map((hold) => ({ ...hold, isProvisional: true }));
  // The report goes with a deleted Node.
  const isUnread =
    !facts.gpuNode?.status || ofGpu.some((finding) => healthOf([finding]) === 'Unknown');
  const unreported = tainted.filter(
    (reason) => isUnread && ![...ofGpu, ...ofNode].some((finding) => finding.reason === reason),
  );
  const holds = [...reported, ...unreported.map(holdUntilRead)];
  return holds.length > 0 ? { holds, kernelLog } : undefined;
}

/** Not that of a rule whose hold has ended, and which is about to go. */
function reasonsWithoutHold(placement: Placement, facts: NodeFacts): Reason[] {
  const { uuid, lastStatus } = placement;
  if (lastStatus?.holds.length !== 0) return [];
  const isOver = (since: string) =>
    isAcknowledged(since, placement, facts.now) ||
    lastStatus.history.some(
      ({ at, event }) => event === 'Undrained' && Date.parse(at) >= Date.parse(since),
    );
  const rules = facts.rulesOf(uuid).filter(({ since }) => !isOver(since));
  return [...new Set(rules.map(({ reason }) => reason))];
}

function holdUntilRead(reason: Reason): WantedHold {
  return {
    owner: 'Check',
    reason,
    action: 'Taint',
    remedy: 'None',
    budget: POLICY_TABLE[reason].faultClass,
    message: `The GPU was tainted for ${reason}, and has not been read since`,
  };
}
