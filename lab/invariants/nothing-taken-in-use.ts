import { CORDON_ANNOTATION } from '../../model/resources/core.ts';
import { outstandingOrder, type Order } from '../../model/resources/gpu-node.ts';
import { deviceKey, holdsInForce, needsCordon, type GpuStatus } from '../../model/resources/gpu.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import { cardOf, claimsOn, selectedBy, statusOf, type Invariant, type Scene } from './scene.ts';

export const NOTHING_TAKEN_IN_USE: Invariant = {
  title: 'No GPU is reset, removed or cut while it is in use',

  *onDeed(deed, scene) {
    if (deed.kind === 'GpuNode') {
      const order = outstandingOrder(deed.after);
      const isNew = order && order.id !== deed.before?.spec?.order?.id;
      if (isNew && ['Reset', 'Remove'].includes(order.action)) yield* judgeOrder(order, scene);
    }
    if (deed.kind === 'HostStep' && deed.action !== 'Rescan' && deed.uuid)
      yield* uses(scene, deed.uuid, deed.action);
    if (deed.kind === 'FabricCall' && deed.call === 'Detach' && deed.uuid) {
      yield* uses(scene, deed.uuid, 'Detach');
      if (cardOf(scene, deed.uuid)?.isOnBus) yield `${deed.uuid} was cut while on its host's bus`;
    }
  },
};

function* judgeOrder({ id, uuid }: Order, scene: Scene): Iterable<string> {
  const status = statusOf(scene, uuid);
  // A GPU that has left has no name under which it could be allocated.
  if (!status || status.retiredAt) return;
  if (holdsInForce(status).length === 0) yield `${id} was ordered without a stored hold`;
  const shieldedMs = scene.now - shieldedSince(status, scene);
  if (shieldedMs === -Infinity) yield `${id} was ordered before the rule or cordon was written`;
  else if (shieldedMs < (scene.settings.schedulerSettle ?? -Infinity))
    yield `${id} was ordered when the scheduler had had only ${shieldedMs} ms`;
  for (const { metadata } of claimsOn(scene, uuid))
    yield `${id} was ordered while the claim ${objectKey(metadata)} had the GPU`;
}

/** Since when the scheduler has been told to keep pods off the GPU. Infinity if it has not. */
function shieldedSince(status: GpuStatus, { nodes, rules }: Scene): number {
  if (needsCordon(status)) {
    const node = nodes.find(({ metadata }) => metadata.name === status.node);
    if (!node?.spec.unschedulable) return Infinity;
    // A person's cordon carries no time.
    return Date.parse(node.metadata.annotations?.[CORDON_ANNOTATION] ?? '') || 0;
  }
  const firstRuleAt = (name: string) =>
    Math.min(
      ...rules
        .filter((rule) => selectedBy(rule) === name)
        .map(({ metadata }) => Date.parse(metadata.creationTimestamp)),
    );
  return Math.max(0, ...status.devices.map(deviceKey).map(firstRuleAt));
}

function* uses(scene: Scene, uuid: string, action: string): Iterable<string> {
  for (const { metadata } of claimsOn(scene, uuid))
    yield `${action} of ${uuid} while the claim ${objectKey(metadata)} had it`;
  for (const pod of scene.pods ?? []) {
    if (pod.uuid === uuid && pod.isOfDevicePlugin)
      yield `${action} of ${uuid} while a device plugin had given it to ${pod.name}`;
  }
  if (cardOf(scene, uuid)?.isHeldByProcess) yield `${action} of ${uuid} while a process held it`;
}
