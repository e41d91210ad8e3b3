import type { DeviceTaintRule, ResourceSlice } from '../../../model/resources/dra.ts';
import type { Device } from '../../../model/resources/gpu.ts';

/** The devices that a NoExecute taint is on. A part that is left out matches all. */
export type Reach = Partial<Record<keyof Device, unknown>>;

/** Its other selectors could only narrow it, so this never misses a device. */
export function reachOfRule(rule: DeviceTaintRule | undefined): Reach[] {
  if (rule?.spec.taint.effect !== 'NoExecute') return [];
  const { driver, pool, device } = rule.spec.deviceSelector ?? {};
  return [{ driver, pool, device }];
}

export function reachOfSlice(slice: ResourceSlice | undefined): Reach[] {
  return (slice?.spec.devices ?? [])
    .filter(({ taints }) => taints?.some(({ effect }) => effect === 'NoExecute'))
    .map(({ name }) => ({ driver: slice?.spec.driver, pool: slice?.spec.pool.name, device: name }));
}

export function reachesAny(taints: Reach[], devices: Device[]): boolean {
  return devices.some((device) => taints.some((reach) => reaches(reach, device)));
}

function reaches(reach: Reach, device: Device): boolean {
  return (['driver', 'pool', 'device'] as const).every(
    (part) => (reach[part] ?? device[part]) === device[part],
  );
}
