import type { DeviceTaintRule } from '../../model/resources/dra.ts';
import { deviceKey, holdsInForce, type Device, type GpuStatus } from '../../model/resources/gpu.ts';
import {
  cardOf,
  isDrainedOnRequest,
  onRecord,
  publishedNames,
  selectedBy,
  statusesOf,
  statusOf,
  subjectOf,
  type Invariant,
  type Scene,
} from './scene.ts';

export const EXACT_RULES: Invariant = {
  title: 'A rule names one device, which is the held GPU',

  *onDeed(deed, scene) {
    if (deed.kind === 'Rule' && deed.after) {
      const selected = selectedBy(deed.after);
      const status = statusOf(scene, subjectOf(deed.after));
      if (selected.split('/').includes('')) yield `a rule selects all of ${selected}`;
      else if (!status || !mayName(deed.after, status))
        yield `a rule for ${subjectOf(deed.after)} selects ${selected}, which is no name of it`;
      else if (!hasGrounds(deed.after, status, scene))
        yield `${status.uuid} got a rule without a hold`;
    }
    if (deed.kind === 'Eviction') {
      const hasCause = (uuid: string) =>
        cardOf(scene, uuid)?.hasFailed ||
        isDrainedOnRequest(scene, uuid) ||
        scene.pods?.some(({ name, cameUnderNewName }) => name === deed.pod && cameUnderNewName);
      if (!deed.uuids.some(hasCause)) yield `pod ${deed.pod} was evicted from a healthy GPU`;
    }
  },

  *atRest(scene) {
    const published = publishedNames(scene);
    const ours = scene.rules.filter(subjectOf);
    for (const rule of ours) {
      const status = statusOf(scene, subjectOf(rule));
      const uuid = published.get(selectedBy(rule));
      if (holdsInForce(status).length === 0) yield `the rule ${rule.metadata.name} has no hold`;
      else if (uuid && uuid !== status?.uuid)
        yield `the rule ${rule.metadata.name} stays on its successor ${uuid}`;
    }
    for (const status of statusesOf(scene)) {
      if (holdsInForce(status).length === 0 || scene.settings.mode === 'observe') continue;
      const names = [...published].filter(([, uuid]) => uuid === status.uuid).map(([name]) => name);
      for (const name of names.filter((name) => !ours.some((rule) => selectedBy(rule) === name)))
        yield `${status.uuid} is held, and no rule covers its name ${name}`;
    }
  },
};

/** A NoSchedule rule may be written beside a fault's hold, and outlast the Node of a held GPU. */
function hasGrounds(rule: DeviceTaintRule, status: GpuStatus, scene: Scene): boolean {
  if (holdsInForce(status).length > 0) return true;
  const hasCause =
    onRecord(status).holds.length > 0 || cardOf(scene, status.uuid)?.fault !== undefined;
  return hasCause && rule.spec.taint.effect === 'NoSchedule';
}

/** A name that is still to come, or that went with its Node, only keeps new pods away. */
function mayName(rule: DeviceTaintRule, status: GpuStatus): boolean {
  const isAmong = (devices: Device[]) => devices.map(deviceKey).includes(selectedBy(rule));
  if (isAmong(status.devices)) return true;
  const isOfItsMinor = `${selectedBy(rule)}-`.includes(`/${status.node}/gpu-${status.minor}-`);
  const isExpected = isOfItsMinor || isAmong(onRecord(status).devices);
  return isExpected && rule.spec.taint.effect === 'NoSchedule';
}
