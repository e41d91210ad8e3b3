// CoHDI's two kinds. Their snake_case fields and state names are a contract with its other parts.
import { z } from 'zod';
import { CLEARANCE_STEPS, progressShape } from './gpu.ts';
import { conditionSchema, metadataSchema, timestamp, type ResourceKind } from './metadata.ts';

export const COHDI_FINALIZER = 'com.ie.ibm.hpsys/finalizer';
export const LAST_USED_ANNOTATION = 'cohdi.io/last-used-time';
export const DELETE_DEVICE_ANNOTATION = 'cohdi.io/delete-device';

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
  conditions: z.array(conditionSchema).optional(),
});

export const resourceSpecSchema = z.object({
  type: deviceType,
  model: z.string(),
  target_node: z.string(),
  force_detach: z.boolean().optional(),
});

const fabricCallSchema = z.object({
  kind: z.enum(['Attach', 'Detach']),
  startedAt: timestamp,
  devicesBefore: z.array(z.string()),
  answered: z.boolean().optional().describe('The fabric has ended the call with an error.'),
});

const operationSchema = z.object({
  step: z.enum([
    'WaitForFabric',
    'AttachOnFabric',
    'WaitForHost',
    'Check',
    'Publish',
    ...CLEARANCE_STEPS,
    'RemoveFromHost',
    'DetachFromFabric',
    'Unpublish',
    'Release',
  ]),
  ...progressShape,
  call: fabricCallSchema
    .optional()
    .describe('Stored before a fabric call. It locks the machine until its outcome is known.'),
  pluginPods: z.array(z.string()).optional().describe('UIDs of the DRA plugin pods to restart.'),
});

export const resourceStatusSchema = z.object({
  state: z.string(),
  device_id: z.string().optional(),
  cdi_device_id: z.string().optional(),
  error: z.string().optional(),
  machine: z.string().optional().describe("The fabric's id for the node."),
  operation: operationSchema.optional(),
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
