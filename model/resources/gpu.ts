import * as z from 'zod';
import { evidenceSchema } from '../evidence.ts';
import { findingSchema } from '../finding.ts';
import { ACTIONS, HEALTHS, REMEDIES } from '../health.ts';
import { isolationSchema } from '../isolation.ts';
import { isKnown, openEnum, withFallback } from '../open-enum.ts';
import { FAULT_CLASSES, HOLD_REASONS } from '../reasons.ts';
import { DAY } from '../time.ts';
import { driverTaintSchema } from './dra.ts';
import { metadataSchema, timestamp, type ResourceKind } from './metadata.ts';
import { writtenTime } from './written-time.ts';

/** On a DeviceTaintRule: the name of its Gpu. */
export const GPU_LABEL = 'gpuwarden.dev/gpu';
export const RETIRED_LIFE_MS = 30 * DAY;
/** How long a held GPU keeps its rules after its Node is deleted. Each rule slows the scheduler. */
export const RULES_WITHOUT_NODE_MS = DAY;

const deviceSchema = z.object({ driver: z.string(), pool: z.string(), device: z.string() });

const OWNERS = ['Check', 'NodeCheck', 'Attach', 'Detach', 'Person'] as const;

const holdSchema = z.object({
  owner: openEnum(OWNERS),
  reason: openEnum(HOLD_REASONS),
  action: openEnum(ACTIONS),
  remedy: openEnum(REMEDIES),
  budget: openEnum(FAULT_CLASSES).optional().describe('Absent for holds that are exempt.'),
  message: z.string(),
  since: timestamp,
  evictingSince: timestamp.optional().describe('Set while there are pods to remove.'),
  needsNvLinks: z
    .boolean()
    .optional()
    .describe('It is for an NVLink fault, and ends only with the links up.'),
});

const deferralSchema = z.object({
  reason: openEnum(HOLD_REASONS),
  action: openEnum(ACTIONS).describe('What the policy asks for.'),
  cause: openEnum([
    'ObserveMode',
    'TaintingOff',
    'EvictingOff',
    'History',
    'Budget',
    'EvictionRate',
    'CannotTaint',
    'Paused',
    'Silenced',
  ]),
  budget: openEnum(FAULT_CLASSES).optional(),
  since: timestamp,
});

/** Steps that a reset and a detach both go through before the agent gets its order. */
export const CLEARANCE_STEPS = [
  'WaitForAgent',
  'WaitForTaint',
  'WaitForClaims',
  'WaitForHolders',
] as const;

/** The bookkeeping of something that takes several steps, and can wait or fail at each. */
export const progressShape = {
  message: z.string().describe('What it is doing, or what blocks it.'),
  startedAt: timestamp,
  stepStartedAt: timestamp,
  failures: z.int().optional(),
  retryAt: timestamp.optional(),
};

export const REPAIR_STEPS = [
  ...CLEARANCE_STEPS,
  'ResettingOff',
  'Withheld',
  'Reset',
  'Recheck',
  'Retest',
  'Failed',
  'RetestFailed',
] as const;

const repairSchema = z.object({
  step: openEnum(REPAIR_STEPS),
  bootId: z.string(),
  blockedTries: z
    .int()
    .optional()
    .describe('Orders that the GPU stayed in use for, with no workload on it.'),
  daemonsSince: timestamp
    .optional()
    .describe('Since when only daemons that are never stopped have been in the way.'),
  isBlocked: z
    .boolean()
    .optional()
    .describe('It has failed because of the host, so another GPU would do no better.'),
  ...progressShape,
});

const rebootRequestSchema = z.object({
  state: openEnum(['Open', 'Rebooted']).describe('One incident asks for one reboot only.'),
  reason: openEnum([...HOLD_REASONS, 'ResetFailed']),
  message: z.string(),
  bootId: z.string(),
  since: timestamp,
});

const checkResultSchema = z.object({
  name: z.string(),
  checkUid: z.string(),
  result: openEnum(['pass', 'fail', 'error']).describe('error: the tool could not run.'),
  message: z.string(),
  job: z.string(),
  startedAt: timestamp,
  endedAt: timestamp,
  failure: z
    .object({ message: z.string(), since: timestamp, lastSeen: timestamp })
    .optional()
    .describe('Set from a fail until the next pass. An error changes nothing.'),
});

const pluginRestartSchema = z.object({
  since: timestamp,
  isForced: z.boolean().optional().describe('The plugin itself may be what was wrong.'),
  message: z.string().describe('What it is doing, or what blocks it.'),
  pods: z
    .array(z.string())
    .optional()
    .describe("UIDs of the plugin's pods that are deleted for it."),
});

const loggedFaultSchema = z.object({
  finding: findingSchema,
  agentSince: timestamp.describe('The bootSeenAt of the report that last had it.'),
  endedAt: z.int().optional().describe("The kernel log's sequence number when it ended."),
});

const unactedSchema = z.object({
  reason: openEnum(HOLD_REASONS),
  loggedAt: timestamp,
  pods: z.array(z.string()).describe('Those that had the GPU then, by UID or else by name.'),
});

export const gpuSpecSchema = z.object({
  maintenance: z
    .object({ reason: z.string(), until: writtenTime.optional() })
    .optional()
    .describe('Drains the GPU and keeps it out of service.'),
  releasedAt: writtenTime
    .optional()
    .describe('Acknowledges all evidence up to this time, and ends the holds that it caused.'),
});

const statusOnNodeSchema = z.object({
  uuid: z.string(),
  node: z.string(),
  pciAddress: z.string().optional(),
  minor: z.int().optional(),
  model: z.string().optional(),
  fabricDevice: z.string().optional().describe("The fabric's id for it."),
  devices: z.array(deviceSchema).describe('Its last known DRA names, MIG devices included.'),
  namesAhead: z
    .object({
      minor: z.int().describe('The last that its names bore out.'),
      devices: z.array(deviceSchema),
      publishedSince: timestamp.optional(),
    })
    .optional()
    .describe(
      'For a held GPU that is named by its minor: the names that a new minor will give it.',
    ),
  isolation: isolationSchema.optional().describe('How a hold keeps pods off it.'),
  driverTaints: z
    .array(driverTaintSchema)
    .optional()
    .describe(
      "What NVIDIA's DRA driver has put on its devices. These start no hold, and prolong none.",
    ),
  replaces: z
    .string()
    .optional()
    .describe('The UUID whose place it is taking, at another address.'),
  health: openEnum(HEALTHS),
  remedy: openEnum(REMEDIES),
  action: openEnum(ACTIONS).optional().describe('Of the strongest hold.'),
  reason: openEnum([...HOLD_REASONS, 'Retired'])
    .optional()
    .describe('Of the strongest hold, else the worst finding.'),
  findings: z.array(findingSchema),
  holds: z.array(holdSchema),
  deferred: z.array(deferralSchema).describe('Actions the policy asks for that are not in force.'),
  pods: z.array(z.string()).describe('Those that it is allocated to, as namespace/name.'),
  evicted: z
    .array(z.object({ pod: z.string(), reason: openEnum(HOLD_REASONS), at: timestamp }))
    .optional()
    .describe('The last pods that left while a hold was removing them.'),
  outage: z
    .object({
      reason: openEnum(HOLD_REASONS),
      since: timestamp,
      devices: z.array(deviceSchema).optional().describe('The names that it has had throughout.'),
    })
    .optional()
    .describe('The hold with which it went out of service, until it is back.'),
  repair: repairSchema.optional(),
  pluginRestart: pluginRestartSchema
    .optional()
    .describe("Set from a repair until NVIDIA's plugin has been made to forget the fault."),
  rebootRequest: rebootRequestSchema.optional(),
  checks: z.array(checkResultSchema).optional().describe('The last result of each ActiveCheck.'),
  evidence: z
    .array(evidenceSchema.extend({ node: z.string(), pciAddress: z.string() }))
    .optional()
    .describe('On its latest incidents, for a return to the vendor.'),
  evictionBlocker: z.object({ message: z.string(), since: timestamp }).optional(),
  lastEvictionAt: timestamp.optional().describe('When a check last started evicting from it.'),
  kernelLog: z
    .object({
      bootId: z.string(),
      gpu: z.array(loggedFaultSchema),
      node: z.array(loggedFaultSchema),
    })
    .optional()
    .describe("This boot's logged faults, so that a line that is read again counts once."),
  unacted: z.array(unactedSchema).optional().describe('Logged faults that no hold met at once.'),
  lastingFaults: z
    .array(z.object({ reason: openEnum(HOLD_REASONS), since: timestamp }))
    .optional()
    .describe('When it first reported what it reports in every boot.'),
  nodeDrain: z
    .object({ nodeUid: z.string(), reason: z.string(), until: z.string().optional() })
    .optional()
    .describe("A person's drain of its node, to be put back on a Node that registers again."),
  faultTimes: z.array(timestamp),
  history: z.array(z.object({ at: timestamp, event: z.string(), message: z.string() })),
  retiredAt: timestamp.optional().describe('Set once it has left its node.'),
});

export const gpuStatusSchema = statusOnNodeSchema.extend({
  onDeletedNode: statusOnNodeSchema
    .pick({
      ...{ pciAddress: true, devices: true, isolation: true, holds: true, deferred: true },
      ...{ repair: true, rebootRequest: true, outage: true, checks: true },
      ...{ kernelLog: true, unacted: true, nodeDrain: true },
    } as const)
    .optional()
    .describe('What is in force again if its Node, which was deleted, comes back.'),
});

const gpuSchema = z.object({
  metadata: metadataSchema,
  spec: gpuSpecSchema.optional(),
  status: gpuStatusSchema.optional(),
});

export type Device = z.infer<typeof deviceSchema>;
export type Hold = z.infer<typeof holdSchema>;
export type Deferral = z.infer<typeof deferralSchema>;
export type LoggedFault = z.infer<typeof loggedFaultSchema>;
export type Unacted = z.infer<typeof unactedSchema>;
export type Repair = z.infer<typeof repairSchema>;
export type RebootRequest = z.infer<typeof rebootRequestSchema>;
export type CheckResult = z.infer<typeof checkResultSchema>;
export type Progress = z.infer<z.ZodObject<typeof progressShape>>;
export type GpuStatus = z.infer<typeof gpuStatusSchema>;
export type Gpu = z.infer<typeof gpuSchema>;

export const GPUS: ResourceKind<Gpu> = {
  kind: 'Gpu',
  group: 'gpuwarden.dev',
  versions: ['v1alpha1'],
  plural: 'gpus',
  schema: gpuSchema,
};

const DEFERRAL_TEXTS: Record<Deferral['cause'], string> = {
  ObserveMode: 'the mode is observe',
  TaintingOff: 'tainting is switched off for this node',
  EvictingOff: 'evicting is switched off for this node',
  History:
    'the Xid is from before gpuwarden first saw the node or before a pod now on the GPU, and no live reading confirms it',
  Budget: 'as many GPUs are held as the budget allows',
  EvictionRate: 'evictions have started on too many nodes lately',
  Paused: 'the fleet is paused',
  Silenced: 'a GpuSilence covers it',
  CannotTaint: 'no ResourceSlice has named the GPU, and no device plugin offers it',
};

export const WHY_DEFERRED = withFallback(DEFERRAL_TEXTS, 'another release has deferred it');

export function deviceKey({ driver, pool, device }: Device): string {
  return `${driver}/${pool}/${device}`;
}

/** A retired GPU keeps its holds on record for its next node, but none of them acts. */
export function holdsInForce(status: GpuStatus | undefined): Hold[] {
  return status && !status.retiredAt ? status.holds : [];
}

export function needsCordon(status: GpuStatus | undefined): boolean {
  return status?.isolation?.mode === 'Cordon';
}

export function isAutomatic({ owner }: Pick<Hold, 'owner'>): boolean {
  return owner === 'Check' || owner === 'NodeCheck';
}

/** Any other hold is another release's. It keeps pods away, does no more, and waits for a person. */
export function isUnderstood({ owner, reason, action, remedy }: Hold): boolean {
  return (
    isKnown(OWNERS, owner) &&
    isKnown(HOLD_REASONS, reason) &&
    isKnown(ACTIONS, action) &&
    isKnown(REMEDIES, remedy)
  );
}

/** A GPU under such a hold is not known to be bad. */
export function isForAttachOrDetach({ owner }: Hold): boolean {
  return ['Attach', 'Detach'].includes(owner);
}

export function isForHardware(hold: Hold): boolean {
  return isAutomatic(hold) && hold.budget === 'Hardware';
}

/** Whether a brake, a silence or a value of another release keeps a hold from its full effect. */
export function isBraked(deferred: Deferral[], hold: Hold): boolean {
  if (!isUnderstood(hold)) return true;
  return (['Budget', 'History', 'Silenced'] as const).some((cause) =>
    findDeferral(deferred, hold.reason, cause),
  );
}

/** Whether the reset has worked, as far as the driver says. */
export function hasBeenReset(repair: Repair | undefined): boolean {
  return ['Recheck', 'Retest', 'RetestFailed'].includes(repair?.step ?? '');
}

export function hasHold(status: GpuStatus | undefined, reason: Hold['reason']): boolean {
  return holdsInForce(status).some((hold) => hold.reason === reason && isUnderstood(hold));
}

export function findDeferral(
  deferred: Deferral[],
  reason: Deferral['reason'],
  cause: Deferral['cause'],
): Deferral | undefined {
  return deferred.find((deferral) => deferral.reason === reason && deferral.cause === cause);
}
