import * as z from 'zod';
import { nodeSelectorField, readSelector, type Requirement } from '../node-selector.ts';
import { conditionSchema, metadataSchema, type ResourceKind } from './metadata.ts';
import { resourcesSchema } from './quantities.ts';

/** On an agents' DaemonSet and its pods: the name of their pool. */
export const POOL_LABEL = 'gpuwarden.dev/agent-pool';

const tolerationSchema = z.object({
  key: z.string().optional(),
  operator: z.enum(['Exists', 'Equal']).optional(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
  tolerationSeconds: z.int().optional(),
});

export const agentPoolSpecSchema = z.object({
  image: z.string().optional().describe("Without one, the controller's --agent-image."),
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional(),
  imagePullSecrets: z.array(z.object({ name: z.string() })).optional(),
  nodeSelector: nodeSelectorField
    .optional()
    .describe(
      "Labels, matchLabels and matchExpressions, or kubectl's text. Without one, every Linux node.",
    ),
  tolerations: z
    .array(tolerationSchema)
    .optional()
    .describe('Without any, every taint is tolerated.'),
  maxUnavailable: z
    .any()
    .meta({ 'x-kubernetes-int-or-string': true })
    .optional()
    .describe(
      'How many agents an update stops at once: a number or a percentage. 10% unless given.',
    ),
  resources: resourcesSchema.optional(),
  priorityClassName: z.string().optional(),
  hostPath: z
    .string()
    .meta({ pattern: '^/' })
    .optional()
    .describe("The node's folder that has sys, proc and dev. / unless given."),
  settings: z
    .any()
    .meta({ type: 'object', 'x-kubernetes-preserve-unknown-fields': true })
    .optional()
    .describe("The agents' settings file. Its nodeOverrides give single nodes other values."),
});

export const agentPoolStatusSchema = z.object({
  daemonSet: z.string().optional(),
  image: z
    .string()
    .optional()
    .describe('The image in force, which can be newer than that of the spec.'),
  desired: z.int(),
  ready: z.int(),
  updated: z.int(),
  conditions: z.array(conditionSchema),
});

const agentPoolSchema = z.object({
  metadata: metadataSchema,
  spec: agentPoolSpecSchema.optional(),
  status: agentPoolStatusSchema.optional(),
});

const daemonSetSchema = z.object({
  metadata: metadataSchema.extend({
    ownerReferences: z.array(z.object({ uid: z.string() })).optional(),
  }),
  spec: z.object({
    template: z.object({
      metadata: z.object({ annotations: z.record(z.string(), z.string()).optional() }).optional(),
      spec: z.object({ containers: z.array(z.object({ image: z.string().optional() })) }),
    }),
  }),
  status: z.object({
    observedGeneration: z.number().optional(),
    desiredNumberScheduled: z.number(),
    numberReady: z.number(),
    updatedNumberScheduled: z.number().optional(),
  }),
});

export type AgentPool = z.infer<typeof agentPoolSchema>;
export type DaemonSet = z.infer<typeof daemonSetSchema>;

export const AGENT_POOLS: ResourceKind<AgentPool> = {
  kind: 'AgentPool',
  group: 'gpuwarden.dev',
  versions: ['v1alpha1'],
  plural: 'agentpools',
  schema: agentPoolSchema,
};

export const DAEMON_SETS: ResourceKind<DaemonSet> = {
  kind: 'DaemonSet',
  group: 'apps',
  versions: ['v1'],
  plural: 'daemonsets',
  schema: daemonSetSchema,
};

const ON_LINUX: Requirement = { key: 'kubernetes.io/os', operator: 'In', values: ['linux'] };

export const namesOneValue = ({ operator, values }: Requirement) =>
  operator === 'In' && values?.length === 1;

/** Nothing for a bad selector. One that only rules nodes out must not let in those of Windows. */
export function requirementsOf({ spec }: AgentPool): Requirement[] | undefined {
  const given = readSelector(spec?.nodeSelector ?? {});
  return given && (given.some(namesOneValue) ? given : [ON_LINUX, ...given]);
}
