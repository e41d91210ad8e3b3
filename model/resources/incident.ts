// The record of one fault. Lemons are judged from it, but no fault is acted on because of it.
import * as z from 'zod';
import { bugReportSchema } from '../evidence.ts';
import { ACTIONS, HEALTHS, REMEDIES } from '../health.ts';
import { openEnum, withFallback } from '../open-enum.ts';
import { HOLD_REASONS } from '../reasons.ts';
import { FAULT_CLASSES } from '../reasons/row.ts';
import { DAY } from '../time.ts';
import { deferralSchema } from './hold.ts';
import { metadataSchema, timestamp, type ResourceKind } from './metadata.ts';

/** Counted from an incident's end. */
export const INCIDENT_LIFE_MS = 90 * DAY;
export const MOST_INCIDENTS = 25_000;

const OUTCOME_TEXTS = {
  Reset: 'gpuwarden reset the GPU.',
  Rebooted: 'The node was rebooted.',
  Swapped: 'gpuwarden swapped the GPU through the fabric.',
  Recovered: 'The finding ended without a reset, reboot or swap by gpuwarden.',
  Released: 'A person acknowledged the fault.',
  Removed: 'The GPU or its node left the cluster.',
};
export type Outcome = keyof typeof OUTCOME_TEXTS;
const OUTCOMES = Object.keys(OUTCOME_TEXTS) as Outcome[];
export const OUTCOME_MEANINGS = withFallback(OUTCOME_TEXTS, 'Another release ended it.');

const findingSchema = z.object({
  reason: openEnum(HOLD_REASONS).describe('The reason of the finding or hold.'),
  xid: z.int().optional().describe('Its Xid.'),
  message: z.string().describe('What was found.'),
  since: timestamp.describe('When it was first found.'),
});

const stepSchema = z.object({
  at: timestamp.describe('When it happened.'),
  event: z.string().describe('What happened, as one word.'),
  message: z.string().describe('What happened, for people.'),
});

const ownerSchema = z.object({
  apiVersion: z.string().describe('Its group and version.'),
  kind: z.string().describe('Its kind, such as Job.'),
  name: z.string().describe('Its name.'),
  uid: z.string().describe('Its UID.'),
});

const podSchema = z.object({
  namespace: z.string().describe('Its namespace.'),
  name: z.string().describe('Its name.'),
  uid: z.string().optional().describe('Its UID, if it is known.'),
  owners: z
    .array(ownerSchema)
    .optional()
    .describe(
      'From its own owner up to the top owner. Absent if the pod was gone before it could be read.',
    ),
  seenAt: timestamp.describe('When it was first seen on the hardware during the incident.'),
  leftAt: timestamp.optional().describe('When it left, if that was during the incident.'),
  isEvicted: z.boolean().optional().describe('It left while a hold was removing it.'),
  wouldBeEvicted: z.boolean().optional().describe('Only observe mode kept it from being evicted.'),
});

const outageSchema = z.object({
  uuid: z.string().describe('The GPU.'),
  model: z.string().optional().describe('Its product name.'),
  since: timestamp.describe('When the time began.'),
  until: timestamp.optional().describe('When it ended.'),
});

const interventionSchema = z.object({
  at: timestamp.describe('When it took effect on this incident.'),
  action: openEnum(['Drain', 'Undrain', 'Silence', 'Pause', 'Reboot']).describe(
    'Drain, Undrain, Silence, Pause, or a Reboot that gpuwarden did not order.',
  ),
  by: z.string().optional().describe('The Kubernetes user, if gpuwarden was used to do it.'),
  comment: z.string().optional().describe('The reason that they gave.'),
});

export const incidentSpecSchema = z.object({
  node: z.string().describe('The node.'),
  uuid: z.string().optional().describe('The GPU. Absent for a fault of the node as a whole.'),
  serial: z.string().optional().describe("The GPU's serial number."),
  model: z.string().optional().describe("The product name of the GPU, or of the node's GPUs."),
  pciAddress: z.string().optional().describe("The GPU's PCI address."),
  bootId: z.string().optional().describe("The node's latest boot during the incident."),
  reason: openEnum(HOLD_REASONS).describe(
    'The reason of its first finding, or of a later and worse one: a fault of a degraded GPU, or its loss.',
  ),
  xid: z.int().optional().describe("That finding's Xid."),
  message: z.string().describe("That finding's message."),
  health: openEnum(HEALTHS).describe("That finding's health."),
  faultClass: openEnum(FAULT_CLASSES).describe('Whose fault it is: Hardware or Workload.'),
  remedy: openEnum(REMEDIES).describe('The strongest remedy that it has needed.'),
  startedAt: timestamp.describe('When its first finding began.'),
  endedAt: timestamp.optional().describe('When it ended. Absent while it is open.'),
  outcome: openEnum(OUTCOMES)
    .optional()
    .describe(OUTCOMES.map((outcome) => `${outcome}: ${OUTCOME_TEXTS[outcome]}`).join(' ')),
  action: openEnum(ACTIONS).optional().describe('The strongest action that was taken.'),
  deferredBy: z
    .array(deferralSchema.shape.cause)
    .optional()
    .describe('What has kept an action back at some time, such as ObserveMode or Budget.'),
  wouldHave: z
    .object({
      action: openEnum(ACTIONS).describe('The strongest action, before any brake.'),
      reset: z.boolean().describe('Whether the GPU would have been reset.'),
    })
    .optional()
    .describe('What enforce mode would have done. Set only under observe mode.'),
  findings: z.array(findingSchema).describe('Each finding, the cause first.'),
  kernelLines: z.array(z.string()).describe("The kernel's own lines, each after its time."),
  readings: z
    .record(z.string(), z.string())
    .optional()
    .describe("The GPU's versions and error counters, from before any reset."),
  bugReport: bugReportSchema.optional().describe("The vendor's bug report from before a reset."),
  steps: z.array(stepSchema).describe('What gpuwarden saw and did, oldest first.'),
  outages: z
    .array(outageSchema)
    .describe('The times for which it made a GPU Faulty, Lost or held, or would have held it.'),
  stranded: z
    .array(outageSchema)
    .optional()
    .describe('The times for which other GPUs of the node were idle behind its cordon.'),
  pods: z.array(podSchema).describe('The pods that had the GPU, or a GPU of the node.'),
  hasMorePods: z.boolean().optional().describe('There were more pods than are listed.'),
  interventions: z.array(interventionSchema).describe('Who stepped in.'),
});

const incidentSchema = z.object({ metadata: metadataSchema, spec: incidentSpecSchema });

export type Owner = z.infer<typeof ownerSchema>;
export type IncidentPod = z.infer<typeof podSchema>;
export type Intervention = z.infer<typeof interventionSchema>;
export type IncidentSpec = z.infer<typeof incidentSpecSchema>;
export type GpuIncident = z.infer<typeof incidentSchema>;

export const GPU_INCIDENTS: ResourceKind<GpuIncident> = {
  kind: 'GpuIncident',
  group: 'gpuwarden.dev',
  versions: ['v1alpha1'],
  plural: 'gpuincidents',
  schema: incidentSchema,
};
