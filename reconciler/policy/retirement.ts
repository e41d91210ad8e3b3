// A GPU that has left its node, and one whose Node object is gone and may be registered again.
import { hasExpired } from '../../model/resources/controls.ts';
import { RULES_WITHOUT_NODE_MS, type Device, type GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic, isUnderstood, type Hold } from '../../model/resources/hold.ts';
import { isoTime, msSince } from '../../model/time.ts';
import { isAcknowledged } from './acknowledgement.ts';
import { keepEvidence } from './keep-evidence.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { isReleasedOrExpired, holdsInRetirement } from './release.ts';

const STEPS_TOO_LATE_TO_RETURN = ['DetachFromFabric', 'Unpublish', 'Release'];

export function retire(placement: Placement, status: GpuStatus, facts: NodeFacts): GpuStatus {
  const { uuid, node, model, serial, fabricDevice, faultTimes, history, lastEvictionAt } = status;
  const holds = holdsInRetirement(placement, facts);
  const retiredAt = status.retiredAt ?? isoTime(facts.now);
  return {
    ...{ uuid, node, model, serial, fabricDevice, faultTimes, history, lastEvictionAt, retiredAt },
    vendor: status.vendor,
    evidence: keepEvidence(placement, undefined, facts.name),
    evicted: status.evicted,
    lastingFaults: status.lastingFaults,
    onDeletedNode: keepForReturn(placement, retiredAt, facts),
    health: 'Unknown',
    remedy: holds.length > 0 ? 'Replace' : 'None',
    reason: 'Retired',
    holds,
    devices: [],
    findings: [],
    deferred: [],
    pods: [],
  };
}

function keepForReturn(
  placement: Placement,
  retiredAt: string,
  facts: NodeFacts,
): GpuStatus['onDeletedNode'] {
  const { uuid, gpu, lastStatus, resource } = placement;
  // A fabric takes its GPUs back from a deleted Node, though only after a grace time.
  if (STEPS_TOO_LATE_TO_RETURN.includes(resource?.status?.operation?.step ?? '')) return undefined;
  const last = lastStatus && !facts.node ? lastStatus : gpu?.status?.onDeletedNode;
  if (!last || (lastStatus && facts.node)) return undefined;

  const { pciAddress, isolation, deferred, repair, rebootRequest, outage, checks } = last;
  const { kernelLog, unacted, acceptance, afterCheck, heldInBoot } = last;
  const isReleased = isAcknowledged(retiredAt, placement, facts.now);
  const nodeDrain =
    last.nodeDrain && !hasExpired(last.nodeDrain.until, facts.now) && !isReleased
      ? last.nodeDrain
      : undefined;
  const drain = gpu?.spec?.maintenance;
  const isDrained = nodeDrain !== undefined || (drain && !hasExpired(drain.until, facts.now));
  const stillApplies = (hold: Hold) =>
    isAutomatic(hold) || !isUnderstood(hold)
      ? !isReleasedOrExpired(hold, placement, facts)
      : hold.reason === 'Maintenance' && isDrained;
  const holds = last.holds
    .filter(stillApplies)
    .map((hold) => ({ ...hold, evictingSince: undefined }));
  const devices =
    msSince(retiredAt, facts.now) < RULES_WITHOUT_NODE_MS
      ? lastNames(uuid, last.devices, facts)
      : [];
  return {
    ...{ pciAddress, isolation, deferred, repair, rebootRequest, outage, checks },
    ...{ kernelLog, unacted, nodeDrain, holds, devices },
    ...{ acceptance, afterCheck, heldInBoot },
  };
}

/** The slices that follow a reboot can reach the cache after the Node's deletion has. */
function lastNames(uuid: string, known: Device[], { published }: NodeFacts): Device[] {
  const kept = known.filter((device) => !published.namesAnother(device, uuid));
  return kept.length > 0 ? kept : published.of(uuid);
}
