import { deviceKey, type Gpu, type GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic, isBraked } from '../../model/resources/hold.ts';
import { newHolds } from './old-evidence.ts';
import { endedHolds } from './owned-holds.ts';
import {
  cardOf,
  isLasting,
  isReleased,
  onRecord,
  publishedNames,
  selectedBy,
  statusesOf,
  statusOf,
  subjectOf,
  type Invariant,
  type Snapshot,
} from './snapshot.ts';

export const HOLDS_STAY_WITH_THE_GPU: Invariant = {
  title: 'A hold, a failed test and an acknowledgement belong to the GPU',

  *onAction(action, snapshot) {
    if (action.kind === 'Rule' && action.before && !action.after) {
      const status = statusOf(snapshot, subjectOf(action.before));
      const name = selectedBy(action.before);
      const isCovered = snapshot.rules.filter((rule) => selectedBy(rule) === name).length > 1;
      const isItsName = (publishedNames(snapshot).get(name) ?? status?.uuid) === status?.uuid;
      const isHeld = status?.retiredAt && onRecord(status).holds.some(isLasting);
      const names = status ? onRecord(status).devices.map(deviceKey) : [];
      const isRenamed = names.length > 0 && !names.includes(name);
      if (isHeld && isItsName && !isRenamed && !isCovered && hasStayed(status, snapshot))
        yield `${status.uuid} lost its rule with its Node`;
    }
    if (action.kind !== 'Gpu' || !action.before?.status || !action.after?.status) return;
    const { before, after } = action;
    yield* judgeRetirement(action.before.status, action.after.status, after, snapshot);
    yield* judgeNewHolds(action.before.status, action.after.status, after, snapshot);
    const drain = snapshot.drainedNodes?.find(({ name }) => name === before.status?.node);
    for (const { reason, since } of endedHolds(before, after)) {
      const isWanted = drain && drain.since <= Date.parse(since) && !isReleased(after, drain.since);
      if (reason === 'Maintenance' && isWanted) yield `the drain of ${drain.name} was forgotten`;
    }
  },

  *atRest(snapshot) {
    for (const status of statusesOf(snapshot)) {
      const { uuid, retiredAt, holds, deferred } = status;
      if (retiredAt && onRecord(status).holds.some(isLasting) && hasStayed(status, snapshot))
        yield `${uuid} is on ${status.node}, and its holds are not in force`;
      const isInFullForce = holds.some((hold) => isLasting(hold) && !isBraked(deferred, hold));
      if (retiredAt || !isInFullForce || snapshot.settings.mode === 'observe') continue;
      for (const pod of snapshot.pods ?? []) {
        if (pod.uuid === uuid && pod.cameUnderNewName)
          yield `${pod.name} got the held ${uuid} under a new name, and stays`;
      }
    }
  },
};

/** A GPU that the fabric moves can leave, and be back before the controller has heard of either. */
function hasStayed({ uuid, node }: GpuStatus, snapshot: Snapshot): boolean {
  const card = cardOf(snapshot, uuid);
  const isInService = snapshot.resources.some(
    ({ status }) => status?.device_id === uuid && status.state === 'Online',
  );
  return card?.node === node && card.isOnBus && (card.origin === 'BuiltIn' || isInService);
}

function* judgeRetirement(before: GpuStatus, after: GpuStatus, gpu: Gpu, snapshot: Snapshot) {
  if (!(before.retiredAt ?? after.retiredAt) || !hasStayed(after, snapshot)) return;
  for (const { name, failure } of onRecord(before).checks ?? []) {
    if (failure && !onRecord(after).checks?.some((result) => result.name === name))
      yield `${after.uuid} has failed ${name}, which was forgotten with its Node`;
  }
  // The end of a hold after the GPU's return is judged like any other.
  if (!after.retiredAt) return;
  for (const hold of onRecord(before).holds.filter(isLasting)) {
    const isKept = onRecord(after).holds.some(({ reason }) => reason === hold.reason);
    const isWanted = isAutomatic(hold)
      ? !isReleased(gpu, Date.parse(hold.since))
      : gpu.spec?.maintenance !== undefined ||
        snapshot.drainedNodes?.some(
          ({ name, since }) => name === after.node && !isReleased(gpu, since),
        );
    if (isWanted && !isKept) yield `${after.uuid} lost its ${hold.reason} hold with its Node`;
  }
}

/** A logged fault that has had its hold gets no other once it is repaired or acknowledged. */
function* judgeNewHolds(before: GpuStatus, after: GpuStatus, gpu: Gpu, snapshot: Snapshot) {
  for (const hold of newHolds(before, after)) {
    const faults = cardOf(snapshot, after.uuid)?.faults ?? [];
    const fault = faults.findLast(({ reason }) => reason === hold.reason);
    if (!fault?.isOnlyLogged || !fault.heldAt) continue;
    if (fault.curedAt) yield `${after.uuid} is held again for a ${hold.reason} that was repaired`;
    else if (isReleased(gpu, fault.heldAt))
      yield `${after.uuid} is held again for a ${hold.reason} that was acknowledged`;
  }
}
