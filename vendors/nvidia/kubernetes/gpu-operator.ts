// What a Node's labels say that the GPU Operator is doing to its driver.
import type { UpgradeStep } from '../../../model/readings.ts';

export const DRIVER_UPGRADE_LABEL = 'nvidia.com/gpu-driver-upgrade-state';
export const MIG_STATE_LABEL = 'nvidia.com/mig.config.state';

const DEPLOY_LABEL_PREFIX = 'nvidia.com/gpu.deploy.';
/** The driver manager appends this to any value but `true`, which it replaces. */
const PAUSED = 'paused-for-driver-upgrade';

// Every node gets `upgrade-required` at once, and then waits for its turn, which can take days.
const AT_REST = ['', 'upgrade-required', 'upgrade-done'];
/** These have no time limit, and work runs on the old driver throughout. */
const WAITING_FOR_WORK = ['wait-for-jobs-required', 'node-maintenance-required'];
/** The MIG manager resets GPUs, which any probe can prevent. Its `failed` stays, and is no change. */
const CHANGING_MIG = ['pending', 'rebooting'];

type Labels = Record<string, string> | undefined;

/**
 * Set while the driver has to be left alone: the step of the GPU Operator's upgrade, or else the
 * `label=value` that shows a restart of the driver's pod or a change of MIG.
 */
export function driverUpgradeStep(labels: Labels = {}): string | undefined {
  const step = labels[DRIVER_UPGRADE_LABEL] ?? '';
  if (!AT_REST.includes(step) && !WAITING_FOR_WORK.includes(step)) return step;
  const sign =
    Object.keys(labels).find(
      (key) => key.startsWith(DEPLOY_LABEL_PREFIX) && labels[key]?.includes(PAUSED),
    ) ?? (CHANGING_MIG.includes(labels[MIG_STATE_LABEL] ?? '') ? MIG_STATE_LABEL : undefined);
  return sign && `${sign}=${labels[sign]}`;
}

/** Whether the GPU Operator has begun on the node, even if it only waits for work to end. */
export function isInUpgrade(labels: Labels): boolean {
  const step = labels?.[DRIVER_UPGRADE_LABEL] ?? '';
  return WAITING_FOR_WORK.includes(step) || driverUpgradeStep(labels) !== undefined;
}

function isMigChange(step: string): boolean {
  return step.startsWith(`${MIG_STATE_LABEL}=`);
}

/** What the GPU Operator is doing at a step. */
export function upgradeActivity(step: string): string {
  return isMigChange(step) ? 'changing the MIG configuration' : 'upgrading the driver';
}

export function describeUpgradeStep(step: string): UpgradeStep {
  return {
    name: step,
    activity: `The GPU Operator is ${upgradeActivity(step)}`,
    change: isMigChange(step) ? 'MIG change' : 'driver upgrade',
    label: step.includes('=') ? step : `${DRIVER_UPGRADE_LABEL}=${step}`,
    hasFailed: step === 'upgrade-failed',
  };
}
