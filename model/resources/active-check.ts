import * as z from 'zod';
import { definitionOf, TOOLS } from '../active-tools.ts';
import { openEnum } from '../open-enum.ts';
import { isLemon, type Node } from './core.ts';
import type { CheckResult, GpuStatus } from './gpu.ts';
import { nodeSelectorField, parseNodeSelector } from '../node-selector.ts';
import { conditionSchema, metadataSchema, timestamp, type ResourceKind } from './metadata.ts';
import { resourcesSchema } from './quantities.ts';

/** On an ActiveCheck: each new value makes it due on every GPU. */
export const RUN_NOW_ANNOTATION = 'gpuwarden.dev/run-now';

const duration = z.string().meta({ pattern: '^([1-9][0-9]{0,3}(s|m|h))+$' });
const names = z.array(z.string().max(253)).max(64);

const toolsWhere = (holds: (tool: ReturnType<typeof definitionOf>) => unknown) =>
  JSON.stringify(TOOLS.filter((tool) => holds(definitionOf(tool))));
const WITH_IMAGE = toolsWhere(({ image }) => image);
const FOR_NODES = toolsWhere(({ scope }) => scope === 'Node');
const WITH_MINIMUM = '["gpu-fryer","nvbandwidth","nccl-all-reduce","ib-write-bw"]';

const VALIDATIONS = [
  {
    rule: `has(self.image) || (has(self.tool) && self.tool in ${WITH_IMAGE})`,
    message: `give an image; only the tools ${WITH_IMAGE} bring their own`,
  },
  {
    rule: `!self.runAfterRepair || (has(self.scope) ? self.scope == 'Gpu' : !(has(self.tool) && self.tool in ${FOR_NODES}))`,
    message: 'runAfterRepair is only for checks of one GPU',
  },
  {
    rule: `!has(self.minimum) || (has(self.tool) && self.tool in ${WITH_MINIMUM})`,
    message: `minimum is only for the tools ${WITH_MINIMUM}`,
  },
  {
    rule: '!has(self.securityContext) || !has(self.securityContext.runAsUser) || self.securityContext.runAsUser != 0 || !has(self.securityContext.runAsNonRoot) || !self.securityContext.runAsNonRoot',
    message: 'runAsUser 0 is root, which runAsNonRoot forbids',
  },
  {
    rule: "!has(self.maximum) || (has(self.tool) && self.tool == 'ib-write-lat')",
    message: 'maximum is only for the tool ib-write-lat',
  },
];

const id = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);

const securityContextSchema = z.object({
  runAsNonRoot: z.boolean().optional().describe("False: the image's own user, even root."),
  runAsUser: id.optional(),
  runAsGroup: id.optional(),
  capabilities: z.object({ add: names.optional() }).optional(),
});

export const activeCheckSpecSchema = z
  .object({
    tool: z
      .enum(TOOLS)
      .optional()
      .describe('A ready definition. Without one, the exit code decides.'),
    image: z.string().min(1).optional(),
    command: z.array(z.string()).optional(),
    args: z.array(z.string()).optional(),
    env: z.array(z.object({ name: z.string(), value: z.string() })).optional(),
    resources: resourcesSchema.optional(),
    securityContext: securityContextSchema
      .optional()
      .describe("In place of the tool's. An empty one meets the Pod Security level restricted."),
    scope: z.enum(['Gpu', 'Node']).optional().describe("Node: one run has all of a node's GPUs."),
    failExitCodes: z.array(z.int().min(1).max(255)).default([1]).describe('Any other is an error.'),
    minimum: z.number().optional().describe("In the tool's unit: TFLOPS, GB/s or Gb/s."),
    maximum: z.number().optional().describe('In microseconds.'),
    reaction: z.enum(['Comment', 'Hold']).default('Comment'),

    schedule: z.string().optional().describe('In cron format.'),
    timeZone: z.string().default('UTC'),
    runAfterCreation: z.boolean().default(true),
    runAfterRepair: z
      .boolean()
      .default(false)
      .describe('A repaired GPU stays held until this has run.'),
    requiredForAcceptance: z
      .boolean()
      .optional()
      .describe('A new node, a new GPU and a node back from repair take no work until it passes.'),
    lemonsOnly: z
      .boolean()
      .optional()
      .describe(
        'It runs only on lemons. Under the training profile, one has to pass it to return.',
      ),
    suspend: z.boolean().default(false),
    dependsOn: names.optional().describe('Checks that a GPU has to have passed first.'),

    nodeSelector: nodeSelectorField.optional(),
    models: names.optional().describe('Parts of model names, such as H100.'),
    uuids: names.optional(),
    toleratedTaints: names
      .default(['nvidia.com/gpu', 'amd.com/gpu'])
      .describe('Keys of Node taints.'),

    maxConcurrentRuns: z.int().min(1).default(4),
    startTimeout: duration.default('10m').describe('For scheduling and pulling the image.'),
    timeout: duration.default('30m'),
    successfulRunsHistoryLimit: z.int().min(0).max(100).default(3),
    failedRunsHistoryLimit: z.int().min(0).max(100).default(16).describe('Errors count too.'),
  })
  .meta({ 'x-kubernetes-validations': VALIDATIONS });

const roundSchema = z.object({
  since: timestamp.describe('A GPU is due until it has had a run that began after this.'),
  trigger: openEnum(['Creation', 'Schedule', 'RunNow']),
});

const failedRunSchema = z.object({
  job: z.string(),
  node: z.string(),
  uuids: z.array(z.string()),
  result: openEnum(['fail', 'error']),
  message: z.string(),
  endedAt: timestamp,
  output: z.string().describe('Its end.'),
});

export const activeCheckStatusSchema = z.object({
  conditions: z.array(conditionSchema),
  round: roundSchema.optional(),
  nextRunAt: timestamp.optional(),
  schedule: z.string().optional().describe('The one that nextRunAt follows from.'),
  runNow: z.string().optional().describe('The last value of the annotation that was obeyed.'),
  lastRunAt: timestamp.optional(),
  requiredSince: timestamp
    .optional()
    .describe('When a controller first saw it required for acceptance. An older Node is not new.'),
  keepsImageUser: z
    .boolean()
    .optional()
    .describe("It gave verdicts as its image's user, and stays so until it has a securityContext."),
  isForAllVendors: z
    .boolean()
    .optional()
    .describe('Absent if it is from a release that knew only NVIDIA. It then keeps to those GPUs.'),
  passed: z.int().describe('These three count GPUs by their last result.'),
  failed: z.int(),
  errors: z.int(),
  running: z.int(),
  waiting: z.int().describe('GPUs that are due.'),
  waitingFor: z.record(z.string(), z.int()).optional().describe('The same, by cause.'),
  unsupported: z.int().describe('GPUs that no claim can select: partitioned, or a device plugin.'),
  failedRuns: z.array(failedRunSchema).optional(),
});

const activeCheckSchema = z.object({
  metadata: metadataSchema,
  spec: activeCheckSpecSchema,
  status: activeCheckStatusSchema.optional(),
});

export type ActiveCheck = z.infer<typeof activeCheckSchema>;
export type ActiveCheckSpec = ActiveCheck['spec'];
export type ActiveCheckStatus = z.infer<typeof activeCheckStatusSchema>;
export type Round = z.infer<typeof roundSchema>;
export type FailedRun = z.infer<typeof failedRunSchema>;

export const ACTIVE_CHECKS: ResourceKind<ActiveCheck> = {
  kind: 'ActiveCheck',
  group: 'gpuwarden.dev',
  versions: ['v1alpha1'],
  plural: 'activechecks',
  schema: activeCheckSchema,
};

export function scopeOf({ scope, tool }: ActiveCheckSpec): 'Gpu' | 'Node' {
  return scope ?? definitionOf(tool).scope;
}

/** All selectors that are given have to match. */
export function covers(
  check: ActiveCheck,
  gpu: Pick<GpuStatus, 'uuid' | 'model' | 'vendor'>,
  node: Node | undefined,
): boolean {
  const { nodeSelector = 'all', models, uuids, lemonsOnly } = check.spec;
  if (lemonsOnly && !isLemon(node)) return false;
  if (gpu.vendor && !mayRunOnOtherVendors(check)) return false;
  const selects = parseNodeSelector(nodeSelector);
  const model = gpu.model?.toLowerCase() ?? '';
  return (
    (selects?.(node?.metadata.labels) ?? false) &&
    (models?.some((part) => model.includes(part.toLowerCase())) ?? true) &&
    (uuids?.some((uuid) => uuid.toLowerCase() === gpu.uuid.toLowerCase()) ?? true)
  );
}

/**
 * The ready tools are NVIDIA's. A command from before other vendors were known is likely to need
 * CUDA too, and would fail each of their GPUs after an upgrade, unless it asks for them by name.
 */
function mayRunOnOtherVendors({ spec, status }: ActiveCheck): boolean {
  if (spec.tool) return false;
  return !status || Boolean(status.isForAllVendors ?? spec.models ?? spec.uuids);
}

export function resultOf(
  { metadata }: ActiveCheck,
  gpu: Pick<GpuStatus, 'checks'>,
): CheckResult | undefined {
  return gpu.checks?.find(({ checkUid }) => checkUid === metadata.uid);
}
