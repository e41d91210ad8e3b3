// Which checks a GPU at the gate still waits for.
import {
  hasStartupTaint,
  type Acceptance,
  type AwaitedCheck,
} from '../../model/resources/acceptance.ts';
import { covers, resultOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { MINUTE, msSince, SECOND } from '../../model/time.ts';
import { isRecent } from './acceptance-causes.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import type { Testable } from './required-checks.ts';
import { failureSince } from './retest.ts';

/** Feature discovery can label a node after its agent's first report. */
const LABEL_WAIT_MS = 5 * MINUTE;

/** At a first install, every node is older than that. The API server keeps whole seconds. */
export function hasJoinedSince(required: ActiveCheck[], { node }: NodeFacts): boolean {
  const joinedAt = Date.parse(node?.metadata.creationTimestamp ?? '');
  return (
    hasStartupTaint(node) ||
    required.some(({ status }) => msSince(status?.requiredSince ?? '', joinedAt) > -SECOND)
  );
}

export function awaitsLabels(since: string, gpu: Testable, facts: NodeFacts): boolean {
  const others = facts.activeChecks.filter(
    (check) =>
      check.spec.requiredForAcceptance &&
      check.spec.nodeSelector &&
      !covers(check, gpu, facts.node),
  );
  const isEarly = msSince(since, facts.now) < LABEL_WAIT_MS;
  return others.length > 0 && isEarly && hasJoinedSince(others, facts);
}

/** A check that cannot be seen is not deleted, and a Node that registers again gets its labels late. */
export function outOfSight(
  last: Acceptance | undefined,
  { uuid, lastStatus }: Placement,
  facts: NodeFacts,
): AwaitedCheck[] {
  const { activeChecks, areChecksStale, unreadableChecks, node } = facts;
  const joinedAt = node?.metadata.creationTimestamp ?? '';
  const isRelabelling =
    Date.parse(joinedAt) > Date.parse(last?.since ?? '') && isRecent(joinedAt, facts);
  return (last?.checks ?? []).flatMap((awaited) => {
    const check = activeChecks.find(({ metadata }) => metadata.uid === awaited.checkUid);
    if (check) {
      const isKept = isRelabelling && !covers(check, { ...lastStatus, uuid }, node);
      return isKept ? { ...awaited, state: 'NotSelected' } : [];
    }
    if (unreadableChecks.includes(awaited.checkUid)) return { ...awaited, state: 'Unreadable' };
    return areChecksStale ? awaited : [];
  });
}

export function areDeleted(gate: Acceptance | undefined, { activeChecks }: NodeFacts): boolean {
  return Boolean(gate?.checks.length) && !activeChecks.some((check) => isAwaited(check, gate));
}

export function isAwaited({ metadata }: ActiveCheck, gate: Acceptance | undefined): boolean {
  return gate?.checks.some(({ checkUid }) => checkUid === metadata.uid) ?? false;
}

export function withKnownState(check: AwaitedCheck, last: Acceptance | undefined): AwaitedCheck {
  return last?.checks.find(({ checkUid }) => checkUid === check.checkUid) ?? check;
}

export function hasPassedSince(check: ActiveCheck, gpu: Pick<GpuStatus, 'checks'>, since: string) {
  const last = resultOf(check, gpu);
  return last?.result === 'pass' && last.startedAt >= since;
}

export function findFailure({ checks, since }: Acceptance, gpu: Pick<GpuStatus, 'checks'>) {
  return gpu.checks?.find(
    (result) =>
      checks.some(({ checkUid }) => checkUid === result.checkUid) && failureSince(result, since),
  );
}
