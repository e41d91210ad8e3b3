import * as z from 'zod';
import { evidenceSchema } from '../evidence.ts';
import { findingSchema } from '../finding.ts';
import { ACTIONS, HEALTHS, REMEDIES } from '../health.ts';
import { isolationSchema } from '../isolation.ts';
import { openEnum } from '../open-enum.ts';
import { HOLD_REASONS } from '../reasons.ts';
import { DAY } from '../time.ts';
import { acceptanceSchema } from './acceptance.ts';
import { driverTaintSchema } from './dra.ts';
import { deferralSchema, holdSchema, isUnderstood, type Hold } from './hold.ts';
import {
  conditionSchema,
  metadataSchema,
  timestamp,
  type KubeObject,
  type ResourceKind,
} from './metadata.ts';
import { pluginRestartSchema, rebootRequestSchema, repairSchema } from './repair.ts';
import { writtenTime } from './written-time.ts';

/** On a DeviceTaintRule: the name of its Gpu. */
export const GPU_LABEL = 'gpuwarden.dev/gpu';
/** On a DeviceTaintRule: the node of its GPU. */
export const NODE_ANNOTATION = 'gpuwarden.dev/node';
/** In its place during a rollback, on a rule that the earlier release would delete. */
export const KEPT_RULE_ANNOTATION = 'gpuwarden.dev/kept-on-node';
export const RETIRED_LIFE_MS = 30 * DAY;
/** How long a held GPU keeps its rules after its Node is deleted. Each rule slows the scheduler. */
export const RULES_WITHOUT_NODE_MS = DAY;

const deviceSchema = z.object({
  driver: z.string().describe('The DRA driver.'),
  pool: z.string().describe('The pool of its ResourceSlice.'),
  device: z.string().describe('Its name in that pool.'),
});

const checkResultSchema = z.object({
  name: z.string().describe('The name of the ActiveCheck.'),
  checkUid: z.string().describe('The UID of the ActiveCheck.'),
  result: openEnum(['pass', 'fail', 'error']).describe('error: the tool could not run.'),
  message: z.string().describe('What the tool reported.'),
  job: z.string().describe('The Job that ran it.'),
  startedAt: timestamp.describe('When the run started.'),
  endedAt: timestamp.describe('When the run ended.'),
  failure: z
    .object({ message: z.string(), since: timestamp, lastSeen: timestamp })
    .optional()
    .describe('Set from a fail until the next pass. An error changes nothing.'),
});

const loggedFaultSchema = z.object({
  finding: findingSchema,
  agentSince: timestamp.describe('The bootSeenAt of the report that last had it.'),
  endedAt: z.int().optional().describe("The kernel log's sequence number when it ended."),
});

const unactedSchema = z.object({
  reason: openEnum(HOLD_REASONS),
  loggedAt: timestamp,
  pods: z.array(z.string()).describe('The pods that had the GPU then, by UID or else by name.'),
});

export const gpuSpecSchema = z.object({
  maintenance: z
    .object({
      reason: z.string().describe('The reason, shown to other operators.'),
      until: writtenTime.optional().describe('When it ends by itself.'),
      evict: z.boolean().optional().describe('False: running pods may finish.'),
    })
    .optional()
    .describe('Drains the GPU and keeps it out of service.'),
  releasedAt: writtenTime
    .optional()
    .describe('Acknowledges all evidence up to this time, and ends the holds that it caused.'),
  afterCheck: z
    .string()
    .optional()
    .describe('Each new value keeps the GPU out until it has passed its active checks.'),
  runNow: z
    .record(z.string(), writtenTime)
    .optional()
    .describe('By the name of an ActiveCheck: it runs once after this time, even during a drain.'),
});

const statusOnNodeSchema = z.object({
  uuid: z.string().describe('Its UUID, as the driver gives it.'),
  node: z.string().describe('The node that it is on, or was last on.'),
  pciAddress: z.string().optional().describe('Its PCI address on that node.'),
  minor: z.int().optional().describe('The minor number of its device file.'),
  vendor: z.string().optional().describe('Its maker. Absent for NVIDIA.'),
  model: z.string().optional().describe('Its product name.'),
  serial: z.string().optional().describe('Its serial number.'),
  fabricDevice: z.string().optional().describe("The fabric's id for it."),
  devices: z.array(deviceSchema).describe('Its last known DRA names, partitions included.'),
  isPartitioned: z
    .boolean()
    .optional()
    .describe('Set if only partitions of it are published, and their names do not say so.'),
  namesAhead: z
    .object({
      minor: z.int().describe('The last minor that its names matched.'),
      devices: z.array(deviceSchema),
      publishedSince: timestamp.optional(),
    })
    .optional()
    .describe(
      'The names that a held GPU will get after its minor has changed. They are tainted in advance.',
    ),
  isolation: isolationSchema.optional().describe('How a hold keeps pods off it.'),
  profile: openEnum(['training'])
    .optional()
    .describe("Its node's profile, unless that is default."),
  driverTaints: z
    .array(driverTaintSchema)
    .optional()
    .describe("The DRA driver's own taints on its devices. They neither start nor extend a hold."),
  replaces: z
    .string()
    .optional()
    .describe('The UUID of the GPU that it replaces, which was at another PCI address.'),
  health: openEnum(HEALTHS).describe(
    'Healthy, Degraded, Unknown, Faulty or Lost: the worst of its findings.',
  ),
  remedy: openEnum(REMEDIES).describe('What it needs: None, Reset, Reboot or Replace.'),
  action: openEnum(ACTIONS)
    .optional()
    .describe('The action of the strongest hold, or Observe if all are deferred.'),
  reason: openEnum([...HOLD_REASONS, 'Retired'])
    .optional()
    .describe(
      'The reason of the strongest hold, else of a deferred one, else of the worst finding.',
    ),
  findings: z.array(findingSchema).describe('What the checks say about it now.'),
  holds: z.array(holdSchema).describe('What keeps it out of service, strongest first.'),
  deferred: z.array(deferralSchema).describe('Actions the policy asks for that are not in force.'),
  pods: z.array(z.string()).describe('The pods that it is allocated to, as namespace/name.'),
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
  repair: repairSchema.optional().describe('How far its reset has come.'),
  pluginRestart: pluginRestartSchema
    .optional()
    .describe(
      "Set after a repair, until the vendor's plugin has restarted and no longer marks the fault.",
    ),
  rebootRequest: rebootRequestSchema.optional().describe('Set if it needs a reboot of its node.'),
  checks: z.array(checkResultSchema).optional().describe('The last result of each ActiveCheck.'),
  acceptance: acceptanceSchema.optional().describe('What it has to pass before it takes work.'),
  afterCheck: z
    .object({ gpu: z.string().optional(), node: z.string().optional() })
    .optional()
    .describe("The last values of spec.afterCheck and of the Node's annotation that were obeyed."),
  heldInBoot: z
    .string()
    .optional()
    .describe('The boot in which it went out, if a check is required for its acceptance.'),
  evidence: z
    .array(evidenceSchema.extend({ node: z.string(), pciAddress: z.string() }))
    .optional()
    .describe('Readings and log lines of its latest incidents, for a return to the vendor.'),
  evictionBlocker: z
    .object({ message: z.string(), since: timestamp })
    .optional()
    .describe('What keeps a pod from being evicted.'),
  lastEvictionAt: timestamp.optional().describe('When a finding last started an eviction from it.'),
  kernelLog: z
    .object({
      bootId: z.string(),
      gpu: z.array(loggedFaultSchema),
      node: z.array(loggedFaultSchema),
    })
    .optional()
    .describe("This boot's logged faults, so that a line that is read again counts once."),
  unacted: z
    .array(unactedSchema)
    .optional()
    .describe('Logged faults that got no hold at once. They evict no pod that started later.'),
  lastingFaults: z
    .array(z.object({ reason: openEnum(HOLD_REASONS), since: timestamp }))
    .optional()
    .describe('Permanent faults, which it reports in every boot, and when each was first seen.'),
  nodeDrain: z
    .object({
      nodeUid: z.string(),
      reason: z.string(),
      until: z.string().optional(),
      evict: z.boolean().optional(),
      by: z.string().optional(),
    })
    .optional()
    .describe("A person's drain of its node, to be put back on a Node that registers again."),
  faultTimes: z
    .array(timestamp)
    .describe('When its last hardware faults began. Too many keep it out as a RepeatOffender.'),
  recoveredAt: z
    .array(timestamp)
    .optional()
    .describe("When its holds last ended after a recovery time. Each lengthens its node's next."),
  history: z
    .array(z.object({ at: timestamp, event: z.string(), message: z.string() }))
    .describe('Its last Events, oldest first.'),
  retiredAt: timestamp.optional().describe('Set once it has left its node.'),
});

const CONDITIONS = [
  'For `kubectl wait` and GitOps tools.',
  'Healthy: True if the health is Healthy, Unknown if it is Unknown, else False with the reason of the worst finding.',
  'Held: True while a hold is in force, with the reason of the strongest hold.',
  'Ready: True while the GPU is in service, even if it is Degraded.',
  'Ready is False if it is held, Faulty, Lost or retired, has a taint from the DRA driver, or waits for a restart of its plugin. Otherwise it is Unknown while the health is.',
  'Ready does not show a cordon of the node.',
].join(' ');

export const gpuStatusSchema = statusOnNodeSchema.extend({
  conditions: z
    .array(conditionSchema)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .optional()
    .describe(CONDITIONS),
  onDeletedNode: statusOnNodeSchema
    .pick({
      ...{ pciAddress: true, devices: true, isolation: true, holds: true, deferred: true },
      ...{ repair: true, rebootRequest: true, outage: true, checks: true },
      ...{ kernelLog: true, unacted: true, nodeDrain: true },
      ...{ acceptance: true, afterCheck: true, heldInBoot: true },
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
export type LoggedFault = z.infer<typeof loggedFaultSchema>;
export type Unacted = z.infer<typeof unactedSchema>;
export type CheckResult = z.infer<typeof checkResultSchema>;
export type GpuStatus = z.infer<typeof gpuStatusSchema>;
export type Gpu = z.infer<typeof gpuSchema>;

export const GPUS: ResourceKind<Gpu> = {
  kind: 'Gpu',
  group: 'gpuwarden.dev',
  versions: ['v1alpha1'],
  plural: 'gpus',
  schema: gpuSchema,
};

/** Nothing for someone else's rule, which may well have our common label. */
export function nodeOfRule({ metadata: { annotations } }: KubeObject): string | undefined {
  return annotations?.[NODE_ANNOTATION] ?? annotations?.[KEPT_RULE_ANNOTATION];
}

export function deviceKey({ driver, pool, device }: Device): string {
  return `${driver}/${pool}/${device}`;
}

/** A retired GPU keeps its holds on record for its next node, but none of them acts. */
export function holdsInForce(status: GpuStatus | undefined): Hold[] {
  return status && !status.retiredAt ? status.holds : [];
}

/** On a node, and with no hold. */
export function isInService(status: GpuStatus | undefined): boolean {
  return status !== undefined && !status.retiredAt && status.holds.length === 0;
}

export function needsCordon(status: GpuStatus | undefined): boolean {
  return status?.isolation?.mode === 'Cordon';
}

/** For a GPU on a cordoned node: a good one is lost once its work has ended. */
export function isStrandedByCordon({ holds, pods, retiredAt }: GpuStatus): boolean {
  return !retiredAt && holds.length + pods.length === 0;
}

export function hasHold(status: GpuStatus | undefined, reason: Hold['reason']): boolean {
  return holdsInForce(status).some((hold) => hold.reason === reason && isUnderstood(hold));
}

/** Whether a finding on this GPU uses its node's place in the node budget. */
export function usesNodeBudget(status: GpuStatus | undefined): boolean {
  return holdsInForce(status).some(({ wholeNode, budget }) => wholeNode && budget);
}
