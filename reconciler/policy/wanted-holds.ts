import { healthOf, type Finding } from '../../model/finding.ts';
import { ACTIONS, evicts, isBroken, type Action, type Remedy } from '../../model/health.ts';
import { actionFor, isHeldByProfile, isOverridden } from '../../model/policy.ts';
import { isLoss, POLICY_TABLE } from '../../model/reasons.ts';
import type { ReportedGpu } from '../../model/resources/gpu-node.ts';
import type { Hold } from '../../model/resources/hold.ts';
import { MINUTE, msSince } from '../../model/time.ts';
import type { VendorProfile } from '../../vendors/vendor-profile.ts';
import { isAcknowledged } from './acknowledgement.ts';
import { maintenanceHolds } from './maintenance.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { profileHold, withoutSymptoms } from './profile-holds.ts';
import { findRebootToDrainFor } from './reboot-request.ts';

/** A harmless Xid stays on record, but an override must not act on one from long ago. */
const HARMLESS_XID_LIFE_MS = 10 * MINUTE;

/** A hold as the policy would have it, before switches and brakes. */
export interface WantedHold extends Omit<Hold, 'since' | 'evictingSince'> {
  /** It rests only on log lines from before gpuwarden first saw the node, or before a pod came. */
  isHistory?: boolean;
  /** Set if it evicts for a line of the kernel log. */
  loggedAt?: string;
  /** A live reading confirms that line. */
  isConfirmed?: boolean;
  /** It only taints for now, but queues for the budget by its full action. */
  isProvisional?: boolean;
}

export function wantedHolds(
  placement: Placement,
  findings: Finding[],
  nodeFindings: Finding[],
  facts: NodeFacts,
): WantedHold[] {
  const ofNode = withoutRebootForLoss(nodeFindings, facts);
  const own = findings.filter((finding) => !isLeftToNode(finding, ofNode, facts));
  const fromChecks = [
    ...own.map((finding) => holdFor(finding, ownerOf(finding), findings, facts)),
    ...ofNode.map((finding) => holdForNode(finding, facts)),
  ].filter(
    ({ hold, finding }) => hold.action !== 'Observe' && isActionable(finding, placement, facts),
  );
  const distinct = withoutSymptoms(
    fromChecks.map(({ hold }) => hold),
    placement,
    facts,
  );
  return [
    ...strongestPerReason(distinct),
    ...rebootHold(facts),
    ...fabricHold(placement),
    ...maintenanceHolds(placement, facts),
  ];
}

function ownerOf({ reason }: Finding): Hold['owner'] {
  return reason === 'NodeTestFailed' ? 'NodeCheck' : 'Check';
}

/** The driver asks for a reboot after each loss, though the other GPUs go on working. */
function withoutRebootForLoss(findings: Finding[], { gpuNode, vendor }: NodeFacts): Finding[] {
  const isOnlyForLoss = (gpuNode?.status?.gpus ?? [])
    .filter(asksForReboot)
    .every((gpu) => gpu.findings.some(({ reason }) => isLoss(reason)));
  return findings.filter(
    (finding) =>
      finding.reason !== 'NodeRebootRequired' ||
      vendor.loggedFaults.isOfWholeHost(finding) ||
      !isOnlyForLoss,
  );
}

function asksForReboot({ findings }: ReportedGpu): boolean {
  return findings.some(({ reason }) => reason === 'RebootRequired');
}

/**
 * The driver has one flag for the whole host, and shows it on every GPU. New work fails then, but
 * what runs may well survive, so the node's finding drains where each GPU's would evict by force.
 */
function isLeftToNode(
  finding: Finding,
  ofNode: Finding[],
  { gpuNode, settings, vendor }: NodeFacts,
): boolean {
  const request = ofNode.find(({ reason }) => reason === 'NodeRebootRequired');
  if (finding.reason !== 'RebootRequired' || !request) return false;
  const gpus = gpuNode?.status?.gpus.filter(({ presence }) => presence !== 'Removed') ?? [];
  const isHostWide =
    gpus.length === 1 ||
    gpus.filter(asksForReboot).length > 1 ||
    ofNode.some(vendor.loggedFaults.isOfWholeHost);
  return (
    (isHostWide || finding.provisional === true) &&
    actionFor(request, settings.policy) !== 'Observe'
  );
}

/** A person who releases any of the node's GPUs has cancelled the reboot. */
function rebootHold(facts: NodeFacts): WantedHold[] {
  const request = findRebootToDrainFor(facts);
  if (!request || !facts.settings.evicting(facts.node?.metadata.labels)) return [];
  const isCancelled = facts.storedUuids.some((uuid) =>
    isAcknowledged(request.since, { gpu: facts.gpu(uuid) }, facts.now),
  );
  if (isCancelled) return [];
  return [
    {
      owner: 'NodeCheck',
      reason: 'NodeReboot',
      action: 'Drain',
      remedy: 'None',
      budget: 'Hardware',
      message: `${facts.name} is drained for a reboot, which ${request.uuid} needs for ${request.reason}`,
    },
  ];
}

function holdFor(finding: Finding, owner: Hold['owner'], others: Finding[], facts: NodeFacts) {
  const { check, reason, message, xid, historic, since, lastSeen } = finding;
  if (isHeldByProfile(finding, facts.settings))
    return { hold: profileHold(finding, owner), finding };
  const { remedy, faultClass } = POLICY_TABLE[reason];
  const action = actionGiven(others, finding, facts);
  const isLogged = check === 'kernel-log' || check === 'server-log';
  const isConfirmed = others.some((other) => confirms(other, finding, facts.vendor));
  const hold: WantedHold = {
    owner,
    reason,
    action,
    // An Xid that an override turned into a hold needs a reset to end, like other Xids.
    remedy: remedy === 'None' && xid !== undefined ? 'Reset' : remedy,
    budget: faultClass,
    message,
    isHistory: historic && !isConfirmed && evicts(action),
    isProvisional: finding.provisional,
    loggedAt: isLogged && evicts(action) ? (lastSeen ?? since) : undefined,
    isConfirmed,
    needsNvLinks: facts.vendor.loggedFaults.isOfLinks(finding) || undefined,
  };
  return { hold, finding };
}

/** The part to reset or replace is the server's. Of all remedies, only a reboot involves the GPU. */
function holdForNode(finding: Finding, facts: NodeFacts) {
  const { hold } = holdFor(finding, 'NodeCheck', [], facts);
  const remedy: Remedy = hold.remedy === 'Reboot' ? 'Reboot' : 'None';
  return { hold: { ...hold, remedy }, finding };
}

/** The policy's action, or a taint where the GPU's other findings let work finish. */
function actionGiven(
  others: Finding[],
  finding: Finding,
  { settings: { policy }, vendor }: NodeFacts,
): Action {
  const action = actionFor(finding, policy);
  const followsDoubleBit =
    finding.reason === 'RemapFailure' &&
    others.some(
      (other) => other.reason === 'DrainAndReset' && vendor.loggedFaults.isDoubleBitError(other),
    );
  const mayFinish = followsDoubleBit && !isOverridden(finding, policy);
  return evicts(action) && mayFinish ? 'Taint' : action;
}

/** A memory reading confirms a memory Xid. Any other Xid needs a reading that the GPU is unusable. */
function confirms(reading: Finding, logged: Finding, vendor: VendorProfile): boolean {
  if (reading.check === 'memory' && isBroken(healthOf([reading])))
    return vendor.loggedFaults.isOfMemory(logged);
  return reading.check !== 'kernel-log' && POLICY_TABLE[reading.reason].action === 'ForceEvict';
}

function isActionable(
  finding: Finding,
  placement: Placement,
  { now, settings }: NodeFacts,
): boolean {
  const { reason, since, lastSeen = since } = finding;
  if (isAcknowledged(lastSeen, placement, now)) return false;
  const { holds = [], deferred = [] } = placement.lastStatus ?? {};
  if ([...holds, ...deferred].some((known) => known.reason === reason)) return true;
  if (reason === 'LeftoverProcess') return msSince(since, now) >= settings.leftoverGrace;
  const isHarmlessXid = finding.xid !== undefined && POLICY_TABLE[reason].action === 'Observe';
  return !isHarmlessXid || msSince(lastSeen, now) < HARMLESS_XID_LIFE_MS;
}

export function actionForNow({ action, isHistory, isProvisional }: WantedHold): Action {
  return isHistory || isProvisional ? 'Taint' : action;
}

function strongestPerReason(holds: WantedHold[]): WantedHold[] {
  const strength = (hold: WantedHold) => ACTIONS.indexOf(actionForNow(hold));
  const strongestFirst = holds.toSorted((a, b) => strength(b) - strength(a));
  return strongestFirst.flatMap((hold) => {
    const alike = strongestFirst.filter(({ reason }) => reason === hold.reason);
    if (alike[0] !== hold) return [];
    const asStrong = alike.filter((other) => strength(other) === strength(hold));
    const times = asStrong.map(({ loggedAt }) => loggedAt);
    return {
      ...hold,
      loggedAt: times.includes(undefined) ? undefined : times.sort().at(-1),
      isConfirmed: asStrong.some(({ isConfirmed }) => isConfirmed),
      needsNvLinks: alike.some(({ needsNvLinks }) => needsNvLinks) || undefined,
    };
  });
}

function fabricHold({ resource }: Placement): WantedHold[] {
  if (!resource?.status) return [];
  const { state, operation, fault } = resource.status;
  const name = `ComposableResource ${resource.metadata.name}`;
  if (state === 'Attaching') {
    return [
      {
        remedy: 'None',
        owner: 'Attach',
        reason: 'Attaching',
        action: 'Taint',
        message: `${name} is attaching it`,
      },
    ];
  }
  // Nothing is drained for a detach that the fabric could not finish.
  if (state !== 'Detaching' || !operation || (operation.step === 'WaitForFabric' && !fault))
    return [];
  // No person asked for a swap, so its evictions are left to the fault's own hold, and to the brakes.
  const action = resource.spec.force_detach && !fault ? 'Drain' : 'Taint';
  return [
    {
      remedy: 'None',
      owner: 'Detach',
      reason: 'Detaching',
      action,
      message: fault
        ? `${name} is swapping it because of ${fault.reason}`
        : `${name} is detaching it`,
    },
  ];
}
