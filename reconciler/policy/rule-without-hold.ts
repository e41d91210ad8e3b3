// A crash can come between a fault's rule and its hold. If the agent is silent by then, the rule
// must not go, since Unknown puts no GPU back.
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic } from '../../model/resources/hold.ts';
import { mergeLoggedFaults } from './logged-faults.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { wantedHolds, type WantedHold } from './wanted-holds.ts';

/** Those that a silent agent's last report yields for the GPU's rules. They only taint. */
export function recoverHolds(
  placement: Placement,
  facts: NodeFacts,
): { holds: WantedHold[]; kernelLog: GpuStatus['kernelLog'] } | undefined {
  if (facts.isAgentAlive || placement.lastStatus?.holds.length !== 0) return undefined;
  const tainted = facts.taintedFor(placement.uuid);
  if (tainted.length === 0) return undefined;
  const { ofGpu, ofNode, kernelLog } = mergeLoggedFaults(placement, {
    ...facts,
    isAgentAlive: true,
  });
  const holds = wantedHolds(placement, ofGpu, ofNode, facts)
    .filter((hold) => isAutomatic(hold) && tainted.includes(hold.reason))
    .map((hold) => ({ ...hold, isProvisional: true }));
  return holds.length > 0 ? { holds, kernelLog } : undefined;
}
