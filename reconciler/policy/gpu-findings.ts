import { dated, observe, type Finding, type Observation } from '../../model/finding.ts';
import { FABRIC_HEALTHY } from '../../model/resources/composability.ts';
import { findNodeCondition } from '../../model/resources/core.ts';
import type { Holder } from '../../model/resources/gpu-node.ts';
import type { Device } from '../../model/resources/gpu.ts';
import { isForHardware } from '../../model/resources/hold.ts';
import { findCondition } from '../../model/resources/metadata.ts';
import { msSince } from '../../model/time.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { prepareFindings } from './prepare-findings.ts';
import { activeFindings } from './retest.ts';
import { staleEvictionFindings } from './stale-eviction-findings.ts';

const STEPS_OFF_THE_HOST = ['RemoveFromHost', 'DetachFromFabric', 'Unpublish'];

/** The agent's findings on a GPU, and those that need data from the cluster. */
export function findingsOn(
  placement: Placement,
  fromAgent: Finding[],
  devices: Device[],
  facts: NodeFacts,
): Finding[] {
  const known = placement.lastStatus?.findings ?? [];
  const report = facts.gpuNode?.status;
  if (!report || !facts.isAgentAlive) {
    const message = report
      ? `The agent on ${facts.name} has stopped renewing its Lease`
      : `No agent reports from ${facts.name}`;
    return dated([observe('agent', 'AgentSilent', message)], known, facts.now);
  }

  const isLeaving = STEPS_OFF_THE_HOST.includes(placement.resource?.status?.operation?.step ?? '');
  const own = [
    ...missingGpuFindings(placement, facts),
    ...kubeletFindings(facts),
    ...fabricFindings(placement),
    ...leftoverProcess(placement, devices, facts),
    ...prepareFindings(placement, facts),
  ];
  const findings = [
    ...fromAgent,
    ...dated(own, known, facts.now),
    ...activeFindings(placement, facts),
    ...staleEvictionFindings(placement, facts.staleEvictionOn(placement.uuid), facts.now),
  ];
  // A removal that we ordered is no loss.
  const wasMissing = known.some(({ reason }) => reason === 'GpuMissing');
  return findings.filter(({ reason }) => reason !== 'GpuMissing' || wasMissing || !isLeaving);
}

/** An agent knows only the GPUs of this boot, so the controller finds those that never came up. */
function missingGpuFindings(
  { lastStatus, reported, resource }: Placement,
  facts: NodeFacts,
): Observation[] {
  const report = facts.gpuNode?.status;
  const state = resource?.status?.state;
  if (!report || (reported && reported.presence !== 'Removed')) return [];
  if (reported && state === 'Detaching') {
    // Its findings went when it left the bus, and that cured nothing.
    const message = `The GPU cannot be read, since it was removed from ${facts.name} for its detach`;
    const isFaulty = lastStatus?.holds.some(isForHardware);
    return isFaulty ? [observe('visibility', 'RemovedForDetach', message)] : [];
  }

  const isExpected = state === 'Online' || (lastStatus?.pciAddress !== undefined && !reported);
  const isCertain =
    msSince(report.bootSeenAt, facts.now) >= facts.settings.bootGrace &&
    // While the driver has named none, any GPU on the bus could be this one.
    (report.gpus.length === 0 || report.gpus.some(({ uuid }) => uuid !== undefined)) &&
    !report.findings.some(({ reason }) => reason === 'SysfsUnreadable');
  if (!isExpected || !isCertain)
    return [observe('visibility', 'ReadingPending', `${facts.name} does not show the GPU yet`)];
  const message = `The GPU should be on ${facts.name}, but the node does not show it`;
  return [observe('visibility', 'GpuMissing', message)];
}

/** A kubelet that says NotReady still runs, as it does at each start and shutdown. */
function kubeletFindings({ name, node }: NodeFacts): Observation[] {
  return node && findNodeCondition(node, 'Ready')?.status === 'Unknown'
    ? [observe('kubelet', 'KubeletSilent', `The kubelet on ${name} has stopped reporting`)]
    : [];
}

function fabricFindings({ resource }: Placement): Observation[] {
  const condition = findCondition(resource?.status, FABRIC_HEALTHY);
  return condition?.reason === 'Critical'
    ? [observe('fabric', 'FabricCritical', condition.message)]
    : [];
}

function leftoverProcess(placement: Placement, devices: Device[], facts: NodeFacts): Observation[] {
  const { uuid, lastStatus, reported, resource } = placement;
  if (!reported?.holders?.length) return [];
  const hold = lastStatus?.holds.find(({ reason }) => reason === 'LeftoverProcess');
  const isFree =
    facts.areAllocationsKnown &&
    facts.claimsOn(devices).length === 0 &&
    facts.published.of(uuid).length > 0;
  if (!isFree && !hold) return [];
  // A detach reports its own holders, and needs no second hold for them.
  const isDetaching = resource?.status?.state === 'Detaching';
  // The installer and the validator open GPUs without a claim.
  const isUpgrading = facts.vendor.operator.upgradeStep(facts.node?.metadata.labels);
  const mayStart = isFree && !isDetaching && !isUpgrading;
  const admins = facts.adminPodsOn(devices);
  const isLeftover = ({ kind, since, podUid }: Holder) =>
    kind === 'Workload' &&
    !admins.some(({ uid }) => uid === podUid) &&
    (mayStart || (hold !== undefined && since <= hold.since));
  const leftovers = reported.holders.filter(isLeftover);
  if (leftovers.length === 0) return [];
  const message = `No claim has the GPU, yet it is held by ${facts.describeHolders(leftovers)}`;
  return [observe('holders', 'LeftoverProcess', message)];
}
