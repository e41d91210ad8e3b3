import { objectKey } from '../../adapters/kube/store.ts';
import { outstandingOrder, type Order } from '../../model/resources/gpu-node.ts';
import { deviceKey, holdsInForce, needsCordon } from '../../model/resources/gpu.ts';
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
  const selected = scene.rules.map(selectedBy);
  if (!needsCordon(status) && !status.devices.every((name) => selected.includes(deviceKey(name))))
    yield `${id} was ordered before the rule was written`;
  for (const { metadata } of claimsOn(scene, uuid))
    yield `${id} was ordered while the claim ${objectKey(metadata)} had the GPU`;
}

function* uses(scene: Scene, uuid: string, action: string): Iterable<string> {
  for (const { metadata } of claimsOn(scene, uuid))
    yield `${action} of ${uuid} while the claim ${objectKey(metadata)} had it`;
  if (cardOf(scene, uuid)?.isHeldByProcess) yield `${action} of ${uuid} while a process held it`;
}
