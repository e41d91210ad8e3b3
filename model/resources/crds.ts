import * as z from 'zod';
import { ACTIVE_CHECKS, activeCheckSpecSchema, activeCheckStatusSchema } from './active-check.ts';
import { AGENT_POOLS, agentPoolSpecSchema, agentPoolStatusSchema } from './agent-pool.ts';
import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
  requestSpecSchema,
  requestStatusSchema,
  resourceSpecSchema,
  resourceStatusSchema,
} from './composability.ts';
import { GPU_PAUSES, GPU_SILENCES, pauseSpecSchema, silenceSpecSchema } from './controls.ts';
import { GPU_NODES, gpuNodeSpecSchema, gpuNodeStatusSchema } from './gpu-node.ts';
import { GPUS, gpuSpecSchema, gpuStatusSchema } from './gpu.ts';
import { GPU_INCIDENTS, incidentSpecSchema } from './incident.ts';
import { crdName, type ResourceKind } from './metadata.ts';

interface Definition {
  resource: ResourceKind;
  description: string;
  shape: { spec: z.ZodType; status?: z.ZodType };
  columns: { name: string; jsonPath: string; type: string; priority?: number }[];
}

const column = (name: string, jsonPath: string, type = 'string') => ({ name, jsonPath, type });
const wide = (name: string, jsonPath: string, type = 'string') => ({
  ...column(name, jsonPath, type),
  priority: 1,
});

const DEFINITIONS: Definition[] = [
  {
    resource: GPUS,
    description: 'One GPU, named by its UUID in lower case.',
    shape: { spec: gpuSpecSchema.optional(), status: gpuStatusSchema.optional() },
    columns: [
      column('Node', '.status.node'),
      column('Model', '.status.model'),
      column('Health', '.status.health'),
      column('Action', '.status.action'),
      column('Reason', '.status.reason'),
      wide('Address', '.status.pciAddress'),
      wide('Device', '.status.devices[0].device'),
      wide('Remedy', '.status.remedy'),
      wide('Repair', '.status.repair.step'),
      wide('Deferred', '.status.deferred[0].cause'),
      wide('Retired', '.status.retiredAt', 'date'),
      wide('Serial', '.status.serial'),
      wide('Driver taint', '.status.driverTaints[0].key'),
      wide('Isolation', '.status.isolation.mode'),
      wide('Because', '.status.isolation.cause'),
    ],
  },
  {
    resource: GPU_NODES,
    description: "An agent's report on its node, and the controller's order for it.",
    shape: { spec: gpuNodeSpecSchema.optional(), status: gpuNodeStatusSchema.optional() },
    columns: [
      column('Finding', '.status.findings[0].reason'),
      column('Last order', '.spec.order.action'),
      column('Reboot', '.spec.reboot.step'),
    ],
  },
  {
    resource: GPU_INCIDENTS,
    description: 'The record of one fault of a GPU or a node. The controller writes it.',
    shape: { spec: incidentSpecSchema },
    columns: [
      column('Node', '.spec.node'),
      column('Reason', '.spec.reason'),
      column('Xid', '.spec.xid', 'integer'),
      column('Action', '.spec.action'),
      column('Outcome', '.spec.outcome'),
      column('Ended', '.spec.endedAt', 'date'),
      wide('GPU', '.spec.uuid'),
      wide('Serial', '.spec.serial'),
      wide('Would', '.spec.wouldHave.action'),
      wide('Pod', '.spec.pods[0].name'),
    ],
  },
  {
    resource: ACTIVE_CHECKS,
    description: 'A test that runs as a Job on each idle GPU, or on each idle node.',
    shape: { spec: activeCheckSpecSchema, status: activeCheckStatusSchema.optional() },
    columns: [
      column('Tool', '.spec.tool'),
      column('Schedule', '.spec.schedule'),
      column('State', '.status.conditions[0].reason'),
      column('Passed', '.status.passed', 'integer'),
      column('Failed', '.status.failed', 'integer'),
      column('Errors', '.status.errors', 'integer'),
      column('Running', '.status.running', 'integer'),
      column('Waiting', '.status.waiting', 'integer'),
      column('Last run', '.status.lastRunAt', 'date'),
      wide('Reaction', '.spec.reaction'),
      wide('Next run', '.status.nextRunAt'),
      wide('Message', '.status.conditions[0].message'),
    ],
  },
  {
    resource: AGENT_POOLS,
    description: 'The agents of some nodes, which the controller runs as a DaemonSet.',
    shape: { spec: agentPoolSpecSchema.optional(), status: agentPoolStatusSchema.optional() },
    columns: [
      column('Desired', '.status.desired', 'integer'),
      column('Ready', '.status.ready', 'integer'),
      column('Up-to-date', '.status.updated', 'integer'),
      column('State', '.status.conditions[0].reason'),
      column('Node selector', '.spec.nodeSelector'),
      wide('Image', '.status.image'),
      wide('Message', '.status.conditions[0].message'),
    ],
  },
  {
    resource: GPU_SILENCES,
    description: 'Keeps gpuwarden from acting on some findings, for a time.',
    shape: { spec: silenceSpecSchema },
    columns: [
      column('GPU', '.spec.uuid'),
      column('Node', '.spec.node'),
      column('Reason', '.spec.reason'),
      column('Until', '.spec.until'),
      column('Comment', '.spec.comment'),
    ],
  },
  {
    resource: GPU_PAUSES,
    description: 'While one exists, gpuwarden starts nothing in the whole fleet.',
    shape: { spec: pauseSpecSchema.optional() },
    columns: [column('Until', '.spec.until'), column('Comment', '.spec.comment')],
  },
  {
    resource: COMPOSABILITY_REQUESTS,
    description: 'A number of fabric devices to keep attached.',
    shape: { spec: requestSpecSchema.optional(), status: requestStatusSchema.optional() },
    columns: [
      column('Model', '.spec.resource.model'),
      column('Size', '.spec.resource.size', 'integer'),
      column('Node', '.spec.resource.target_node'),
      column('State', '.status.state'),
      wide('Error', '.status.error'),
    ],
  },
  {
    resource: COMPOSABLE_RESOURCES,
    description: 'One fabric device on one node.',
    shape: { spec: resourceSpecSchema, status: resourceStatusSchema.optional() },
    columns: [
      column('Node', '.spec.target_node'),
      column('State', '.status.state'),
      column('Step', '.status.operation.step'),
      column('Device', '.status.device_id'),
      wide('Since', '.status.operation.stepStartedAt', 'date'),
      wide('Fault', '.status.fault.reason'),
      wide('Message', '.status.operation.message'),
    ],
  },
];

function structuralSchema({ shape, description }: Definition): object {
  const root = z.object({
    apiVersion: z.string().optional(),
    kind: z.string().optional(),
    ...shape,
  });
  const schema = z.toJSONSchema(root, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => {
      // zod spells out JavaScript's integer range, which says nothing to a reader.
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return {
    description,
    ...schema,
    properties: { metadata: { type: 'object' }, ...schema.properties },
  };
}

function toCrd(definition: Definition) {
  const { kind, group, plural, versions } = definition.resource;
  const age = column('Age', '.metadata.creationTimestamp', 'date');
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: crdName(definition.resource) },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase() },
      versions: [
        {
          name: versions[0],
          served: true,
          storage: true,
          subresources: definition.shape.status && { status: {} },
          additionalPrinterColumns: [...definition.columns, age],
          schema: { openAPIV3Schema: structuralSchema(definition) },
        },
      ],
    },
  };
}

export function customResourceDefinitions() {
  return DEFINITIONS.map(toCrd);
}

/** Nothing for a kind whose CRD is not ours to define. */
export function schemaOf(resource: ResourceKind): object | undefined {
  const definition = DEFINITIONS.find((candidate) => candidate.resource === resource);
  return definition && structuralSchema(definition);
}
