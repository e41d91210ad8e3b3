// What a Node's taints say that AMD's GPU Operator is doing to its driver. No label says it.
import type { UpgradeStep } from '../../../model/readings.ts';
import type { NodeTaints, VendorOperator } from '../../vendor-profile.ts';

const UPGRADE_TAINT = 'amd-gpu-driver-upgrade';
/** People set it for the Device Config Manager, which reloads the driver for a new memory mode. */
const PARTITION_TAINT = 'amd-dcm';

function stepIn(taints: NodeTaints): string | undefined {
  return [UPGRADE_TAINT, PARTITION_TAINT].find((step) => taints?.some(({ key }) => key === step));
}

export const AMD_OPERATOR: VendorOperator = {
  name: "AMD's GPU Operator",
  upgradeStep: (_, taints) => stepIn(taints),
  // It keeps pods away with its taint, and counts on no cordon.
  isInUpgrade: () => false,
  activityAt: (step) =>
    step === PARTITION_TAINT ? 'changing the partitions' : 'upgrading the driver',
};

export function describeUpgradeStep(step: string): UpgradeStep {
  return {
    name: step,
    activity: `${AMD_OPERATOR.name} is ${AMD_OPERATOR.activityAt(step)}`,
    change: step === PARTITION_TAINT ? 'change of partitions' : 'driver upgrade',
    label: step,
    hasFailed: false,
  };
}
