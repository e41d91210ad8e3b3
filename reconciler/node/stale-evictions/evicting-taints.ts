import type { DeviceTaintRule, ResourceSlice } from '../../../model/resources/dra.ts';
import type { Device } from '../../../model/resources/gpu.ts';

/** The devices that a NoExecute taint is on. A part that is left out matches all. */
export type TaintScope = Partial<Record<keyof Device, unknown>>;

/** Its other selectors could only narrow it, so this never misses a device. */
export function scopesOfRule(rule: DeviceTaintRule | undefined): TaintScope[] {
  if (rule?.spec.taint.effect !== 'NoExecute') return [];
  const { driver, pool, device } = rule.spec.deviceSelector ?? {};
  return [{ driver, pool, device }];
}

export function scopesOfSlice(slice: ResourceSlice | undefined): TaintScope[] {
  return (slice?.spec.devices ?? [])
    .filter(({ taints }) => taints?.some(({ effect }) => effect === 'NoExecute'))
    .map(({ name }) => ({ driver: slice?.spec.driver, pool: slice?.spec.pool.name, device: name }));
}

export function coversAny(taints: TaintScope[], devices: Device[]): boolean {
  return devices.some((device) => taints.some((taintScope) => covers(taintScope, device)));
}

function covers(taintScope: TaintScope, device: Device): boolean {
  return (['driver', 'pool', 'device'] as const).every(
    (part) => (taintScope[part] ?? device[part]) === device[part],
  );
}
