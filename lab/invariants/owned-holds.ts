import { hasExpired } from '../../model/resources/controls.ts';
import { isCordonOurs } from '../../model/resources/core.ts';
import { outstandingOrder } from '../../model/resources/gpu-node.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import { onRecord, subjectOf, type Invariant, type Snapshot } from './snapshot.ts';

export const OWNED_HOLDS: Invariant = {
  title: 'Only its owner or a person ends a hold',

  *onAction(action, snapshot) {
    if (action.kind === 'Rule' && action.before && !subjectOf(action.before))
      yield `someone else's rule ${action.before.metadata.name} was touched`;
    if (
      action.kind === 'Node' &&
      action.before?.spec.unschedulable &&
      !isCordonOurs(action.before)
    ) {
      if (!action.after?.spec.unschedulable || isCordonOurs(action.after))
        yield `someone else's cordon of ${action.before.metadata.name} was touched`;
    }
    if (action.kind !== 'Gpu' || !action.before) return;
    for (const hold of endedHolds(action.before, action.after)) {
      const objection = objectionToEnd(hold, action.before, snapshot);
      if (objection)
        yield `the ${hold.reason} hold of ${action.before.metadata.name} ended ${objection}`;
    }
  },
};

/** A GPU that leaves its node leaves its holds too, which is no release. One that is back has them. */
export function endedHolds(before: Gpu | undefined, after: Gpu | undefined): Hold[] {
  const status = after?.status;
  if (!status || status.retiredAt || status.node !== before?.status?.node) return [];
  return onRecord(before.status).holds.filter(
    (hold) => !status.holds.some(({ reason }) => reason === hold.reason),
  );
}

function objectionToEnd(hold: Hold, { spec, status }: Gpu, snapshot: Snapshot): string | undefined {
  const gpuNode = snapshot.gpuNodes.find(({ metadata }) => metadata.name === status?.node);
  const order = outstandingOrder(gpuNode);
  if (order && order.uuid === status?.uuid) return `while ${order.id} was outstanding`;
  const drain = spec?.maintenance;
  if (hold.reason === 'Maintenance' && drain && !hasExpired(drain.until, snapshot.now))
    return 'though its person still wants it';
  const isDetaching = snapshot.resources.some(
    (resource) =>
      resource.status?.device_id === status?.uuid &&
      ['RemoveFromHost', 'DetachFromFabric'].includes(resource.status?.operation?.step ?? ''),
  );
  return hold.owner === 'Detach' && isDetaching ? 'before its detach' : undefined;
}
