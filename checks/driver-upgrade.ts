import { DRIVER_UPGRADE_LABEL, isMigChange, upgradeActivity } from '../model/driver-upgrade.ts';
import { observe, type Finding, type Observation } from '../model/finding.ts';
import { msSince } from '../model/time.ts';

export interface DriverUpgrade {
  step: string;
  since: string;
}

/** For each GPU and order. The node's own finding says which of the two it is. */
export const UPGRADE_UNDER_WAY = observe(
  'driver',
  'DriverUpgrade',
  'The GPU Operator is upgrading the driver or changing MIG',
);

export function checkDriverUpgrade(
  { step, since }: DriverUpgrade,
  timeoutMs: number,
  now: number,
): Finding[] {
  const evidence = step.includes('=') ? step : `${DRIVER_UPGRADE_LABEL}=${step}`;
  const activity = `The GPU Operator is ${upgradeActivity(step)}`;
  const underWay = { ...UPGRADE_UNDER_WAY, message: activity, evidence, since };
  const hasFailed = step === 'upgrade-failed';
  if (!hasFailed && msSince(since, now) < timeoutMs) return [underWay];
  const subject = `The ${isMigChange(step) ? 'MIG change' : 'driver upgrade'} that began at ${since}`;
  const message = hasFailed ? `${subject} has failed` : `${subject} is still at ${step}`;
  const overrun: Observation = observe('driver', 'DriverUpgradeOverrun', message, evidence);
  return [{ ...overrun, since }, underWay];
}
