import { DRIVER_UPGRADE_LABEL } from '../model/driver-upgrade.ts';
import { observe, type Finding, type Observation } from '../model/finding.ts';
import { msSince } from '../model/time.ts';

export interface DriverUpgrade {
  step: string;
  since: string;
}

export const UPGRADE_UNDER_WAY = observe(
  'driver',
  'DriverUpgrade',
  'The GPU Operator is upgrading the driver',
);

export function checkDriverUpgrade(
  { step, since }: DriverUpgrade,
  timeoutMs: number,
  now: number,
): Finding[] {
  const evidence = `${DRIVER_UPGRADE_LABEL}=${step}`;
  const underWay = { ...UPGRADE_UNDER_WAY, evidence, since };
  const hasFailed = step === 'upgrade-failed';
  if (!hasFailed && msSince(since, now) < timeoutMs) return [underWay];
  const message = hasFailed
    ? `The driver upgrade that began at ${since} has failed`
    : `The driver upgrade that began at ${since} is still at ${step}`;
  const overrun: Observation = observe('driver', 'DriverUpgradeOverrun', message, evidence);
  return [{ ...overrun, since }, underWay];
}
