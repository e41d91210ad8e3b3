import { observe } from '../../model/finding.ts';
import { msSince } from '../../model/time.ts';
import { finding, nodeCheck } from '../check.ts';

/** For each GPU and order. The node's own finding says which of the two it is. */
export const UPGRADE_UNDER_WAY = observe(
  'driver',
  'DriverUpgrade',
  'The GPU Operator is upgrading the driver or changing MIG',
);

export const driverUpgrade = nodeCheck({
  name: 'driver-upgrade',
  group: 'driver',
  reads: "The GPU Operator's labels on the Node",
  needs: ['driverUpgrade'],
  reasons: ['DriverUpgrade', 'DriverUpgradeOverrun'],
  evaluate({ driverUpgrade: { underWay, now } }, { settings }) {
    if (!underWay) return [];
    const { step, since } = underWay;
    const upgrade = { ...finding('DriverUpgrade', step.activity, step.label), since };
    const isOverdue = msSince(since, now) >= (settings.driverUpgradeTimeout ?? Infinity);
    if (!step.hasFailed && !isOverdue) return [upgrade];
    const state = step.hasFailed ? 'has failed' : `is still at ${step.name}`;
    const message = `The ${step.change} that began at ${since} ${state}`;
    return [{ ...finding('DriverUpgradeOverrun', message, step.label), since }, upgrade];
  },
});
