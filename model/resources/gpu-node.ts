import * as z from 'zod';
import { evidenceSchema } from '../evidence.ts';
import { findingSchema } from '../finding.ts';
import { isKnown, openEnum } from '../open-enum.ts';
import { knownNetworkSchema } from './known-network.ts';
import { metadataSchema, timestamp, type ResourceKind } from './metadata.ts';
import { progressShape } from './repair.ts';

export const holderSchema = z.object({
  pid: z.int(),
  command: z.string(),
  kind: openEnum(['Workload', 'System']),
  podUid: z.string().optional(),
  pausableUnit: z
    .string()
    .optional()
    .describe('A systemd service that the agent may stop for a while.'),
  since: timestamp,
});

const bestLinksSchema = z.object({
  pcieWidth: z.int().optional(),
  pcieGeneration: z.int().optional(),
  nvlinks: z.int().optional(),
  hivePeers: z.int().optional(),
});

/**
 * The CRD leaves their values open, and only we check them. They can be a third of a report's
 * fields, and a fault's taint would wait while the API server validates each.
 */
const readingsOfReport = evidenceSchema.shape.readings.meta({
  description: 'Serial, VBIOS, driver, ECC and remapping counters as strings, by nvidia-smi name.',
  additionalProperties: undefined,
  'x-kubernetes-preserve-unknown-fields': true,
});

const reportedGpuSchema = z.object({
  pciAddress: z.string(),
  uuid: z.string().optional().describe('Absent until the driver has named the GPU.'),
  minor: z.int().optional(),
  model: z.string().optional(),
  serial: z.string().optional(),
  hive: z.string().optional().describe('The same for GPUs that the driver resets together.'),
  partitions: z.int().optional().describe('How many devices it is split into, if more than one.'),
  presence: openEnum(['OnBus', 'Missing', 'Removed', 'DriverOnly']).describe(
    'Removed: taken off the bus on an order. DriverOnly: sysfs has never shown it.',
  ),
  findings: z.array(findingSchema),
  holders: z.array(holderSchema).optional().describe('Absent when they cannot be looked for.'),
  bestLinks: bestLinksSchema
    .optional()
    .describe('The best that it has had at this address, in any boot.'),
  nvlinksNotUp: z
    .object({ hasLasted: z.boolean() })
    .optional()
    .describe('Set while its NVLinks are down, or not read since the boot or a reset.'),
  evidence: evidenceSchema
    .extend({ readings: readingsOfReport })
    .optional()
    .describe('On its latest incident in this boot.'),
});

const podResourcesSchema = z.object({
  allocations: z.array(z.object({ uuid: z.string(), namespace: z.string(), name: z.string() })),
  allocatable: z.array(z.string()).describe('UUIDs of the GPUs that the plugin calls healthy.'),
  gpuResources: z.array(z.string()).optional().describe("The Node's resources that are GPUs."),
  otherResources: z.array(z.string()).optional().describe('Those that are other devices.'),
  confirmed: z
    .array(z.string())
    .optional()
    .describe('spec.podsToConfirm, as it was before this reading.'),
  problem: z.string().optional().describe('Why the allocations may be stale or incomplete.'),
});

export const ORDER_ACTIONS = ['Reset', 'Remove', 'Rescan', 'Reboot'] as const;
const ORDER_ENDS = ['Succeeded', 'Refused', 'Failed'] as const;
export const REBOOT_STEPS = ['Drain', 'Command', 'WaitForReboot'] as const;

const orderSchema = z.object({
  id: z.string(),
  action: openEnum(ORDER_ACTIONS),
  uuid: z.string().describe('Empty while the GPU is not known by one.'),
  unnamed: z
    .array(z.string())
    .optional()
    .describe('For a GPU that the driver has never named: the PCI addresses at which it can be.'),
  monitorPods: z
    .array(z.string())
    .optional()
    .describe('UIDs of the monitoring pods that are stopped for it.'),
  askKubelet: z
    .object({ finishedPods: z.array(z.string()).describe('Old kubelets still list these.') })
    .optional()
    .describe('Where a device plugin hands out GPUs, the agent reads its allocations again.'),
  bootId: z.string().describe('The order is not carried out after a reboot.'),
  expiresAt: timestamp.describe('An order that has not started by then never does.'),
});

const orderResultSchema = z.object({
  id: z.string(),
  state: openEnum(['Running', ...ORDER_ENDS]).describe(
    'Refused: not tried, for instance because a process holds the GPU.',
  ),
  isBlocked: z
    .boolean()
    .optional()
    .describe(
      'The host stood in the way after daemons and monitors were stopped, and no workload did.',
    ),
  message: z.string(),
  at: timestamp,
});

const pauseSchema = z.object({
  kind: openEnum(['PersistenceMode', 'PersistenceDaemon', 'Unit', 'Module', 'Drain']),
  name: z.string(),
});

const rebootSchema = z.object({
  step: openEnum(REBOOT_STEPS),
  bootId: z.string(),
  ...progressShape,
});

const orphanSchema = z.object({
  device: z.string().describe("The fabric's id."),
  uuid: z.string().optional(),
  since: timestamp,
});

export const gpuNodeSpecSchema = z.object({
  order: orderSchema.optional().describe('What the controller last asked of the agent.'),
  reboot: rebootSchema.optional().describe('Set while the node is drained for a reboot.'),
  users: z
    .array(z.object({ uuid: z.string(), pods: z.array(z.string()) }))
    .optional()
    .describe("Each allocated GPU's pods as namespace/name, for the agent's metrics."),
  podsToConfirm: z
    .array(z.string())
    .optional()
    .describe("UIDs of pods that are evicted once the kubelet's list has been read again."),
  endedFaults: z
    .array(z.object({ uuid: z.string(), bootId: z.string(), key: z.string(), sequence: z.int() }))
    .optional()
    .describe('Findings from lines that were repaired before the agent lost its state.'),
  orphans: z
    .array(orphanSchema)
    .optional()
    .describe("GPUs on the node's machine that no ComposableResource records."),
});

export const gpuNodeStatusSchema = z.object({
  bootId: z.string(),
  bootSeenAt: timestamp.describe('When an agent first ran in this boot.'),
  vendor: z.string().optional().describe('Of its GPUs. Absent for NVIDIA.'),
  gpus: z.array(reportedGpuSchema),
  findings: z.array(findingSchema).describe('Findings about the node as a whole.'),
  canReboot: z.boolean().optional().describe('Whether the agent has a --reboot-command.'),
  kernelLog: z
    .object({
      sequence: z.int().describe('Of the last driver record read in this boot, or -1.'),
      firstSequence: z.int().optional().describe('Of the first record from which none was missed.'),
    })
    .optional(),
  ...knownNetworkSchema.shape,
  podResources: podResourcesSchema
    .optional()
    .describe("What the kubelet says of a device plugin's GPUs."),
  orderResults: z.array(orderResultSchema),
  paused: z
    .array(pauseSchema)
    .optional()
    .describe('What the agent has switched off for an order, and has not switched on again yet.'),
});

const gpuNodeSchema = z.object({
  metadata: metadataSchema,
  spec: gpuNodeSpecSchema.optional(),
  status: gpuNodeStatusSchema.optional(),
});

export type Holder = z.infer<typeof holderSchema>;
export type ReportedGpu = z.infer<typeof reportedGpuSchema>;
export type BestLinks = z.infer<typeof bestLinksSchema>;
export type PodResources = z.infer<typeof podResourcesSchema>;
export type Reboot = z.infer<typeof rebootSchema>;
export type Orphan = z.infer<typeof orphanSchema>;
export type Pause = z.infer<typeof pauseSchema>;
export type Order = z.infer<typeof orderSchema>;
export type OrderResult = z.infer<typeof orderResultSchema>;
export type NodeReport = z.infer<typeof gpuNodeStatusSchema>;
export type GpuNode = z.infer<typeof gpuNodeSchema>;

export const GPU_NODES: ResourceKind<GpuNode> = {
  kind: 'GpuNode',
  group: 'gpuwarden.dev',
  versions: ['v1alpha1'],
  plural: 'gpunodes',
  schema: gpuNodeSchema,
};

/** A state that this release does not know is no end. */
export function hasEnded(result: OrderResult | undefined): boolean {
  return result !== undefined && isKnown(ORDER_ENDS, result.state);
}

export function resultOf(gpuNode: GpuNode | undefined, orderId: string): OrderResult | undefined {
  const result = gpuNode?.status?.orderResults.find(({ id }) => id === orderId);
  return !result || hasEnded(result) ? result : { ...result, state: 'Running' };
}

/** The order that has been placed and has not ended. */
export function outstandingOrder(gpuNode: GpuNode | undefined): Order | undefined {
  const order = gpuNode?.spec?.order;
  return order && !hasEnded(resultOf(gpuNode, order.id)) ? order : undefined;
}

export function isPresent({ presence }: Pick<ReportedGpu, 'presence'>): boolean {
  return presence === 'OnBus' || presence === 'DriverOnly';
}

export function describeHolder(
  { pid, command, kind, podUid }: Omit<Holder, 'since'>,
  pod?: string,
): string {
  const details = [command];
  if (kind === 'System') details.push('a system daemon');
  if (podUid) details.push(`pod ${pod ?? podUid}`);
  return `process ${pid} (${details.join(', ')})`;
}

export function showsGpu(report: NodeReport | undefined, uuid: string): boolean {
  return report?.gpus.some((gpu) => gpu.uuid === uuid && isPresent(gpu)) ?? false;
}

export function describeOrder({ action, uuid }: Order): string {
  if (action === 'Reboot') return 'Reboot of the node';
  return `${action} of ${uuid || 'a GPU with no known UUID'}`;
}

/** Tells a pod that works on a GPU from one that only looks, where its claim does not. */
export function hasWorkloadIn(holders: Holder[], pod: { uid: string }): boolean {
  return holders.some(({ kind, podUid }) => kind === 'Workload' && podUid === pod.uid);
}
