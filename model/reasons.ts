// Every reason that a finding or a hold can have. A finding's row goes in its topic's file in reasons/.
import { withFallback } from './open-enum.ts';
import { ADAPTER_HEALTH_REASONS } from './reasons/adapter-health.ts';
import { CLOCK_REASONS } from './reasons/clocks.ts';
import { DRIVER_REASONS } from './reasons/driver.ts';
import { DRIVER_RESET_REASONS } from './reasons/driver-resets.ts';
import { ERROR_COUNT_REASONS } from './reasons/error-counts.ts';
import { FAN_AND_POWER_REASONS } from './reasons/fans-and-power.ts';
import { INFINIBAND_REASONS } from './reasons/infiniband.ts';
import { MEMORY_AND_DISK_REASONS } from './reasons/memory-and-disks.ts';
import { MEMORY_REASONS } from './reasons/memory.ts';
import { MONITORING_REASONS } from './reasons/monitoring.ts';
import { NVLINK_REASONS } from './reasons/nvlink.ts';
import { PCIE_REASONS } from './reasons/pcie.ts';
import { RECOVERY_REASONS } from './reasons/recovery.ts';
import { UNKNOWN, type ReasonRow } from './reasons/row.ts';
import { TEST_REASONS } from './reasons/tests.ts';
import { VISIBILITY_REASONS } from './reasons/visibility.ts';
import { WORKLOAD_REASONS } from './reasons/workloads.ts';
import { XID_REASONS } from './reasons/xids.ts';

export { FAULT_CLASSES, type FaultClass } from './reasons/row.ts';

const ROWS = {
  ...XID_REASONS,
  ...RECOVERY_REASONS,
  ...DRIVER_RESET_REASONS,
  ...MEMORY_REASONS,
  ...ERROR_COUNT_REASONS,
  ...CLOCK_REASONS,
  ...PCIE_REASONS,
  ...NVLINK_REASONS,
  ...INFINIBAND_REASONS,
  ...FAN_AND_POWER_REASONS,
  ...VISIBILITY_REASONS,
  ...MEMORY_AND_DISK_REASONS,
  ...ADAPTER_HEALTH_REASONS,
  ...DRIVER_REASONS,
  ...WORKLOAD_REASONS,
  ...TEST_REASONS,
  ...MONITORING_REASONS,
};

export type Reason = keyof typeof ROWS;
export const REASONS = Object.keys(ROWS) as [Reason, ...Reason[]];

export type PolicyRow = Required<ReasonRow>;

function withDefaults({
  health,
  remedy,
  action,
  holdsInTraining = false,
  faultClass = 'Hardware',
  meaning,
  nextStep,
}: ReasonRow): PolicyRow {
  return { health, remedy, action, holdsInTraining, faultClass, meaning, nextStep };
}

/** The default policy: what follows from each reason. */
export const POLICY_TABLE = withFallback(
  Object.fromEntries(REASONS.map((reason) => [reason, withDefaults(ROWS[reason])])) as Record<
    Reason,
    PolicyRow
  >,
  withDefaults({
    ...UNKNOWN,
    meaning: 'Another release of gpuwarden made this finding, and this one does not know it.',
    nextStep: 'Read its message, or look up the reason in the manual of the release that made it.',
  }),
);

/** Reasons for holds that no single finding causes. */
export const HOLD_ONLY_REASONS = {
  Attaching: 'The GPU has just been attached and is not checked and published yet.',
  Detaching: 'The GPU is being returned to the fabric.',
  Maintenance: 'A person has drained the GPU, or its node.',
  NodeMaintenance: 'The Node has one of the conditions of `--maintenance-conditions`.',
  SwappedOut:
    'The GPU was replaced after it was lost or failed a reset. It counts as bad until `--swap-quarantine` has passed.',
  NodeReboot:
    'Another GPU of the node needs a reboot, so all its GPUs are drained before `--reboot-command` runs.',
  Retesting:
    'The GPU has been repaired, and must pass its active checks before it returns to service.',
  Acceptance:
    'The GPU is new, is back from repair or was undrained with `--after-check`, and must pass its active checks before it takes work.',
  RepeatOffender: 'The GPU has had too many hardware faults. Only a person can release it.',
};

export type HoldReason = Reason | keyof typeof HOLD_ONLY_REASONS;
export const HOLD_REASONS = [...REASONS, ...Object.keys(HOLD_ONLY_REASONS)] as [
  HoldReason,
  ...HoldReason[],
];

export function isLoss(reason: HoldReason): boolean {
  return reason in POLICY_TABLE && POLICY_TABLE[reason as Reason].health === 'Lost';
}
