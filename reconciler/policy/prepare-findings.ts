import { observe, type Observation } from '../../model/finding.ts';
import { hasBeenReset } from '../../model/resources/repair.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

const CAUSE_NAMES = { Driver: 'the DRA driver', Claim: 'its claim' };

/** Once the pod is gone nothing shows the fault, so the finding stays until a reset or a reboot. */
export function prepareFindings({ uuid, lastStatus }: Placement, facts: NodeFacts): Observation[] {
  const observations = facts.stuckPods
    .filter(({ uuids }) => uuids.includes(uuid))
    .map(({ namespace, name, cause, error }) => {
      const subject = `Pod ${namespace}/${name} cannot start`;
      return cause === 'Device'
        ? observe('prepare', 'PrepareFailed', `${subject}: ${error}`)
        : observe(
            'prepare',
            'PrepareBlocked',
            `${subject} because of ${CAUSE_NAMES[cause]}: ${error}`,
          );
    });
  const hold = lastStatus?.holds.find(({ reason }) => reason === 'PrepareFailed');
  const hasRebooted = hold && (facts.gpuNode?.status?.bootSeenAt ?? '') > hold.since;
  if (hold && !hasRebooted && !hasBeenReset(lastStatus?.repair))
    observations.unshift(observe('prepare', 'PrepareFailed', hold.message));
  return observations.filter(
    (observation) =>
      observations.find(({ reason }) => reason === observation.reason) === observation,
  );
}
