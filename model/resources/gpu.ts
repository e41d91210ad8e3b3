import * as z from 'zod';
import { evidenceSchema } from '../evidence.ts';
import { findingSchema } from '../finding.ts';
import { ACTIONS, HEALTHS, REMEDIES } from '../health.ts';
import { isolationSchema } from '../isolation.ts';
import { openEnum } from '../open-enum.ts';
import { HOLD_REASONS } from '../reasons.ts';
import { DAY } from '../time.ts';
import { driverTaintSchema } from './dra.ts';
import { deferralSchema, holdSchema, isUnderstood, type Hold } from './hold.ts';
import { conditionSchema, metadataSchema, timestamp, type ResourceKind } from './metadata.ts';
import { pluginRestartSchema, rebootRequestSchema, repairSchema } from './repair.ts';
import { writtenTime } from './written-time.ts';

/** On a DeviceTaintRule: the name of its Gpu. */
export const GPU_LABEL = 'gpuwarden.dev/gpu';
/** On a DeviceTaintRule: the node of its GPU. */
export const NODE_ANNOTATION = 'gpuwarden.dev/node';
export const RETIRED_LIFE_MS = 30 * DAY;
/** How long a held GPU keeps its rules after its Node is deleted. Each rule slows the scheduler. */
export const RULES_WITHOUT_NODE_MS = DAY;

const deviceSchema = z.object({ driver: z.string(), pool: z.string(), device: z.string() });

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

export function hasHold(status: GpuStatus | undefined, reason: Hold['reason']): boolean {
  return holdsInForce(status).some((hold) => hold.reason === reason && isUnderstood(hold));
}
