import { holdsInForce, type Progress } from '../../model/resources/gpu.ts';
import { statusesOf, type Invariant } from './scene.ts';

type Wait = Progress & { step: string };

export const NO_SILENT_WAITS: Invariant = {
  title: 'No wait is silent',

  *onDeed(deed) {
    if (deed.kind === 'Resource') {
      const { before, after } = deed;
      const isSameState = before?.status?.state === after?.status?.state;
      const last = isSameState ? before?.status?.operation : undefined;
      yield* judgeWait(after?.metadata.name, last, after?.status?.operation);
    }
    if (deed.kind !== 'Gpu' || !deed.after?.status) return;
    const before = deed.before?.status;
    const after = deed.after.status;
    yield* judgeWait(after.uuid, before?.repair, after.repair);
    for (const { reason, message, since } of holdsInForce(after)) {
      const last = holdsInForce(before).find((hold) => hold.reason === reason);
      if (!message) yield `the ${reason} hold of ${after.uuid} does not say why`;
      if (last && last.since !== since && before?.node === after.node)
        yield `the ${reason} hold of ${after.uuid} lost its start time`;
    }
  },

  *atRest(scene) {
    const isShown = (name: string, uuid: string) =>
      scene.metrics.some((series) => series.name === name && series.labels.uuid === uuid);
    for (const status of statusesOf(scene)) {
      const { uuid } = status;
      if (
        holdsInForce(status).length > 0 &&
        !isShown('gpuwarden_hold_start_timestamp_seconds', uuid)
      )
        yield `the hold of ${uuid} has no metric`;
    }
  },
};

function* judgeWait(subject = '', before: Wait | undefined, after: Wait | undefined) {
  if (!after) return;
  if (!after.message) yield `${subject} waits at ${after.step}, and does not say for what`;
  if (before?.step === after.step && before.stepStartedAt !== after.stepStartedAt)
    yield `${subject} lost the time since which it waits at ${after.step}`;
}
