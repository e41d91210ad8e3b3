import { hash } from 'node:crypto';
import { ExpectedError } from '../../../model/errors.ts';
import { gpuName } from '../../../model/gpu-uuid.ts';
import { withFallback } from '../../../model/open-enum.ts';
import { REASONS, type Reason } from '../../../model/reasons.ts';
import type { DeviceTaintRule } from '../../../model/resources/dra.ts';
import {
  deviceKey,
  GPU_LABEL,
  holdsInForce,
  NODE_ANNOTATION,
  type Device,
  type GpuStatus,
} from '../../../model/resources/gpu.ts';
import type { Hold } from '../../../model/resources/hold.ts';
import { MANAGED_BY_LABEL, MANAGER } from '../../../model/resources/metadata.ts';

const KEY_BY_OWNER = withFallback<Hold['owner'], string>(
  {
    Check: 'unhealthy',
    NodeCheck: 'unhealthy',
    Attach: 'attaching',
    Detach: 'detaching',
    Person: 'maintenance',
  },
  'unhealthy',
);

export interface DesiredRule {
  name: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  device: Device;
  taint: { key: string; value: string; effect: 'NoSchedule' | 'NoExecute' };
}

export function isForcing({ action, evictingSince }: Hold): boolean {
  return action === 'ForceEvict' && evictingSince !== undefined;
}

export function taintKey({ owner }: Pick<Hold, 'owner'>): string {
  return `gpuwarden.dev/${KEY_BY_OWNER[owner]}`;
}

/** The fault that a rule is for. Nothing for a drain, an attach or a detach, or once it is deleted. */
export function faultOfRule({ metadata, spec: { taint } }: DeviceTaintRule): Reason | undefined {
  if (metadata.deletionTimestamp || taint.key !== taintKey({ owner: 'Check' })) return undefined;
  return REASONS.find((reason) => reason === taint.value);
}

/** One rule for each device name and taint key, from the holds and the names alone. */
export function desiredRules(status: GpuStatus, { evictByRule = true } = {}): DesiredRule[] {
  // Holds are stored strongest first, and the strongest sets the taint for its key.
  const holds = (status.onDeletedNode?.holds ?? holdsInForce(status)).toSorted(
    (a, b) => Number(isForcing(b)) - Number(isForcing(a)),
  );
  const strongestPerKey = holds.filter(
    (hold) => holds.find((other) => taintKey(other) === taintKey(hold)) === hold,
  );
  // No slice confirms these names, so nothing is evicted from them.
  const expected = (status.onDeletedNode?.devices ?? status.namesAhead?.devices ?? []).filter(
    (name) => !status.devices.some((device) => deviceKey(device) === deviceKey(name)),
  );
  return strongestPerKey.flatMap((hold) => {
    const effect = evictByRule && isForcing(hold) ? 'NoExecute' : 'NoSchedule';
    return [
      ...status.devices.map((device) => ruleFor(status, hold, device, effect)),
      ...expected.map((device) => ruleFor(status, hold, device, 'NoSchedule')),
    ];
  });
}

function ruleFor(
  { uuid, node }: GpuStatus,
  hold: Hold,
  device: Device,
  effect: DesiredRule['taint']['effect'],
): DesiredRule {
  // A selector that lacks one of the three matches a whole node, or the whole cluster.
  if (!device.driver || !device.pool || !device.device) {
    throw new ExpectedError(
      `refusing to taint ${deviceKey(device)}: a rule needs a driver, a pool and a device`,
    );
  }
  const place = hash('sha256', deviceKey(device)).slice(0, 10);
  return {
    name: `${gpuName(uuid)}-${KEY_BY_OWNER[hold.owner]}-${place}`,
    labels: { [MANAGED_BY_LABEL]: MANAGER, [GPU_LABEL]: gpuName(uuid) },
    annotations: { [NODE_ANNOTATION]: node },
    device,
    taint: { key: taintKey(hold), value: hold.reason, effect },
  };
}
