import { healthOf, remedyOf, type Finding } from '../../model/finding.ts';
import { ACTIONS, REMEDIES, worstOf } from '../../model/health.ts';
import { isLoss } from '../../model/reasons.ts';
import { podsOfClaim } from '../../model/resources/dra.ts';
import { hasWorkloadIn, outstandingOrder } from '../../model/resources/gpu-node.ts';
import {
  isInService,
  type Device,
  type Gpu,
  type GpuStatus,
  type Unacted,
} from '../../model/resources/gpu.ts';
import { isForProfile, isUnderstood, type Hold } from '../../model/resources/hold.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import { holdForAcceptance, isForAcceptance } from './acceptance.ts';
import { admitEvictions, admitHolds, deferIfCannotTaint, type HoldDraft } from './admission.ts';
import { withoutBlindAgent } from './blind-agent.ts';
import { Brakes, type LoadElsewhere } from './brakes.ts';
import { deviceNames } from './device-names.ts';
import { findingsOn } from './gpu-findings.ts';
import { keepEvidence } from './keep-evidence.ts';
import { mergeLoggedFaults } from './logged-faults.ts';
import { datePermanentFaults } from './permanent-faults.ts';
import { nodeDrainOf } from './maintenance.ts';
import { namesAhead } from './names-ahead.ts';
import type { NodeFacts } from './node-facts.ts';
import { placeGpus, vendorOf, type Placement } from './placement.ts';
import { pluginRestartFor } from './plugin-restart.ts';
import { rebootRequestFor } from './reboot-request.ts';
import { afterRecoveryTime, recoveryTimesOf } from './recovery.ts';
import { waitsForPerson } from './release.ts';
import { recordFaults } from './repeat-offenders.ts';
import { currentResults, withRetestHold } from './retest.ts';
import { retire } from './retirement.ts';
import { recoverHolds } from './rule-without-hold.ts';
import { evictedFrom, outageOf } from './outage.ts';
import {
  sparingLaterPods,
  stillUnacted,
  trackUnacted,
  withoutLaterPods,
} from './unacted-evidence.ts';
import { wantedHolds } from './wanted-holds.ts';
import { holdWholeNode } from './whole-node.ts';

export interface GpuPlan {
  gpu: Gpu | undefined;
  status: GpuStatus;
}

interface Assessment {
  placement: Placement;
  devices: Device[];
  pods: string[];
  findings: Finding[];
  draft: HoldDraft;
  ended: Hold[];
  unacted: Unacted[];
  kernelLog: GpuStatus['kernelLog'];
  lastingFaults: GpuStatus['lastingFaults'];
}

/** The next status of each of a node's GPUs: a pure function of the facts and the fleet's load. */
export function planNode(given: NodeFacts, load: LoadElsewhere): GpuPlan[] {
  const facts = withoutBlindAgent(given);
  const placements = placeGpus(facts);
  const assessments = placements
    .filter(({ isRetired }) => !isRetired)
    .map((placement) => assessGpu(placement, facts));
  const lastStatuses = placements.flatMap(({ lastStatus }) => lastStatus ?? []);
  const brakes = new Brakes(
    load,
    lastStatuses,
    facts.isolation.mode === 'Cordon' ? assessments.map(({ draft }) => draft.uuid) : [],
  );
  for (const { uuid } of lastStatuses.filter(isInService))
    for (const { reason } of facts.rulesOf(uuid)) brakes.countRuleWithoutHold(uuid, reason);
  const drafts = assessments.map(({ draft }) => draft);
  admitHolds(drafts, brakes, facts);
  const faultTimes = assessments.map(({ draft, placement }) =>
    recordFaults(draft, placement, facts),
  );
  const gone = placements.filter(({ isRetired }) => isRetired);
  const gates = holdForAcceptance(assessments, gone, facts);
  holdWholeNode(drafts, lastStatuses, load, facts);

  const active = assessments.map((assessment, index) => {
    admitEvictions(assessment.draft, brakes, facts);
    deferIfCannotTaint(assessment.draft, facts);
    const status = summarise(assessment, faultTimes[index] ?? [], facts);
    return { gpu: assessment.placement.gpu, status: Object.assign(status, gates[index]?.status) };
  });
  const retired = gone.flatMap((placement) => {
    const { gpu } = placement;
    if (!gpu?.status) return [];
    return [{ gpu, status: retire(placement, gpu.status, facts) }];
  });
  // Plans are stored in this order, so a pass that is cut short finds its cause again.
  const first = active.filter((_, index) => !gates[index]?.bringsOthers);
  const last = active.filter((_, index) => gates[index]?.bringsOthers);
  return [...first, ...last, ...retired];
}

function assessGpu(placement: Placement, facts: NodeFacts): Assessment {
  const { uuid, gpu, lastStatus, reported } = placement;
  const devices = deviceNames(placement, facts);
  const claims = facts.claimsOn(devices);
  const pluginPods = facts.pluginPodsOn(uuid);
  const pods = [...new Set([...claims.flatMap(podsOfClaim), ...pluginPods].map(objectKey))].sort();
  const logged = mergeLoggedFaults(placement, facts);
  const recovered = recoverHolds(placement, facts);
  const { kernelLog } = recovered ?? logged;
  const { findings, lastingFaults } = datePermanentFaults(
    placement,
    findingsOn(placement, logged.ofGpu, devices, facts),
  );
  const workloads = [
    ...claims
      .filter((claim) => !facts.isCheckClaim(claim))
      .flatMap(podsOfClaim)
      .map(({ uid }) => uid),
    ...pluginPods.map(objectKey),
  ];
  const asked = [
    ...wantedHolds(placement, findings, logged.ofNode, facts),
    ...(recovered?.holds ?? []),
  ];
  const unacted = trackUnacted(asked, lastStatus, workloads, facts.isAgentAlive);

  const previous = lastStatus?.holds ?? gpu?.status?.holds.filter(waitsForPerson) ?? [];
  // Another release's hold stays as it is, even where this one has a hold for the same reason.
  const wanted = sparingLaterPods(asked, unacted, workloads).filter(({ reason }) =>
    previous.every((hold) => hold.reason !== reason || isUnderstood(hold)),
  );
  const previouslyDeferred = lastStatus?.deferred ?? [];
  const unwanted = previous.filter(
    (hold) => !isForAcceptance(hold) && !wanted.some(({ reason }) => reason === hold.reason),
  );
  const { ended, standing } = afterRecoveryTime(unwanted, placement, findings, facts);
  const kept = withRetestHold({ kept: standing, ended, findings }, placement, facts);
  // A hold that may not end yet keeps its deferrals.
  const limits = previouslyDeferred.filter(
    ({ reason, cause }) =>
      ['Budget', 'History'].includes(cause) && kept.some((hold) => hold.reason === reason),
  );
  const draft = {
    uuid,
    wanted,
    previous,
    previouslyDeferred,
    hasPods:
      pluginPods.length > 0 ||
      claims.some((claim) => claim.status?.reservedFor?.length && !facts.isCheckClaim(claim)) ||
      facts.adminPodsOn(devices).some((pod) => hasWorkloadIn(reported?.holders ?? [], pod)),
    canTaint: facts.isolation.mode === 'Cordon' || devices.length > 0,
    holds: kept,
    deferred: limits,
    lastEvictionAt: lastStatus?.lastEvictionAt,
  };
  const newPluginPods = pluginPods
    .map(objectKey)
    .filter((pod) => lastStatus && !lastStatus.pods.includes(pod));
  return {
    placement,
    devices,
    pods,
    findings,
    draft,
    ended,
    kernelLog,
    lastingFaults,
    // Only for later passes. A fault that is held at once evicts whichever pod is there.
    unacted: withoutLaterPods(unacted, claims, newPluginPods),
  };
}

function summarise(
  { placement, devices, pods, findings, draft, unacted, kernelLog, lastingFaults }: Assessment,
  faultTimes: string[],
  facts: NodeFacts,
): GpuStatus {
  const { uuid, gpu, lastStatus, reported, resource, replaces } = placement;
  const driverTaints = facts.published.taintsOf(uuid);
  const holds = draft.holds.toSorted(byStrength);
  const deferred = draft.deferred.toSorted(
    (a, b) => a.reason.localeCompare(b.reason) || a.cause.localeCompare(b.cause),
  );
  const health = healthOf(findings);
  const worstFinding = findings.find(
    (finding) => health !== 'Healthy' && healthOf([finding]) === health,
  );
  const repair = continuingRepair(placement, holds, facts);
  const remedies = [remedyOf(findings), ...holds.map(({ remedy }) => remedy)];
  if (repair?.step === 'Failed') remedies.push('Reboot');
  if (repair?.step === 'RetestFailed') remedies.push('Replace');

  return {
    uuid,
    node: facts.name,
    pciAddress: reported?.pciAddress ?? lastStatus?.pciAddress,
    minor: reported?.minor,
    vendor: vendorOf(placement, facts),
    model: reported?.model ?? gpu?.status?.model,
    serial: reported?.serial ?? gpu?.status?.serial,
    fabricDevice: resource?.status?.cdi_device_id ?? gpu?.status?.fabricDevice,
    devices,
    isPartitioned: (facts.published.isPartitioned(uuid) ?? lastStatus?.isPartitioned) || undefined,
    namesAhead: holds.length > 0 ? namesAhead(placement, devices, facts) : undefined,
    isolation: facts.isolation,
    profile: facts.settings.profile === 'training' ? 'training' : undefined,
    driverTaints: driverTaints.length > 0 ? driverTaints : undefined,
    replaces,
    health,
    remedy: worstOf(REMEDIES, remedies),
    action: holds[0]?.action ?? (deferred.length > 0 ? 'Observe' : undefined),
    reason: holds[0]?.reason ?? deferred[0]?.reason ?? worstFinding?.reason,
    findings,
    holds,
    deferred,
    pods,
    evicted: evictedFrom(placement, pods, facts.now),
    outage: outageOf(placement, holds, devices, facts.now),
    repair,
    pluginRestart: pluginRestartFor(placement, holds, facts),
    rebootRequest: rebootRequestFor(placement, { holds, deferred, repair }, facts),
    checks: currentResults(lastStatus ?? gpu?.status, facts),
    evidence: keepEvidence(placement, draft, facts.name),
    evictionBlocker: holds.some(({ evictingSince }) => evictingSince)
      ? lastStatus?.evictionBlocker
      : undefined,
    lastEvictionAt: draft.lastEvictionAt,
    kernelLog,
    unacted: stillUnacted(unacted, lastStatus, holds),
    lastingFaults,
    nodeDrain: nodeDrainOf(placement, facts),
    faultTimes,
    recoveredAt: recoveryTimesOf(lastStatus, holds, facts.now),
    history: gpu?.status?.history ?? [],
  };
}

export function callsForReset(holds: Hold[]): boolean {
  const cannotHelp = holds.some(
    ({ owner, remedy }) => owner === 'Detach' || remedy === 'Reboot' || remedy === 'Replace',
  );
  return !cannotHelp && holds.some((hold) => hold.remedy === 'Reset' && isUnderstood(hold));
}

function continuingRepair(
  { uuid, lastStatus }: Placement,
  holds: Hold[],
  { gpuNode }: NodeFacts,
): GpuStatus['repair'] {
  const hasRebooted = gpuNode?.status && gpuNode.status.bootId !== lastStatus?.repair?.bootId;
  const isUnderWay = callsForReset(holds) || outstandingOrder(gpuNode)?.uuid === uuid;
  return isUnderWay && !hasRebooted ? lastStatus?.repair : undefined;
}

/** The strongest action first, and among equals a loss, then any but the gate's and the profile's, then the oldest. */
function byStrength(a: Hold, b: Hold): number {
  return (
    ACTIONS.indexOf(b.action) - ACTIONS.indexOf(a.action) ||
    Number(isLoss(b.reason)) - Number(isLoss(a.reason)) ||
    Number(isForAcceptance(a)) - Number(isForAcceptance(b)) ||
    Number(isForProfile(a)) - Number(isForProfile(b)) ||
    a.since.localeCompare(b.since) ||
    a.reason.localeCompare(b.reason)
  );
}
