// How the results of active checks start holds, and keep a repaired GPU out until it has passed.
import { observe, type Finding } from '../../model/finding.ts';
import type { HoldReason } from '../../model/reasons.ts';
import { covers, resultOf, scopeOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import type { CheckResult, GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic, type Hold } from '../../model/resources/hold.ts';
import { hasBeenReset } from '../../model/resources/repair.ts';
import { listSome } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import type { VendorProfile } from '../../vendors/vendor-profile.ts';
import { isAcknowledged } from './acknowledgement.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

const TEST_HOLDS: HoldReason[] = ['ActiveCheckFailed', 'NodeTestFailed', 'Retesting', 'Acceptance'];

/** A pass of an active check ends it. */
export function isForTest({ reason }: Hold): boolean {
  return TEST_HOLDS.includes(reason);
}

/** Whether it has failed in a run that began after this time, and not passed since. */
export function failureSince({ failure, startedAt }: CheckResult, since: string): boolean {
  return failure !== undefined && startedAt >= since && failure.lastSeen >= since;
}

/** Without those of checks that have been deleted. */
export function currentResults(
  status: GpuStatus | undefined,
  { activeChecks, areChecksStale, unreadableChecks }: NodeFacts,
): CheckResult[] | undefined {
  if (areChecksStale) return status?.checks;
  const results = status?.checks?.filter(
    ({ checkUid }) =>
      unreadableChecks.includes(checkUid) ||
      activeChecks.some(({ metadata }) => metadata.uid === checkUid),
  );
  return results?.length ? results : undefined;
}

/** A check that cannot be seen is not deleted: it may have failed, or be required after a repair. */
export function awaitsUnreadCheck(
  { reason, remedy }: Hold,
  { lastStatus }: Placement,
  { areChecksStale, unreadableChecks }: NodeFacts,
): boolean {
  if (reason === 'Retesting') return areChecksStale || unreadableChecks.length > 0;
  if (reason !== 'ActiveCheckFailed' && reason !== 'NodeTestFailed')
    return areChecksStale && ['Reset', 'Reboot'].includes(remedy);
  const failed = lastStatus?.checks?.filter(({ failure }) => failure) ?? [];
  return areChecksStale || failed.some(({ checkUid }) => unreadableChecks.includes(checkUid));
}

export function activeFindings(placement: Placement, facts: NodeFacts): Finding[] {
  return facts.activeChecks.flatMap((check) => {
    const { name } = check.metadata;
    const failure = placement.lastStatus && resultOf(check, placement.lastStatus)?.failure;
    if (!failure || check.spec.reaction !== 'Hold') return [];
    const { since, lastSeen, message } = failure;
    if (isAcknowledged(lastSeen, placement, facts.now)) return [];
    const reason = scopeOf(check.spec) === 'Node' ? 'NodeTestFailed' : 'ActiveCheckFailed';
    const observation = observe('active', reason, `ActiveCheck ${name} failed: ${message}`);
    return [{ ...observation, activeCheck: name, since, lastSeen }];
  });
}

/** Whether DRA offers the whole GPU, so that a claim can select it by its UUID. */
export function isClaimable({ devices, isolation }: GpuStatus, vendor: VendorProfile): boolean {
  const isWhole = devices.some(({ device }) => !vendor.devices.isPartition(device));
  return isWhole && isolation?.cause !== 'DevicePlugin';
}

/** The checks that follow a repair, and have given no verdict on the GPU since this one. */
export function requiredRetests(
  status: GpuStatus | undefined,
  since: string,
  { activeChecks, node, vendor }: Pick<NodeFacts, 'activeChecks' | 'node' | 'vendor'>,
): ActiveCheck[] {
  if (!status || !isClaimable(status, vendor)) return [];
  return activeChecks.filter((check) => {
    const { runAfterRepair, suspend } = check.spec;
    return (
      runAfterRepair &&
      !suspend &&
      covers(check, status, node) &&
      !hasVerdictSince(check, status, since)
    );
  });
}

export function hasVerdictSince(check: ActiveCheck, status: GpuStatus, since: string): boolean {
  const last = resultOf(check, status);
  return last !== undefined && ['pass', 'fail'].includes(last.result) && last.startedAt >= since;
}

/**
 * The driver has dropped its Drain P2P, or a remap has followed a double-bit error that looked
 * fatal.
 */
function hasEndedUnrepaired(
  { reason }: Hold,
  findings: Finding[],
  lastStatus: GpuStatus | undefined,
): boolean {
  if (reason === 'DrainP2P') return !hasBeenReset(lastStatus?.repair);
  return reason === 'FatalXid' && findings.some((finding) => finding.reason === 'DrainAndReset');
}

/** A hold that a reset or a reboot has ended is followed by one for the re-test, with no gap. */
export function withRetestHold(
  { kept, ended, findings }: { kept: Hold[]; ended: Hold[]; findings: Finding[] },
  placement: Placement,
  facts: NodeFacts,
): Hold[] {
  const { lastStatus, resource } = placement;
  const repaired = ended.find(
    (hold) =>
      isAutomatic(hold) &&
      ['Reset', 'Reboot'].includes(hold.remedy) &&
      !isAcknowledged(hold.since, placement, facts.now) &&
      !findings.some(({ reason }) => reason === hold.reason) &&
      !hasEndedUnrepaired(hold, findings, lastStatus),
  );
  const isInService = (resource?.status?.state ?? 'Online') === 'Online';
  if (!repaired || !isInService || facts.settings.mode === 'observe') return kept;
  const since =
    lastStatus?.repair?.step === 'Retest' ? lastStatus.repair.stepStartedAt : isoTime(facts.now);
  const required = requiredRetests(lastStatus, since, facts).map(({ metadata }) => metadata.name);
  if (required.length === 0) return kept;
  const hold: Hold = {
    owner: 'Check',
    reason: 'Retesting',
    action: 'Taint',
    remedy: 'None',
    budget: repaired.budget,
    message: `After its repair for ${repaired.reason}, it has to pass ${listSome(required.sort())}`,
    since,
  };
  return [...kept.filter(({ reason }) => reason !== hold.reason), hold];
}
