import { holdsInForce } from '../../model/resources/gpu.ts';
import { findDeferral } from '../../model/resources/hold.ts';
import type { Progress } from '../../model/resources/repair.ts';
import { endedHolds } from './owned-holds.ts';
import { isReleased, statusesOf, type Invariant, type Snapshot } from './snapshot.ts';

type Wait = Progress & { step: string };

export const NO_SILENT_WAITS: Invariant = {
  title: 'No wait is silent',

  *onAction(action) {
    if (action.kind === 'Resource') {
      const { before, after } = action;
      const isSameState = before?.status?.state === after?.status?.state;
      const last = isSameState ? before?.status?.operation : undefined;
      yield* judgeWait(after?.metadata.name, last, after?.status?.operation);
    }
    if (action.kind !== 'Gpu' || !action.after?.status) return;
    const before = action.before?.status;
    const after = action.after.status;
    yield* judgeWait(after.uuid, before?.repair, after.repair);
    for (const { reason, message, since } of holdsInForce(after)) {
      const last = holdsInForce(before).find((hold) => hold.reason === reason);
      if (!message) yield `the ${reason} hold of ${after.uuid} does not say why`;
      // A person who asks for a check ends the wait at the gate, and starts another. So does a
      // second repair for the re-test.
      const isAskedAgain =
        reason === 'Acceptance' && isReleased(action.after, Date.parse(last?.since ?? ''));
      const isRepairedAgain =
        reason === 'Retesting' &&
        endedHolds(action.before, action.after).some(({ remedy }) => remedy !== 'None');
      const isNewWait = before?.node !== after.node || isAskedAgain || isRepairedAgain;
      if (last && last.since !== since && !isNewWait)
        yield `the ${reason} hold of ${after.uuid} lost its start time`;
    }
    for (const { reason, cause, since } of after.deferred) {
      const last = findDeferral(before?.deferred ?? [], reason, cause);
      if (last && last.since !== since && before?.node === after.node)
        yield `the ${cause} deferral of ${after.uuid} lost its start time`;
    }
  },

  *atRest(snapshot) {
    for (const { metric, labels } of expectedSeries(snapshot)) {
      const name = `gpuwarden_${metric}_start_timestamp_seconds`;
      const isShown = snapshot.metrics.some(
        (series) =>
          series.name === name &&
          Object.entries(labels).every(([label, value]) => series.labels[label] === value),
      );
      if (!isShown) yield `the ${metric} of ${Object.values(labels).join(', ')} has no metric`;
    }
    for (const { uuid, node, fault } of snapshot.cards) {
      const gpu = snapshot.gpus.find(({ status }) => status?.uuid === uuid && !status.retiredAt);
      if (!node || !fault || !gpu || isReleased(gpu, fault.since)) continue;
      if (holdsInForce(gpu.status).length === 0 && !gpu.status?.deferred.length)
        yield `${uuid} has ${fault.reason}, and is neither held nor deferred`;
    }
  },
};

function* expectedSeries(
  snapshot: Snapshot,
): Iterable<{ metric: string; labels: Record<string, string> }> {
  for (const status of statusesOf(snapshot)) {
    const { uuid, deferred, repair } = status;
    for (const { reason } of holdsInForce(status))
      yield { metric: 'hold', labels: { uuid, reason } };
    for (const { reason, cause } of deferred)
      yield { metric: 'deferral', labels: { uuid, reason, cause } };
    if (repair) yield { metric: 'repair', labels: { uuid, step: repair.step } };
  }
  for (const { metadata, status } of snapshot.resources) {
    if (!status?.operation) continue;
    const metric = status.state === 'Detaching' ? 'detach' : 'attach';
    yield { metric, labels: { resource: metadata.name, step: status.operation.step } };
  }
}

function* judgeWait(subject = '', before: Wait | undefined, after: Wait | undefined) {
  if (!after) return;
  if (!after.message) yield `${subject} waits at ${after.step}, and does not say for what`;
  if (before?.step === after.step && before.stepStartedAt !== after.stepStartedAt)
    yield `${subject} lost the time since which it waits at ${after.step}`;
}
