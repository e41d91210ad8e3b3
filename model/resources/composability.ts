// CoHDI's two kinds. Their snake_case fields and state names are a contract with its other parts.
import * as z from 'zod';
import { openEnum } from '../open-enum.ts';
import { conditionSchema, metadataSchema, timestamp, type ResourceKind } from './metadata.ts';
import { WAIT_STEPS, progressShape } from './repair.ts';

export const COHDI_FINALIZER = 'com.ie.ibm.hpsys/finalizer';
export const LAST_USED_ANNOTATION = 'cohdi.io/last-used-time';
export const DELETE_DEVICE_ANNOTATION = 'cohdi.io/delete-device';
export const UPSTREAM_LEASE = 'c5744f42.hpsys.ibm.ie.com';

/** On a resource without a request, these name a device to take over and detach. */
export const READY_TO_DETACH_UUID = 'cohdi.io/ready-to-detach-device-id';
export const READY_TO_DETACH_ID = 'cohdi.io/ready-to-detach-cdi-device-id';
/** The same as an annotation, since a label cannot hold every fabric's ids. */
export const ORPHAN_ANNOTATION = 'gpuwarden.dev/orphan';

/** A person attests that the resource's machine is powered off. */
export const MACHINE_OFF_ANNOTATION = 'gpuwarden.dev/machine-off';
/** A person says which GPU the resource's device is. */
export const DEVICE_UUID_ANNOTATION = 'gpuwarden.dev/device-uuid';
/** A person attests that the fabric's list of devices is right, and its count is not. */
export const STALE_COUNT_ANNOTATION = 'gpuwarden.dev/stale-count';
/** On a resource or its request: where the fabric gives no health, the node's checks are enough. */
export const MISSING_HEALTH_ANNOTATION = 'gpuwarden.dev/accept-missing-health';

const deviceType = z.enum(['gpu', 'cxlmemory']);
const amount = z.int().min(0).meta({ format: 'int64' });

const wantedSchema = z.object({
  type: deviceType,
  model: z.string().min(1),
  size: amount,
  allocation_policy: z.enum(['samenode', 'differentnode']).default('samenode'),
  target_node: z.string().optional(),
  force_detach: z.boolean().optional(),
  other_spec: z
    .object({
      milli_cpu: amount.optional(),
      memory: amount.optional(),
      ephemeral_storage: amount.optional(),
      allowed_pod_number: amount.optional(),
    })
    .optional(),
});

export const requestSpecSchema = z.object({
  resource: wantedSchema.meta({
    'x-kubernetes-validations': [
      {
        rule: "self.allocation_policy != 'differentnode' || !has(self.target_node) || self.target_node == ''",
        message: 'target_node cannot be used with allocation_policy differentnode',
      },
    ],
  }),
});

const childSummarySchema = z.object({
  state: z.string(),
  node_name: z.string().optional(),
  device_id: z.string().optional(),
  cdi_device_id: z.string().optional(),
  error: z.string().optional(),
});

export const requestStatusSchema = z.object({
  state: z.string(),
  error: z.string().optional(),
  scalarResource: wantedSchema.optional(),
  resources: z.record(z.string(), childSummarySchema).optional(),
  backoff: z
    .object({
      rounds: z.int(),
      until: timestamp,
      returned: z.array(z.string()).describe('The devices, oldest first.'),
    })
    .optional()
    .describe('The fabric has handed out only bad GPUs, and is not asked again for a while.'),
  conditions: z.array(conditionSchema).optional(),
});

export const resourceSpecSchema = z.object({
  type: deviceType,
  model: z.string(),
  target_node: z.string(),
  force_detach: z.boolean().optional(),
});

const fabricCallSchema = z.object({
  kind: openEnum(['Attach', 'Detach']),
  startedAt: timestamp,
  devicesBefore: z.array(z.string()),
  device: z.string().optional().describe('The device that the call names.'),
  accepted: z.boolean().optional().describe('The fabric has said that it will do it.'),
  job: z.string().optional(),
  error: z.string().optional(),
  answered: z.boolean().optional().describe('The fabric has ended the call with an error.'),
});

export const OPERATION_STEPS = [
  'TakeOver',
  'WaitForReplacement',
  'WaitForFabric',
  'AttachOnFabric',
  'WaitForHost',
  'Check',
  'Publish',
  ...WAIT_STEPS,
  'RemoveFromHost',
  'DetachFromFabric',
  'Unpublish',
  'Release',
] as const;

const operationSchema = z.object({
  step: openEnum(OPERATION_STEPS),
  ...progressShape,
  call: fabricCallSchema
    .optional()
    .describe('Stored before a fabric call. It locks the machine until its outcome is known.'),
  abandonedCall: fabricCallSchema
    .optional()
    .describe(
      'The last attach that had no visible effect. Its device is still accepted if it arrives late.',
    ),
  refusal: openEnum(['PoolEmpty', 'NoRoom']).optional().describe('Why the fabric gives no GPU.'),
  hostBefore: z
    .array(z.string())
    .optional()
    .describe("The host's GPUs before the attach, by UUID or else by PCI address."),
  pluginPods: z.array(z.string()).optional().describe('UIDs of the DRA plugin pods to restart.'),
});

export const resourceStatusSchema = z.object({
  state: z.string(),
  device_id: z.string().optional(),
  cdi_device_id: z.string().optional(),
  error: z.string().optional(),
  machine: z.string().optional().describe("The fabric's id for the node."),
  operation: operationSchema.optional(),
  fault: z
    .object({
      reason: z.string(),
      message: z.string(),
      since: timestamp,
      onArrival: z.boolean().describe('It never went into service.'),
    })
    .optional()
    .describe('Why the GPU is being swapped for another.'),
  conditions: z.array(conditionSchema).optional(),
});

const requestSchema = z.object({
  metadata: metadataSchema,
  spec: requestSpecSchema.optional(),
  status: requestStatusSchema.optional(),
});

const resourceSchema = z.object({
  metadata: metadataSchema,
  spec: resourceSpecSchema,
  status: resourceStatusSchema.optional(),
});

export type WantedDevices = z.infer<typeof wantedSchema>;
export type ChildSummary = z.infer<typeof childSummarySchema>;
export type RequestStatus = z.infer<typeof requestStatusSchema>;
export type ComposabilityRequest = z.infer<typeof requestSchema>;
export type FabricCall = z.infer<typeof fabricCallSchema>;
export type Operation = z.infer<typeof operationSchema>;
export type Fault = NonNullable<ResourceStatus['fault']>;
export type ResourceStatus = z.infer<typeof resourceStatusSchema>;
export type ComposableResource = z.infer<typeof resourceSchema>;

export const COMPOSABILITY_REQUESTS: ResourceKind<ComposabilityRequest> = {
  kind: 'ComposabilityRequest',
  group: 'cro.hpsys.ibm.ie.com',
  versions: ['v1alpha1'],
  plural: 'composabilityrequests',
  schema: requestSchema,
};

export const COMPOSABLE_RESOURCES: ResourceKind<ComposableResource> = {
  kind: 'ComposableResource',
  group: 'cro.hpsys.ibm.ie.com',
  versions: ['v1alpha1'],
  plural: 'composableresources',
  schema: resourceSchema,
};

/** The condition in which an Online resource records what the fabric says of its device. */
export const FABRIC_HEALTHY = 'FabricHealthy';
/** Present, and false, while a resource's Node is gone. */
export const NODE_PRESENT = 'NodePresent';
/** True on a request that an older one stands in the way of. */
export const CONFLICT = 'Conflict';

export function isLeaving({ metadata, status }: ComposableResource): boolean {
  return (
    metadata.deletionTimestamp !== undefined ||
    ['Detaching', 'Deleting'].includes(status?.state ?? '')
  );
}

/** It has a device, or a call for one is under way. */
export function hasAskedFabric({ status }: ComposableResource): boolean {
  return Boolean(status?.device_id || status?.cdi_device_id || status?.operation?.call);
}

/** A bad GPU that stays attached, so that the fabric cannot hand it out as its own replacement. */
export function awaitsReplacement({ metadata, status }: ComposableResource): boolean {
  return !metadata.deletionTimestamp && status?.operation?.step === 'WaitForReplacement';
}
