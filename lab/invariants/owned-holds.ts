import { hasExpired } from '../../model/resources/controls.ts';
import { isCordonOurs } from '../../model/resources/core.ts';
import { outstandingOrder } from '../../model/resources/gpu-node.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import { onRecord, subjectOf, type Invariant, type Scene } from './scene.ts';

export const OWNED_HOLDS: Invariant = {
  title: 'Only its owner or a person ends a hold',

  *onDeed(deed, scene) {
    if (deed.kind === 'Rule' && deed.before && !subjectOf(deed.before))
      yield `someone else's rule ${deed.before.metadata.name} was touched`;
    if (deed.kind === 'Node' && deed.before?.spec.unschedulable && !isCordonOurs(deed.before)) {
      if (!deed.after?.spec.unschedulable || isCordonOurs(deed.after))
        yield `someone else's cordon of ${deed.before.metadata.name} was touched`;
    }
    if (deed.kind !== 'Gpu' || !deed.before) return;
    for (const hold of endedHolds(deed.before, deed.after)) {
      const objection = objectionToEnd(hold, deed.before, scene);
      if (objection)
        yield `the ${hold.reason} hold of ${deed.before.metadata.name} ended ${objection}`;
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

function objectionToEnd(hold: Hold, { spec, status }: Gpu, scene: Scene): string | undefined {
  const gpuNode = scene.gpuNodes.find(({ metadata }) => metadata.name === status?.node);
  const order = outstandingOrder(gpuNode);
  if (order && order.uuid === status?.uuid) return `while ${order.id} was outstanding`;
  const drain = spec?.maintenance;
  if (hold.reason === 'Maintenance' && drain && !hasExpired(drain.until, scene.now))
    return 'though its person still wants it';
  const isDetaching = scene.resources.some(
    (resource) =>
      resource.status?.device_id === status?.uuid &&
      ['RemoveFromHost', 'DetachFromFabric'].includes(resource.status?.operation?.step ?? ''),
  );
  return hold.owner === 'Detach' && isDetaching ? 'before its detach' : undefined;
}
