import { gpuName } from '../../model/gpu-uuid.ts';
import {
  FAULT_CLASSES,
  isLoss,
  POLICY_TABLE,
  REASONS,
  type FaultClass,
  type Reason,
} from '../../model/reasons.ts';
import type { DeviceTaintRule } from '../../model/resources/dra.ts';
import {
  holdsInForce,
  isInService,
  needsCordon,
  type GpuStatus,
} from '../../model/resources/gpu.ts';
import { findDeferral, isAutomatic, type Hold } from '../../model/resources/hold.ts';
import { msSince } from '../../model/time.ts';
import {
  cardOf,
  REPORTING_MS,
  statusesOf,
  statusOf,
  subjectOf,
  type Invariant,
  type Snapshot,
} from './snapshot.ts';

export const BRAKES_HOLD: Invariant = {
  title: 'The brakes hold across restarts and changes of leader, and let an only fault through',

  *onAction(action, snapshot) {
    if (action.kind === 'Rule' && action.after && !action.before)
      yield* judgeEarlyRule(action.after, snapshot);
    if (action.kind !== 'Gpu' || !action.after?.status) return;
    const before = action.before?.status;
    const after = action.after.status;
    const fleet = [after, ...statusesOf(snapshot).filter(({ uuid }) => uuid !== after.uuid)];
    const limit = budgetOf(fleet, snapshot);
    for (const budget of FAULT_CLASSES) {
      const wasOut = [before, ...statusesOf(snapshot)].some(
        (other) => other && isAdmitted(other, budget) && takesOut(other, after),
      );
      // A hold that comes with a GPU from another node is not a new decision.
      const isNew = isAdmitted(after, budget) && !wasOut && !before?.retiredAt;
      const held = fleet.filter(
        (status) =>
          holdsWithin(budget, status).length > 0 &&
          !isBeingRetired(status, snapshot) &&
          !cameBackAfterRule(status, after, snapshot),
      );
      // One that the fabric has taken back is lost to no cordon, though it is yet to be retired.
      const mayBeCordoned = (status: GpuStatus) =>
        cardOf(snapshot, status.uuid)?.node !== undefined &&
        !arrivedAfterRule(status, after, snapshot);
      const taken = fleet
        .filter((status) => held.includes(status) || mayBeCordoned(status))
        .filter((status) => held.some((other) => takesOut(other, status))).length;
      const isOnlyFault = held.every((other) => isSameFault(other, after, budget));
      if (isNew && taken > limit && !isOnlyFault)
        yield `${after.uuid} makes ${taken} GPUs unschedulable for ${budget}, of ${limit} allowed`;
    }
    yield* judgeWholeNodes(before, after, fleet, snapshot);
    if (!isEvicting(after) || isEvicting(before)) return;
    const { evictionNodes, evictionWindow } = snapshot.settings;
    const startedAt = Date.parse(after.lastEvictionAt ?? '');
    const recent = statusesOf(snapshot)
      .filter(({ lastEvictionAt = '' }) => msSince(lastEvictionAt, startedAt) < evictionWindow)
      .map(({ node }) => node);
    if (Number.isNaN(startedAt)) yield `the eviction from ${after.uuid} is not on record`;
    else if (!recent.includes(after.node) && new Set(recent).size >= evictionNodes)
      yield `an eviction started on ${after.node}, after as many on ${[...new Set(recent)].join(', ')}`;
  },

  *atRest(snapshot) {
    const fleet = statusesOf(snapshot);
    const waiting = fleet.find(({ deferred }) =>
      deferred.some(({ cause }) => cause === 'NodeBudget'),
    );
    if (waiting && !fleet.some(takesWholeNode))
      yield `${waiting.node} waits for the node budget, though no node is held`;
    for (const { node } of fleet.filter(takesWholeNode)) {
      const isOpen = snapshot.nodes.some(
        ({ metadata, spec }) => metadata.name === node && !spec.unschedulable,
      );
      if (isOpen && snapshot.settings.mode === 'enforce')
        yield `${node} uses the node budget, and is not cordoned`;
    }
    for (const budget of FAULT_CLASSES) {
      if (fleet.some((status) => holdsInForce(status).some((hold) => hold.budget === budget)))
        continue;
      for (const { uuid, deferred } of fleet) {
        if (deferred.some((deferral) => deferral.cause === 'Budget' && deferral.budget === budget))
          yield `${uuid} waits for the ${budget} budget, though nothing is held`;
      }
    }
  },
};

/** A rule that comes before its hold has to fit the budget too, beside others of its kind. */
function* judgeEarlyRule(rule: DeviceTaintRule, snapshot: Snapshot) {
  const status = statusOf(snapshot, subjectOf(rule));
  const reason = rule.spec.taint.value as Reason;
  if (!status || !isInService(status) || isLoss(reason)) return;
  // Only a finding's rule comes before its hold. Any other, such as the gate's, is about to go.
  const budgetFor = ({ spec: { taint } }: DeviceTaintRule) =>
    taint.key === rule.spec.taint.key &&
    REASONS.includes(taint.value as Reason) &&
    POLICY_TABLE[taint.value as Reason].faultClass;
  const budget = POLICY_TABLE[reason].faultClass;
  // A lost GPU is tainted past the budget too. Its hold, which is judged, says whether it is within.
  const tainted = [rule, ...snapshot.rules]
    .filter((other) => budgetFor(other) === budget && !isLoss(other.spec.taint.value as Reason))
    .map((other) => statusOf(snapshot, subjectOf(other)));
  const fleet = statusesOf(snapshot);
  const taken = fleet.filter((other) =>
    isInService(other)
      ? tainted.includes(other)
      : holdsWithin(budget, other).length > 0 && !isBeingRetired(other, snapshot),
  );
  const limit = budgetOf(fleet, snapshot);
  // A GPU that its node's fault takes out has one rule, which may name a worse fault of its own.
  const takesNode = (one: { reason: Reason }) =>
    one.reason === reason ||
    (POLICY_TABLE[one.reason].faultClass === budget &&
      POLICY_TABLE[one.reason].action !== 'Observe');
  const report = snapshot.gpuNodes.find(({ metadata }) => metadata.name === status.node)?.status;
  // The report goes with its Node, which can be deleted between two rules of one fault.
  const isOfNode = report
    ? report.findings.some(takesNode)
    : snapshot.rules.every((other) => !budgetFor(other) || other.spec.taint.value === reason);
  const isOnlyFault = taken.every(
    (other) => other === status || (isOfNode && other.node === status.node),
  );
  if (taken.length > limit && !isOnlyFault)
    yield `a rule for ${status.uuid} makes ${taken.length} GPUs unschedulable for ${budget}, of ${limit} allowed`;
}

function takesWholeNode(status: GpuStatus | undefined): boolean {
  return holdsInForce(status).some(({ wholeNode, budget }) => wholeNode && budget);
}

function* judgeWholeNodes(
  before: GpuStatus | undefined,
  after: GpuStatus,
  fleet: GpuStatus[],
  snapshot: Snapshot,
) {
  const wasOut = [before, ...statusesOf(snapshot)].some(
    (other) => other?.node === after.node && takesWholeNode(other),
  );
  if (!takesWholeNode(after) || wasOut || before?.retiredAt) return;
  const countNodes = (statuses: GpuStatus[]) => new Set(statuses.map(({ node }) => node)).size;
  const { budgetNodes = 0, budgetPercent } = snapshot.settings;
  const training = countNodes(fleet.filter(({ profile }) => profile));
  const limit = Math.max(budgetNodes, Math.floor((training * budgetPercent) / 100));
  const held = countNodes(
    fleet.filter((one) => takesWholeNode(one) && !isBeingRetired(one, snapshot)),
  );
  if (held > limit) yield `${after.node} makes ${held} whole nodes held, of ${limit} allowed`;
}

/** The GPUs of a deleted Node leave the budget together, though their statuses are written one by one. */
function isBeingRetired({ node, holds }: GpuStatus, { nodes, now }: Snapshot): boolean {
  const createdAt = nodes.find(({ metadata }) => metadata.name === node)?.metadata
    .creationTimestamp;
  if (!createdAt) return true;
  const isOfFormerNode = holds.every(({ since }) => Date.parse(since) < Date.parse(createdAt));
  return isOfFormerNode && msSince(createdAt, now) < REPORTING_MS;
}

/** A hold comes back with its Node whatever the budget, and takes no place from a rule that stood. */
function cameBackAfterRule(other: GpuStatus, tainted: GpuStatus, snapshot: Snapshot) {
  const node = snapshot.nodes.find(({ metadata }) => metadata.name === other.node);
  const cameAt = node?.metadata.creationTimestamp ?? '';
  return (
    other.node !== tainted.node &&
    other.holds.every(({ since }) => Date.parse(since) < Date.parse(cameAt)) &&
    hadRuleBefore(tainted, cameAt, snapshot)
  );
}

/** A GPU that arrives behind another node's cordon takes no place from a rule that stood. */
function arrivedAfterRule(other: GpuStatus, tainted: GpuStatus, snapshot: Snapshot) {
  const gpu = snapshot.gpus.find(({ metadata }) => metadata.name === gpuName(other.uuid));
  const attach = other.holds.find(({ owner }) => owner === 'Attach');
  const cameAt = attach?.since ?? gpu?.metadata.creationTimestamp ?? '';
  return other.node !== tainted.node && hadRuleBefore(tainted, cameAt, snapshot);
}

function hadRuleBefore({ uuid }: GpuStatus, time: string, { rules }: Snapshot): boolean {
  return rules.some(
    (rule) =>
      subjectOf(rule) === gpuName(uuid) &&
      Date.parse(rule.metadata.creationTimestamp) < Date.parse(time),
  );
}

/** Whether the other GPU would be out for this fault alone: behind its cordon, or with its whole node. */
function isSameFault(other: GpuStatus, status: GpuStatus, budget: FaultClass): boolean {
  const isOfNode = holdsWithin(budget, status).some(({ owner }) => owner === 'NodeCheck');
  return takesOut(status, other) || (isOfNode && other.node === status.node);
}

function budgetOf(fleet: GpuStatus[], { settings }: Snapshot): number {
  const attached = fleet.filter(({ retiredAt }) => !retiredAt).length;
  return Math.max(settings.budgetGpus, Math.floor((attached * settings.budgetPercent) / 100));
}

/** A cordon takes all of a node's GPUs, those that arrive later too. */
function takesOut(held: GpuStatus, other: GpuStatus): boolean {
  if (held.uuid === other.uuid) return true;
  return needsCordon(held) && held.node === other.node && !other.retiredAt;
}

/** A lost GPU that is tainted past the budget is not within it, even as a repeat offender. */
function holdsWithin(budget: FaultClass, status: GpuStatus | undefined): Hold[] {
  const isPast = ({ reason }: Hold) => findDeferral(status?.deferred ?? [], reason, 'Budget');
  const holds = holdsInForce(status).filter((hold) => hold.budget === budget);
  return holds.filter(
    (hold) => !isPast(hold) && !(hold.reason === 'RepeatOffender' && holds.some(isPast)),
  );
}

/** A repeat offender's hold only joins that of a fault, and takes no further GPU out. */
function isAdmitted(status: GpuStatus | undefined, budget: FaultClass): boolean {
  return holdsWithin(budget, status).some(({ reason }) => reason !== 'RepeatOffender');
}

function isEvicting(status: GpuStatus | undefined): boolean {
  return holdsInForce(status).some((hold) => isAutomatic(hold) && hold.evictingSince);
}
