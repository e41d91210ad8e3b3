import * as z from 'zod';
import type { Observation } from './finding.ts';
import { ACTIONS, type Action } from './health.ts';
import { POLICY_TABLE, REASONS, type Reason } from './reasons.ts';
import { CUSTOM_CHECK_NAME } from './settings/custom-checks.ts';

const NOT_A_GPU_FAULT: Reason[] = [
  'KernelLogUnreadable',
  'ProcessesUnreadable',
  'SysfsUnreadable',
  'CustomCheckError',
  'AllocationsUnreadable',
  'PrepareBlocked',
];

// Not knowing must never take a GPU out, whatever the settings say, and a stale eviction only taints.
export const OVERRIDABLE_REASONS = REASONS.filter(
  (reason) =>
    POLICY_TABLE[reason].health !== 'Unknown' &&
    !NOT_A_GPU_FAULT.includes(reason) &&
    reason !== 'StaleEviction',
);

const action = z.enum(ACTIONS, { error: `allowed: ${ACTIONS.join(', ')}` });

function overrides(keys: RegExp, allowed: string) {
  return z
    .record(z.string(), action, { error: `allowed: a map to actions from ${allowed}` })
    .superRefine((map, context) => {
      for (const key of Object.keys(map).filter((key) => !keys.test(key))) {
        context.addIssue({ code: 'custom', path: [key], message: `allowed keys: ${allowed}` });
      }
    })
    .meta({ propertyNames: { pattern: keys.source } })
    .default({});
}

export const policySchema = z.strictObject(
  {
    reasons: overrides(
      new RegExp(`^(${OVERRIDABLE_REASONS.join('|')})$`),
      OVERRIDABLE_REASONS.join(', '),
    ),
    xids: overrides(/^[1-9]\d*$/, 'Xid numbers'),
    customChecks: overrides(CUSTOM_CHECK_NAME, 'names of custom checks'),
  },
  { error: 'allowed: a map with the keys reasons, xids and customChecks' },
);

export type Policy = z.infer<typeof policySchema>;

export const PROFILES = ['default', 'training'] as const;

interface ProfiledPolicy {
  profile: (typeof PROFILES)[number];
  policy: Policy;
}

/** An override for the Xid or custom check wins over one for the reason, which wins over the default. */
export function actionFor({ reason, xid, customCheck = '' }: Observation, policy: Policy): Action {
  if (!OVERRIDABLE_REASONS.includes(reason)) return POLICY_TABLE[reason].action;
  const byXid = xid === undefined ? undefined : policy.xids[xid];
  const byName = Object.hasOwn(policy.customChecks, customCheck)
    ? policy.customChecks[customCheck]
    : undefined;
  return byXid ?? byName ?? policy.reasons[reason] ?? POLICY_TABLE[reason].action;
}

/** Whether the profile asks for a hold that the default action does not. An override wins. */
export function isHeldByProfile(
  finding: Observation,
  { profile, policy }: ProfiledPolicy,
): boolean {
  const { holdsInTraining } = POLICY_TABLE[finding.reason];
  return profile === 'training' && holdsInTraining && !isOverridden(finding, policy);
}

export function isOverridden({ reason, xid }: Observation, policy: Policy): boolean {
  return reason in policy.reasons || (xid !== undefined && xid in policy.xids);
}
