import type { DeviceTaintRule } from '../../model/resources/dra.ts';
import { deviceKey, holdsInForce, type Device, type GpuStatus } from '../../model/resources/gpu.ts';
import {
  cardOf,
  isDrainedOnRequest,
  onRecord,
  publishedNames,
  REPORTING_MS,
  selectedBy,
  statusesOf,
  statusOf,
  subjectOf,
  type Invariant,
  type Snapshot,
} from './snapshot.ts';

export const EXACT_RULES: Invariant = {
  title: 'A rule names one device, which is the held GPU',

  *onAction(action, snapshot) {
    if (action.kind === 'Rule' && action.after) {
      const selected = selectedBy(action.after);
      const status = statusOf(snapshot, subjectOf(action.after));
      if (selected.split('/').includes('')) yield `a rule selects all of ${selected}`;
      else if (!status || !mayName(action.after, status))
        yield `a rule for ${subjectOf(action.after)} selects ${selected}, which is no name of it`;
      else if (!hasGrounds(action.after, status, snapshot))
        yield `${status.uuid} got a rule without a hold`;
    }
    if (action.kind === 'Eviction') {
      const hasCause = (uuid: string) =>
        cardOf(snapshot, uuid)?.hasFailed ||
        isDrainedOnRequest(snapshot, uuid) ||
        snapshot.pods?.some(
          (pod) => pod.name === action.pod && (pod.cameUnderNewName || pod.wasNamedAfterHold),
        );
      if (!action.uuids.some(hasCause)) yield `pod ${action.pod} was evicted from a healthy GPU`;
    }
  },

  *atRest(snapshot) {
    const published = publishedNames(snapshot);
    const ours = snapshot.rules.filter(subjectOf);
    for (const rule of ours) {
      const status = statusOf(snapshot, subjectOf(rule));
      const uuid = published.get(selectedBy(rule));
      if (holdsInForce(status).length === 0) yield `the rule ${rule.metadata.name} has no hold`;
      else if (uuid && uuid !== status?.uuid)
        yield `the rule ${rule.metadata.name} stays on its successor ${uuid}`;
    }
    for (const status of statusesOf(snapshot)) {
      if (holdsInForce(status).length === 0 || snapshot.settings.mode === 'observe') continue;
      const names = [...published].filter(([, uuid]) => uuid === status.uuid).map(([name]) => name);
      for (const name of names.filter((name) => !ours.some((rule) => selectedBy(rule) === name)))
        yield `${status.uuid} is held, and no rule covers its name ${name}`;
    }
  },
};

/** A NoSchedule rule may come before a reported fault's hold, and outlast the Node of a held GPU. */
function hasGrounds(rule: DeviceTaintRule, status: GpuStatus, snapshot: Snapshot): boolean {
  if (holdsInForce(status).length > 0) return true;
  const hasCause = onRecord(status).holds.length > 0 || hasFault(rule, status, snapshot);
  return hasCause && rule.spec.taint.effect === 'NoSchedule';
}

/** The stored report has it, or the controller may have yet to hear that it is over. */
function hasFault({ spec }: DeviceTaintRule, { uuid, node }: GpuStatus, snapshot: Snapshot) {
  const report = snapshot.gpuNodes.find(({ metadata }) => metadata.name === node)?.status;
  const ofGpu = report?.gpus.find((gpu) => gpu.uuid === uuid)?.findings ?? [];
  const recent = (cardOf(snapshot, uuid)?.faults ?? []).filter(
    ({ curedAt = Infinity }) => snapshot.now - curedAt < REPORTING_MS,
  );
  return [...ofGpu, ...(report?.findings ?? []), ...recent].some(
    ({ reason }) => reason === spec.taint.value,
  );
}

/** A name that is still to come, or that went with its Node, only keeps new pods away. */
function mayName(rule: DeviceTaintRule, status: GpuStatus): boolean {
  const isAmong = (devices: Device[]) => devices.map(deviceKey).includes(selectedBy(rule));
  if (isAmong(status.devices)) return true;
  const isOfItsMinor =
    status.vendor === 'AMD'
      ? new RegExp(`/${status.node}/gpu-\\d+-${status.minor}$`).test(selectedBy(rule))
      : `${selectedBy(rule)}-`.includes(`/${status.node}/gpu-${status.minor}-`);
  const isExpected = isOfItsMinor || isAmong(onRecord(status).devices);
  return isExpected && rule.spec.taint.effect === 'NoSchedule';
}
