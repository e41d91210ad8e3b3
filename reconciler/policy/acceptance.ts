// The gate: new and repaired hardware is held until it has passed the checks that are required.
import type { Acceptance } from '../../model/resources/acceptance.ts';
import { covers, resultOf, scopeOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import { usesNodeBudget, type GpuStatus } from '../../model/resources/gpu.ts';
import { isUnderstood, type Deferral, type Hold } from '../../model/resources/hold.ts';
import { listSome, plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import {
  checkRequestsOf,
  findArrival,
  findReturn,
  isCheckRequested,
  isRecent,
  type Candidate,
  type Cause,
} from './acceptance-causes.ts';
import { isAcknowledged } from './acknowledgement.ts';
import { defer } from './admission.ts';
import {
  areDeleted,
  awaitsLabels,
  findFailure,
  hasJoinedSince,
  hasPassedSince,
  isAwaited,
  outOfSight,
  withKnownState,
} from './awaited-checks.ts';
import type { NodeFacts } from './node-facts.ts';
import { vendorOf, type Placement } from './placement.ts';
import { mayEnd } from './release.ts';
import { mayGate, requiredChecks, type Testable, type TestSite } from './required-checks.ts';
import { isForTest } from './retest.ts';

export interface GateOutcome {
  status: Pick<GpuStatus, 'acceptance' | 'afterCheck' | 'heldInBoot'>;
  /** The end of its hold brings the node's other GPUs to the gate. */
  bringsOthers?: boolean;
}

interface Gate {
  acceptance: Acceptance;
  /** False while the checks cannot be seen, and it is not known whether any is required. */
  isHeld: boolean;
}

/** It never evicts, and no budget defers it. */
const HOLD = { owner: 'Check', reason: 'Acceptance', action: 'Taint', remedy: 'None' } as const;

export function isForAcceptance(hold: Hold): boolean {
  return hold.reason === HOLD.reason && isUnderstood(hold);
}

/** Adds the gate's holds to the drafts. `retired` are the GPUs that have left the node. */
export function holdForAcceptance(
  candidates: Candidate[],
  retired: Placement[],
  facts: NodeFacts,
): GateOutcome[] {
  const isNodeAtGate = candidates.some(
    ({ placement, draft }) =>
      placement.lastStatus?.acceptance ?? draft.previous.some(isForAcceptance),
  );
  const mayBeRequired = facts.areChecksStale || facts.activeChecks.some(mayGate);
  const returns = candidates.map((one) =>
    mayBeRequired ? findReturn(one, isNodeAtGate, facts) : undefined,
  );
  const replaced = (mayBeRequired ? retired : []).map((placement) => {
    const ended = placement.lastStatus?.holds ?? [];
    return findReturn({ placement, ended, findings: [] }, isNodeAtGate, facts);
  });
  const ofNode = [...returns, ...replaced].find((one) => one?.isOfNode)?.cause;
  const causes = candidates.map((one, index) => {
    if (isCheckRequested(one.placement, facts)) return 'Requested';
    return (
      returns[index]?.cause ??
      ofNode ??
      (mayBeRequired ? findArrival(one, candidates, facts) : undefined)
    );
  });

  const gates = isNodeAtGate || causes.some(Boolean) ? findGates(candidates, causes, facts) : [];
  return candidates.map((one, index) => ({
    status: {
      heldInBoot: heldInBoot(one, facts),
      afterCheck: checkRequestsOf(one.placement, facts),
      acceptance: applyGate(one, gates[index], facts),
    },
    bringsOthers: returns[index]?.isOfNode,
  }));
}

function findGates(candidates: Candidate[], causes: (Cause | undefined)[], facts: NodeFacts) {
  const site: TestSite = {
    activeChecks: facts.activeChecks,
    node: facts.node,
    isTraining: facts.settings.profile === 'training',
    gpus: candidates.map((one) => testable(one, facts)),
  };
  const own = candidates.map((one, index) => ownGate(one, causes[index], site, facts));
  const ofNeighbours = neighboursGate(candidates, own, facts);
  return candidates.map(({ placement, draft }, index) => {
    const isExcused =
      !ofNeighbours ||
      isAcknowledged(ofNeighbours.since, placement, facts.now) ||
      // Unlike the others at the gate, it is in service, so a pause protects it.
      (!draft.previous.some(isForAcceptance) && (facts.isPaused || obstacleTo('Neighbour', facts)));
    if (own[index]?.isHeld || isExcused) return own[index];
    const known = placement.lastStatus?.acceptance;
    const checks = ofNeighbours.checks.map((check) => withKnownState(check, known));
    return { acceptance: { ...ofNeighbours, checks }, isHeld: true };
  });
}

/** A GPU that no slice has yet counts as claimable, or it would be let through before its plugin is up. */
function testable({ placement, devices }: Candidate, facts: NodeFacts): Testable {
  const { uuid, reported, gpu, lastStatus } = placement;
  const isPartitioned = facts.published.isPartitioned(uuid) ?? lastStatus?.isPartitioned;
  const published = facts.published.of(uuid);
  const names = published.length > 0 ? published : devices;
  const isWhole =
    names.length === 0 || names.some(({ device }) => !facts.vendor.devices.isPartition(device));
  return {
    uuid,
    model: reported?.model ?? gpu?.status?.model,
    vendor: vendorOf(placement, facts),
    isClaimable: isWhole && !isPartitioned && facts.isolation.cause !== 'DevicePlugin',
  };
}

function ownGate(
  candidate: Candidate,
  newCause: Cause | undefined,
  site: TestSite,
  facts: NodeFacts,
): Gate | undefined {
  const { placement, draft, ended } = candidate;
  const known = knownGate(candidate, facts);
  const cause =
    known?.acceptance.cause === 'Requested' ? 'Requested' : (newCause ?? known?.acceptance.cause);
  if (!cause) return undefined;

  const last = known?.acceptance;
  const bootId = facts.gpuNode?.status?.bootId ?? last?.bootId;
  // A pass says nothing of the hardware after a later fault, drain or reboot.
  const goesOn = last && !newCause && ended.every(isForTest) && bootId === (last.bootId ?? bootId);
  const since = goesOn ? last.since : startTime(placement, facts);
  const results = placement.lastStatus ?? {};
  // To suspend a check lets no GPU through that it has failed.
  const required = requiredChecks(cause, testable(candidate, facts), site).filter(
    (check) => !check.spec.suspend || (isAwaited(check, last) && resultOf(check, results)?.failure),
  );
  // Nor does the end of a lemon's label.
  const failedAsLemon = facts.activeChecks.filter(
    (check) =>
      (check.spec.lemonsOnly || check.spec.runAfterRepair) &&
      isAwaited(check, last) &&
      resultOf(check, results)?.failure,
  );
  const awaited = [...new Set([...required, ...failedAsLemon])]
    .filter((check) => !hasPassedSince(check, results, since))
    .map(({ metadata: { name, uid } }) => withKnownState({ name, checkUid: uid }, last));
  const acceptance = {
    cause,
    since,
    bootId,
    checks: [...awaited, ...outOfSight(last, placement, facts)],
  };

  // A person who asks for a check must not get an untested GPU because none selects it.
  const lacksCheck = cause === 'Requested' && required.length === 0 && !areDeleted(last, facts);
  const isNeeded = acceptance.checks.length > 0 || lacksCheck;
  if (known?.isHeld) return isNeeded ? { acceptance, isHeld: true } : undefined;
  if (!isNeeded || (cause === 'NewNode' && !hasJoinedSince(required, facts))) {
    const isUndecided =
      (facts.areChecksStale && isRecent(since, facts)) ||
      (cause === 'NewNode' && awaitsLabels(since, testable(candidate, facts), facts));
    return isUndecided ? { acceptance: { ...acceptance, checks: [] }, isHeld: false } : undefined;
  }
  const obstacle = obstacleTo(cause, facts);
  if (!obstacle) return { acceptance, isHeld: true };
  // For this one pass, so that it is on record and a later switch finds nothing to act on.
  defer(draft, { ...HOLD, message: '' }, obstacle, facts);
  return undefined;
}

/** The GPU's own stored gate, unless a person has ended it. */
function knownGate({ placement, draft }: Candidate, { now }: NodeFacts): Gate | undefined {
  const hold = draft.previous.find(isForAcceptance);
  // A release that knows no gate keeps the hold, and drops the rest.
  const acceptance: Acceptance | undefined =
    placement.lastStatus?.acceptance ??
    (hold && { cause: 'Repair', since: hold.since, checks: [] });
  if (!acceptance || acceptance.cause === 'Neighbour') return undefined;
  if (isAcknowledged((hold ?? acceptance).since, placement, now)) return undefined;
  return { acceptance, isHeld: hold !== undefined };
}

/** A check of the whole node needs the GPUs that are in service too, and would never find them idle. */
function neighboursGate(
  candidates: Candidate[],
  gates: (Gate | undefined)[],
  facts: NodeFacts,
): Acceptance | undefined {
  const waiting = candidates.flatMap(({ placement }, index) => {
    const gate = gates[index];
    return gate?.isHeld ? [{ ...gate.acceptance, results: placement.lastStatus ?? {} }] : [];
  });
  const isInVain =
    candidates.some(({ draft }) => draft.holds.some(({ reason }) => reason !== 'Retesting')) ||
    waiting.some((gate) => findFailure(gate, gate.results));
  const ofNode = facts.activeChecks.filter(
    (check) =>
      scopeOf(check.spec) === 'Node' &&
      !check.spec.suspend &&
      waiting.some((gate) => isAwaited(check, gate)),
  );
  const since = waiting
    .map((gate) => gate.since)
    .sort()
    .at(-1);
  if (isInVain || ofNode.length === 0 || !since) return undefined;
  const checks = ofNode.map(({ metadata: { name, uid } }) => ({ name, checkUid: uid }));
  return { cause: 'Neighbour', since, checks: checks.sort((a, b) => a.name.localeCompare(b.name)) };
}

function applyGate(
  { placement, draft, findings }: Candidate,
  gate: Gate | undefined,
  facts: NodeFacts,
): Acceptance | undefined {
  const previous = draft.previous.find(isForAcceptance);
  if (!previous && !gate?.isHeld) return gate?.acceptance;
  // Another release's hold for this reason stays as it is.
  if (draft.holds.some(({ reason }) => reason === HOLD.reason)) return undefined;
  const { lastStatus } = placement;
  if (gate?.isHeld) {
    const goesOn = previous && !isAcknowledged(previous.since, placement, facts.now);
    const since = goesOn ? previous.since : startTime(placement, facts);
    // A node that a finding took out keeps its place, or a switch that flaps could take them all.
    const budget = usesNodeBudget(lastStatus) ? 'Nodes' : undefined;
    draft.holds.push({
      ...HOLD,
      since,
      budget,
      message: describe(gate.acceptance, placement, facts),
    });
    // While it has no device name, its node is cordoned.
    draft.canTaint = true;
    return gate.acceptance;
  }
  if (!previous || mayEnd(previous, placement, findings, facts)) return gate?.acceptance;
  const message = 'It has no check left to pass, and waits for a good reading';
  draft.holds.push({ ...previous, message });
  draft.canTaint = true;
  return lastStatus?.acceptance && { ...lastStatus.acceptance, checks: [] };
}

/** After the person's last release, which may be the very one that has brought it here. */
function startTime({ gpu }: Placement, { now }: NodeFacts): string {
  const isCovered = isAcknowledged(isoTime(now), { gpu }, now);
  return isoTime(isCovered ? Date.parse(gpu?.spec?.releasedAt ?? '') + 1 : now);
}

/** A pause and a silence are none: the GPU is not in service, so it is not taken out. */
function obstacleTo(cause: Cause, { settings, node }: NodeFacts): Deferral['cause'] | undefined {
  if (settings.mode === 'observe') return 'ObserveMode';
  const mayTaint = cause === 'Requested' || settings.tainting(node?.metadata.labels);
  return mayTaint ? undefined : 'TaintingOff';
}

/** Only where a check could be required, so that other fleets are not written to for it. */
function heldInBoot(candidate: Candidate, facts: NodeFacts): string | undefined {
  const { placement, draft } = candidate;
  if (draft.holds.every(isForAcceptance)) return undefined;
  const isCovered = (check: ActiveCheck) =>
    Boolean(check.spec.requiredForAcceptance) &&
    covers(check, testable(candidate, facts), facts.node);
  return (
    placement.lastStatus?.heldInBoot ??
    (facts.activeChecks.some(isCovered) ? facts.gpuNode?.status?.bootId : undefined)
  );
}

function describe(acceptance: Acceptance, { lastStatus }: Placement, { name }: NodeFacts): string {
  const openings: Partial<Record<string, string>> = {
    NewNode: `${name} is new.`,
    NewGpu: `It is new on ${name}.`,
    Lemon: `${name} is a lemon, and back from a fault.`,
    Requested: 'A person has asked for a check.',
    Neighbour: `Another GPU of ${name} needs a check of the whole node.`,
  };
  const opening = openings[acceptance.cause] ?? 'It is back from repair.';
  const failed = findFailure(acceptance, lastStatus ?? {});
  if (failed)
    return plainLine(`${opening} It has failed ${failed.name}: ${failed.failure?.message}`);
  const names = acceptance.checks.map((check) => check.name);
  return names.length > 0
    ? `${opening} It has to pass ${listSome(names)}`
    : `${opening} No ActiveCheck that is not suspended can test it`;
}
