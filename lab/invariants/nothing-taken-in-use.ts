import { CORDON_ANNOTATION } from '../../model/resources/core.ts';
import { outstandingOrder, type Order } from '../../model/resources/gpu-node.ts';
import { deviceKey, holdsInForce, needsCordon, type GpuStatus } from '../../model/resources/gpu.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import {
  cardOf,
  claimsOn,
  selectedBy,
  statusOf,
  type Invariant,
  type Snapshot,
} from './snapshot.ts';

export const NOTHING_TAKEN_IN_USE: Invariant = {
  title: 'No GPU is reset, removed or cut while it is in use',

  *onAction(action, snapshot) {
    if (action.kind === 'GpuNode') {
      const order = outstandingOrder(action.after);
      const isNew = order && order.id !== action.before?.spec?.order?.id;
      if (isNew && ['Reset', 'Remove'].includes(order.action)) yield* judgeOrder(order, snapshot);
    }
    if (action.kind === 'HostStep' && action.step !== 'Rescan' && action.uuid)
      yield* uses(snapshot, action.uuid, action.step);
    if (action.kind === 'FabricCall' && action.call === 'Detach' && action.uuid) {
      yield* uses(snapshot, action.uuid, 'Detach');
      if (cardOf(snapshot, action.uuid)?.isOnBus)
        yield `${action.uuid} was cut while on its host's bus`;
    }
  },
};

function* judgeOrder({ id, uuid }: Order, snapshot: Snapshot): Iterable<string> {
  const status = statusOf(snapshot, uuid);
  if (cardOf(snapshot, uuid)?.isInHive) yield `${id} was ordered, and would take a whole hive`;
  // A GPU that has left has no name under which it could be allocated.
  if (!status || status.retiredAt) return;
  if (holdsInForce(status).length === 0) yield `${id} was ordered without a stored hold`;
  const shieldedMs = snapshot.now - shieldedSince(status, snapshot);
  if (shieldedMs === -Infinity) yield `${id} was ordered before the rule or cordon was written`;
  else if (shieldedMs < (snapshot.settings.schedulerSettle ?? -Infinity))
    yield `${id} was ordered when the scheduler had had only ${shieldedMs} ms`;
  for (const { metadata } of claimsOn(snapshot, uuid))
    yield `${id} was ordered while the claim ${objectKey(metadata)} had the GPU`;
}

/** Since when the scheduler has been told to keep pods off the GPU. Infinity if it has not. */
function shieldedSince(status: GpuStatus, { nodes, rules }: Snapshot): number {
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

function* uses(snapshot: Snapshot, uuid: string, action: string): Iterable<string> {
  for (const { metadata } of claimsOn(snapshot, uuid))
    yield `${action} of ${uuid} while the claim ${objectKey(metadata)} had it`;
  for (const pod of snapshot.pods ?? []) {
    if (pod.uuid === uuid && pod.isOfDevicePlugin)
      yield `${action} of ${uuid} while a device plugin had given it to ${pod.name}`;
  }
  if (cardOf(snapshot, uuid)?.isHeldByProcess) yield `${action} of ${uuid} while a process held it`;
}
