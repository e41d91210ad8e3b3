import * as z from 'zod';
import { clock } from '../clock.ts';
import { msSince, SECOND } from '../time.ts';
import { AUTHOR_ANNOTATION } from './authors.ts';
import { bareSchema, metadataSchema, type KubeObject, type ResourceKind } from './metadata.ts';
import { OPENSHIFT_MACHINE_ANNOTATION } from './openshift.ts';
import { placementShape } from './scheduling.ts';

/** On a Node: the fabric's id for its machine, where that cannot be worked out. */
export const MACHINE_ANNOTATION = 'gpuwarden.dev/machine';

/** On a Node: drains all its GPUs. The value says why. */
export const MAINTENANCE_ANNOTATION = 'gpuwarden.dev/maintenance';
export const MAINTENANCE_UNTIL_ANNOTATION = 'gpuwarden.dev/maintenance-until';
/** With any value but `true`, that drain lets running pods finish. */
export const MAINTENANCE_EVICT_ANNOTATION = 'gpuwarden.dev/maintenance-evict';
/** On a Node: each new value keeps its GPUs out until they have passed their active checks. */
export const AFTER_CHECK_ANNOTATION = 'gpuwarden.dev/after-check';

/** On a Node: its cordon is gpuwarden's, since this time. */
export const CORDON_ANNOTATION = 'gpuwarden.dev/cordoned-at';

/** On a Node that keeps failing. Its value is always `true`. */
export const LEMON_LABEL = 'gpuwarden.dev/lemon';
/** On a Node: as JSON, the lemons for which it has that label. */
export const LEMONS_ANNOTATION = 'gpuwarden.dev/lemons';
/** On a Node: a person had set that label before gpuwarden did, so it stays. */
export const LEMON_BY_HAND_ANNOTATION = 'gpuwarden.dev/lemon-by-hand';

/** Starts the annotations that keep a paused label's earlier value, or '' for none. */
export const PAUSED_PREFIX = 'gpuwarden.dev/paused-';
/** True on a Node while one of its GPUs needs a reboot. */
export const REBOOT_CONDITION = 'GpuRebootRequired';

/** On a Node with GPUs: its worst health. The condition has the reason. */
export const HEALTH_LABEL = 'gpuwarden.dev/health';
export const HEALTH_CONDITION = 'GpuNodeHealthy';
/** Karpenter and EKS replace a Node for which one of these stays False. */
export const REPLACEMENT_CONDITIONS = {
  gpu: 'AcceleratedHardwareReady',
  storage: 'StorageReady',
  network: 'NetworkingReady',
  kernel: 'KernelReady',
};
/** Other programs write those types too, so the message of ours starts with this. */
export const OWN_MESSAGE_PREFIX = 'gpuwarden: ';

/** True on a pod that is removed for a fault of the hardware. */
export const HARDWARE_FAULT_CONDITION = 'GpuHardwareFault';

const NODE_ANNOTATIONS = [
  AFTER_CHECK_ANNOTATION,
  AUTHOR_ANNOTATION,
  CORDON_ANNOTATION,
  LEMON_BY_HAND_ANNOTATION,
  LEMONS_ANNOTATION,
  MACHINE_ANNOTATION,
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_EVICT_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
  OPENSHIFT_MACHINE_ANNOTATION,
];

// A fleet's other Node annotations would only fill memory.
const nodeAnnotations = z
  .record(z.string(), z.string())
  .transform((all) =>
    Object.fromEntries(
      Object.entries(all).filter(
        ([key]) => NODE_ANNOTATIONS.includes(key) || key.startsWith(PAUSED_PREFIX),
      ),
    ),
  );

const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
});

export type NodeCondition = z.infer<typeof conditionSchema>;

export function isOwnCondition({ type, message = '' }: NodeCondition): boolean {
  if (type === REBOOT_CONDITION || type === HEALTH_CONDITION) return true;
  return (
    message.startsWith(OWN_MESSAGE_PREFIX) && Object.values(REPLACEMENT_CONDITIONS).includes(type)
  );
}

// The kubelet's own messages would only fill memory too.
const nodeConditionSchema = conditionSchema.transform((condition): typeof condition => {
  const { type, status } = condition;
  return isOwnCondition(condition) ? condition : { type, status };
});

const containerStateSchema = z.object({
  waiting: z.object({ reason: z.string().optional(), message: z.string().optional() }).optional(),
  terminated: z
    .object({
      exitCode: z.number(),
      reason: z.string().optional(),
      message: z.string().optional(),
      finishedAt: z.string().nullish(),
    })
    .optional(),
  running: z.object({ startedAt: z.string().nullish() }).optional(),
});

// Every field, since the list can only be written back as a whole.
const nodeTaintSchema = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.string(),
  timeAdded: z.string().nullish(),
});

const nodeSchema = z.object({
  metadata: metadataSchema.extend({ annotations: nodeAnnotations.optional() }),
  spec: z.object({
    providerID: z.string().optional(),
    unschedulable: z.boolean().optional(),
    taints: z.array(nodeTaintSchema).optional(),
  }),
  status: z
    .object({
      capacity: z.record(z.string(), z.string()).optional(),
      conditions: z.array(nodeConditionSchema).optional(),
      nodeInfo: z.object({ systemUUID: z.string().optional() }).optional(),
    })
    .optional(),
});

const containerSchema = z.object({
  restartPolicy: z.string().optional(),
  resources: z.object({ limits: z.record(z.string(), z.string()).optional() }).optional(),
});

const claimNamesSchema = z.array(z.object({ resourceClaimName: z.string().nullish() }));

const podSchema = z.object({
  metadata: metadataSchema.extend({
    ownerReferences: z
      .array(
        z.object({
          apiVersion: z.string(),
          kind: z.string(),
          name: z.string(),
          uid: z.string(),
          controller: z.boolean().optional(),
        }),
      )
      .optional(),
  }),
  spec: z.object({
    nodeName: z.string().optional(),
    nodeSelector: z.record(z.string(), z.string()).optional(),
    ...placementShape,
    containers: z.array(containerSchema).optional(),
    initContainers: z.array(containerSchema).optional(),
    resourceClaims: claimNamesSchema.optional(),
  }),
  status: z
    .object({
      phase: z.string().optional(),
      reason: z.string().optional(),
      message: z.string().optional(),
      conditions: z
        .array(conditionSchema.extend({ lastTransitionTime: z.string().nullish() }))
        .optional(),
      resourceClaimStatuses: claimNamesSchema.optional(),
      containerStatuses: z.array(z.object({ state: containerStateSchema.optional() })).optional(),
    })
    .optional(),
});

const eventSchema = z.object({
  metadata: metadataSchema,
  involvedObject: z.object({ uid: z.string().optional() }),
  reason: z.string().optional(),
  message: z.string().optional(),
  firstTimestamp: z.string().nullish(),
  lastTimestamp: z.string().nullish(),
});

const secretSchema = z.object({
  metadata: metadataSchema,
  data: z.record(z.string(), z.string()).optional(),
});

const leaseSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    holderIdentity: z.string().optional(),
    leaseDurationSeconds: z.number().optional(),
    acquireTime: z.string().optional(),
    renewTime: z.string().optional(),
  }),
});

export type Node = z.infer<typeof nodeSchema>;
export type Pod = z.infer<typeof podSchema>;
export type KubeEvent = z.infer<typeof eventSchema>;
export type Lease = z.infer<typeof leaseSchema>;

function coreKind<T extends KubeObject>(kind: string, schema: z.ZodType<T>): ResourceKind<T> {
  return { kind, group: '', versions: ['v1'], plural: `${kind.toLowerCase()}s`, schema };
}

export const NODES = coreKind('Node', nodeSchema);
export const PODS = coreKind('Pod', podSchema);
export const NAMESPACES = coreKind('Namespace', bareSchema);
export const SECRETS = coreKind('Secret', secretSchema);
export const EVENTS = coreKind('Event', eventSchema);
export const LEASES = { ...coreKind('Lease', leaseSchema), group: 'coordination.k8s.io' };

export function hasCondition({ status }: Node | Pod, wanted: string): boolean {
  return (
    status?.conditions?.some(({ type, status }) => type === wanted && status === 'True') ?? false
  );
}

export function findNodeCondition({ status }: Node, wanted: string): NodeCondition | undefined {
  return status?.conditions?.find(({ type }) => type === wanted);
}

export function isReady(object: Node | Pod): boolean {
  return hasCondition(object, 'Ready');
}

/** Whether a drain of this Node removes pods. A misspelt value must not cost a job. */
export function drainEvicts({ metadata }: Node): boolean {
  return /^true$/i.test(metadata.annotations?.[MAINTENANCE_EVICT_ANNOTATION] ?? 'true');
}

export function isCordonOurs({ metadata, spec }: Node): boolean {
  return spec.unschedulable === true && metadata.annotations?.[CORDON_ANNOTATION] !== undefined;
}

export function isLemon(node: Node | undefined): boolean {
  return node?.metadata.labels?.[LEMON_LABEL] === 'true';
}

/** A Node's resources by the devices behind them, as far as its agent has seen those. */
export interface ResourceKinds {
  gpuResources?: string[];
  otherResources?: string[];
}

/** All that a device plugin may have registered. One that has gone leaves a 0. */
export function extendedResources(node: Node | undefined): [name: string, amount: string][] {
  return Object.entries(node?.status?.capacity ?? {}).filter(([name]) => name.includes('/'));
}

/** Those under which it offers GPUs. Until the agent has said, any of the vendor's may be one. */
export function pluginResources(
  node: Node | undefined,
  known: ResourceKinds | undefined,
  isVendors: (name: string) => boolean,
) {
  return extendedResources(node).filter(
    ([name]) =>
      known?.gpuResources?.includes(name) ||
      (isVendors(name) && !known?.otherResources?.includes(name)),
  );
}

export function isPluginResource(name: string): boolean {
  return name.startsWith('nvidia.com/');
}

export function offersPluginGpus(
  node: Node | undefined,
  known?: ResourceKinds,
  isVendors = isPluginResource,
): boolean {
  return pluginResources(node, known, isVendors).some(([, amount]) => amount !== '0');
}

export function isEvictedForDeviceTaint({ status }: Pod): boolean {
  return (
    status?.conditions?.some(({ reason }) => reason === 'DeletionByDeviceTaintManager') ?? false
  );
}

export function hasFinished({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

/** The name of a claim that was made from a template is in the status. */
export function claimNamesOf({ spec, status }: Pod): string[] {
  return [...(spec.resourceClaims ?? []), ...(status?.resourceClaimStatuses ?? [])].flatMap(
    ({ resourceClaimName }) => resourceClaimName ?? [],
  );
}

export function usesClaim(pod: Pod, claim: string): boolean {
  return claimNamesOf(pod).includes(claim);
}

/**
 * Whether an init container asks for more of one of these than the long-running containers, which
 * take its devices over. The kubelet lists only theirs.
 */
export function hasInitOnlyDevices({ spec }: Pod, resources: string[]): boolean {
  const { containers = [], initContainers = [] } = spec;
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always');
  return resources.some((name) => {
    const amountOf = (container: z.infer<typeof containerSchema>) =>
      Number(container.resources?.limits?.[name] ?? 0);
    const longRunning = [...containers, ...sidecars].reduce((sum, one) => sum + amountOf(one), 0);
    return initContainers.some((container) => amountOf(container) > longRunning);
  });
}

export function isOfDaemonSet({ metadata }: Pod): boolean {
  return metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet') ?? false;
}

/** Marks the Leases by which agents prove that they live. */
export const AGENT_LEASE_LABEL = 'gpuwarden.dev/agent-lease';

export function agentLeaseName(node: string): string {
  return `gpuwarden-agent-${node}`;
}

/** By the Lease's own time, for a command that looks only once. */
export function isLeaseLive({ spec }: Lease): boolean {
  const ageMs = msSince(spec.renewTime ?? '', clock.now());
  return Boolean(spec.holderIdentity) && ageMs < (spec.leaseDurationSeconds ?? 0) * SECOND;
}

/** Lease times need exactly six fractional digits. */
export function microTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace('Z', '000Z');
}
