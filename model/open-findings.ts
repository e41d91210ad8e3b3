// Which of a node's findings a person has to hear of. The alerts are built on this.
import { healthOf, worstFirst, type Finding } from './finding.ts';
import { isBroken, type Health } from './health.ts';
import { isLoss, POLICY_TABLE, type Reason } from './reasons.ts';
import type { ReportedGpu } from './resources/gpu-node.ts';
import type { GpuStatus } from './resources/gpu.ts';
import { findDeferral, isForProfile } from './resources/hold.ts';
import { isSymptom } from './symptoms.ts';

export interface OpenFinding {
  node: string;
  scope: 'node' | 'gpu';
  reason: Reason;
  health: Health;
  /** It holds the whole node, or waits for a budget to do so. */
  isHeld: boolean;
  since: string;
}

export interface Replacement {
  node: string;
  uuid: string;
  reason: Reason;
  since: string;
}

/** A GPU that the driver has never named has only findings. */
export type GpuFindings = Pick<GpuStatus, 'findings'> &
  Partial<Pick<GpuStatus, 'uuid' | 'holds' | 'deferred' | 'rebootRequest'>>;

/** What people have said. */
export interface Decisions {
  isSilenced(subject: { node: string; uuid?: string; reason: Reason }): boolean;
  isAcknowledged(time: string, uuid: string | undefined): boolean;
}

const HAVE_OWN_ALERT: Reason[] = [
  'GpuCountLow',
  'ActiveCheckFailed',
  'NodeTestFailed',
  'PrepareFailed',
];

export function needsAttention({ reason }: { reason: Reason }): boolean {
  const { health } = POLICY_TABLE[reason];
  return health === 'Degraded' || isBroken(health);
}

/** The worst finding of a Faulty or Lost GPU, unless a person has acknowledged it. */
export function faultOf(
  { uuid, node, findings }: Pick<GpuStatus, 'uuid' | 'node' | 'findings'>,
  decisions: Decisions,
) {
  const health = healthOf(findings);
  const [worst] = worstFirst(
    findings.filter(({ since, lastSeen = since }) => !decisions.isAcknowledged(lastSeen, uuid)),
  );
  if (!worst || !isBroken(health) || POLICY_TABLE[worst.reason].health !== health) return undefined;
  return { uuid, node, health, reason: worst.reason, since: worst.since };
}

/** A stored Gpu already has the findings of the one at its address. */
export function unnamedGpus(reported: ReportedGpu[], known: { pciAddress?: string }[]) {
  return reported.filter(
    ({ uuid, presence, pciAddress }) =>
      !uuid && presence !== 'Removed' && known.every((gpu) => gpu.pciAddress !== pciAddress),
  );
}

export function openFindingsOn(
  node: string,
  ofNode: Finding[],
  gpus: GpuFindings[],
  decisions: Decisions,
): { openFindings: OpenFinding[]; replacements: Replacement[] } {
  const replacements = gpus.flatMap((gpu) => replacementOf(node, gpu, decisions) ?? []);
  const awaitsReboot = gpus.some(
    ({ uuid, findings, rebootRequest }) =>
      rebootRequest?.state === 'Open' ||
      (uuid && findings.some((f) => isLoss(f.reason) && !isAcknowledged(f, uuid, decisions))),
  );
  const onNode = ofNode
    .filter((finding) => isOpenOnNode(finding, gpus, decisions))
    .filter(({ reason }) => !isSymptom(reason, ofNode) && !decisions.isSilenced({ node, reason }))
    .filter(({ reason }) => !(awaitsReboot && goesWithReboot(reason)))
    .map((finding) => {
      const isHeld = gpus.some((gpu) => isActedOn(gpu, finding.reason));
      return openFinding(node, 'node', finding, isHeld);
    });
  // The loss of one GPU shows on its neighbours too, and has an alert of its own.
  const onGpus = (awaitsReboot ? [] : gpus)
    .filter(({ uuid }) => replacements.every((replacement) => replacement.uuid !== uuid))
    .flatMap((gpu) =>
      openOnGpu(node, gpu, ofNode, decisions).map((finding) =>
        openFinding(node, 'gpu', finding, isActedOn(gpu, finding.reason)),
      ),
    );
  const open = [...onNode, ...onGpus].filter(({ reason }) => !HAVE_OWN_ALERT.includes(reason));
  return { openFindings: oldestOfEach(open), replacements };
}

/** The hold lasts even where the finding went with the boot's log. */
function replacementOf(
  node: string,
  { uuid, findings, holds = [] }: GpuFindings,
  decisions: Decisions,
): Replacement | undefined {
  if (!uuid) return undefined;
  const cause = [
    ...holds.filter(({ owner, reason }) => owner === 'Check' && reason in POLICY_TABLE),
    ...findings.filter((finding) => !isAcknowledged(finding, uuid, decisions)),
  ]
    .map(({ reason, since }) => ({ node, uuid, reason: reason as Reason, since }))
    .find(({ reason }) => POLICY_TABLE[reason].remedy === 'Replace');
  return cause && !decisions.isSilenced(cause) ? cause : undefined;
}

/** `undrain` is also run after other work, so it says nothing of a finding that holds nothing. */
export function isOpenOnNode(finding: Finding, gpus: GpuFindings[], decisions: Decisions): boolean {
  const isReleased =
    POLICY_TABLE[finding.reason].action !== 'Observe' &&
    gpus.length > 0 &&
    gpus.every(({ uuid }) => isAcknowledged(finding, uuid, decisions));
  return needsAttention(finding) && !isReleased;
}

function openOnGpu(
  node: string,
  gpu: GpuFindings,
  ofNode: Finding[],
  decisions: Decisions,
): Finding[] {
  const { uuid, findings } = gpu;
  const bad = findings.filter(needsAttention);
  // gpuwarden repairs nothing that only the profile holds, so a person has to hear of that.
  if (bad.some(({ reason }) => isActedOn(withoutProfile(gpu), reason))) return [];
  const causes = [...ofNode, ...findings];
  const [fault] = worstFirst(bad).filter(
    (finding) => isBroken(healthOf([finding])) && !isAcknowledged(finding, uuid, decisions),
  );
  // A fault speaks for all else on its GPU.
  return (fault ? [fault] : bad.filter((finding) => !isBroken(healthOf([finding])))).filter(
    ({ reason }) => !isSymptom(reason, causes) && !decisions.isSilenced({ node, uuid, reason }),
  );
}

function isAcknowledged(finding: Finding, uuid: string | undefined, decisions: Decisions): boolean {
  return decisions.isAcknowledged(finding.lastSeen ?? finding.since, uuid);
}

function isActedOn({ holds = [], deferred = [] }: GpuFindings, reason: Reason): boolean {
  return (
    holds.some((hold) => hold.reason === reason) ||
    (['Budget', 'NodeBudget'] as const).some((cause) => findDeferral(deferred, reason, cause))
  );
}

function withoutProfile({ findings, holds, deferred }: GpuFindings): GpuFindings {
  return {
    findings,
    holds: holds?.filter((hold) => !isForProfile(hold)),
    deferred: deferred?.filter((deferral) => !isForProfile(deferral)),
  };
}

/** The alert about the loss or the reboot speaks for these. */
function goesWithReboot(reason: Reason): boolean {
  const isOfGpus = reason === 'UnnamedGpuFault' || reason === 'NvSwitchManagerFailed';
  return isOfGpus || POLICY_TABLE[reason].remedy === 'Reboot';
}

function openFinding(
  node: string,
  scope: OpenFinding['scope'],
  { reason, since }: Finding,
  isHeld: boolean,
): OpenFinding {
  return { node, scope, reason, health: POLICY_TABLE[reason].health, isHeld, since };
}

function oldestOfEach(findings: OpenFinding[]): OpenFinding[] {
  const newestFirst = findings.toSorted((a, b) => b.since.localeCompare(a.since));
  return [...new Map(newestFirst.map((open) => [`${open.scope} ${open.reason}`, open])).values()];
}
