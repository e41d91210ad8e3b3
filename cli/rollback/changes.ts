// What has to change in a cluster before an earlier release takes it over.
import type { KubeClient } from '../../adapters/kube/client.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { clock } from '../../model/clock.ts';
import { ACTIVE_CHECKS } from '../../model/resources/active-check.ts';
import { GPU_PAUSES, GPU_SILENCES, hasExpired } from '../../model/resources/controls.ts';
import {
  drainEvicts,
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
  NODES,
  type Node,
} from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES, type DeviceTaintRule } from '../../model/resources/dra.ts';
import { GPU_NODES, type GpuNode } from '../../model/resources/gpu-node.ts';
import {
  GPU_LABEL,
  GPUS,
  KEPT_RULE_ANNOTATION,
  NODE_ANNOTATION,
  type Gpu,
} from '../../model/resources/gpu.ts';
import type { KubeObject, ResourceKind } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';
import { findPauses, writeAfresh } from '../../reconciler/node/leftovers.ts';
import { drainAnnotations } from '../controls/drain.ts';
import { VENDOR_PROFILES } from '../vendor-profiles.ts';
import { hasField, unknownFields, withKnownWords, type EarlierCrds } from './earlier-crds.ts';
import { earlierStatus, isPassedOver, STAND_IN_REASON } from './earlier-status.ts';

export interface Change {
  /** Lines for the operator. */
  what: string[];
  make: () => Promise<unknown>;
}

interface Target {
  client: KubeClient;
  earlier: EarlierCrds;
}

const WRITTEN_BY_PEOPLE: ResourceKind<KubeObject & { spec?: object }>[] = [
  ACTIVE_CHECKS,
  GPU_SILENCES,
  GPU_PAUSES,
];

/** Only their authors can say what these should become. */
export async function findMisreadSpecs(
  client: KubeClient,
  earlier: EarlierCrds,
): Promise<string[]> {
  const problems: string[] = [];
  for (const kind of WRITTEN_BY_PEOPLE) {
    const schema = earlier(kind, 'spec');
    if (!schema) continue;
    for (const { metadata, spec = {} } of await client.list(kind)) {
      const fields = unknownFields(spec, schema).join(', ');
      if (!fields) continue;
      problems.push(
        `the earlier release would misread ${fields} in the ${kind.kind} ${metadata.name}; change or delete it first`,
      );
    }
  }
  return problems;
}

/** In an order that may be cut short anywhere: a drain ends only after a hold has taken its place. */
export async function findChanges(client: KubeClient, earlier: EarlierCrds): Promise<Change[]> {
  const target = { client, earlier };
  const [nodes, gpuNodes, gpus, rules] = await Promise.all([
    client.list(NODES),
    client.list(GPU_NODES),
    client.list(GPUS),
    listIfServed(client, DEVICE_TAINT_RULES, { labelSelector: GPU_LABEL }),
  ]);
  const knowsNoEvict = hasField(earlier(GPUS, 'spec'), 'maintenance', 'evict');
  const drainedNodes = knowsNoEvict ? [] : nodes.filter(isDrainedWithoutEvicting);
  const drainedGpus = knowsNoEvict
    ? []
    : gpus.filter(
        ({ spec }) =>
          spec?.maintenance?.evict === false && !hasExpired(spec.maintenance.until, clock.now()),
      );
  const drainedNames = new Set(drainedNodes.map(({ metadata }) => metadata.name));
  const reports = new Map(gpuNodes.map(({ metadata, status }) => [metadata.name, status]));

  const rewriteGpu = (gpu: Gpu): Change[] => {
    if (!gpu.status) return [];
    const next = earlierStatus(gpu.status, {
      schema: earlier(GPUS, 'status'),
      nodeFindings: reports.get(gpu.status.node)?.findings ?? [],
      losesDrain: drainedGpus.includes(gpu) || drainedNames.has(gpu.status.node),
      now: clock.now(),
    });
    if (sameJson(next.status, gpu.status)) return [];
    const make = () => client.replaceStatus(GPUS, gpu, next.status);
    return [{ what: describeStandIn(next), make }];
  };
  return [
    ...gpus.flatMap(rewriteGpu),
    ...drainedGpus.map((gpu) => endDrain(client, GPUS, gpu, { spec: { maintenance: null } })),
    ...drainedNodes.map((node) =>
      endDrain(client, NODES, node, { metadata: { annotations: drainAnnotations({}) } }),
    ),
    ...gpuNodes.flatMap((gpuNode) => rewriteReport(target, gpuNode)),
    ...rules.flatMap((rule) => keepRule(target, rule)),
    ...nodes.flatMap((node) => endPauses(client, node)),
  ];
}

function isDrainedWithoutEvicting(node: Node): boolean {
  const { annotations = {} } = node.metadata;
  return (
    annotations[MAINTENANCE_ANNOTATION] !== undefined &&
    !hasExpired(annotations[MAINTENANCE_UNTIL_ANNOTATION], clock.now()) &&
    !drainEvicts(node)
  );
}

export function describeStandIn({ status, replaced }: ReturnType<typeof earlierStatus>): string[] {
  if (replaced.length === 0) return [];
  const reasons = replaced.map(({ reason }) => reason).join(', ');
  return [
    `${status.uuid} on ${status.node}: the hold for ${reasons} becomes ${STAND_IN_REASON}, which only \`gpuwarden undrain\` ends.`,
  ];
}

function endDrain(
  client: KubeClient,
  kind: ResourceKind,
  { metadata }: KubeObject,
  changes: object,
): Change {
  return {
    what: [`${metadata.name}: its drain with --no-evict ends, or the earlier release would evict.`],
    make: () => writeAfresh(client, kind, metadata, (one) => client.patch(kind, one, changes)),
  };
}

function rewriteReport({ client, earlier }: Target, gpuNode: GpuNode): Change[] {
  const { metadata, status } = gpuNode;
  const schema = earlier(GPU_NODES, 'status');
  // The earlier agent would take over another vendor's GPUs from it, and report them as lost.
  if (status?.vendor && !hasField(schema, 'vendor')) {
    const what = [
      `${metadata.name}: the earlier release does not watch its ${status.vendor} GPUs.`,
    ];
    return [{ what, make: () => client.delete(GPU_NODES, metadata) }];
  }
  const next = withKnownWords(status, schema);
  if (sameJson(next, status)) return [];
  return [{ what: [], make: () => client.replaceStatus(GPU_NODES, gpuNode, next) }];
}

/** Without its node's annotation, the earlier release takes a rule for someone else's. */
function keepRule({ client, earlier }: Target, rule: DeviceTaintRule): Change[] {
  const { name, labels = {}, annotations = {} } = rule.metadata;
  const node = annotations[NODE_ANNOTATION];
  if (!node || !isPassedOver(labels[GPU_LABEL] ?? '', earlier(GPUS, 'status'))) return [];
  const changes = {
    metadata: { annotations: { [NODE_ANNOTATION]: null, [KEPT_RULE_ANNOTATION]: node } },
    spec: { taint: { effect: 'NoSchedule' } },
  };
  return [
    {
      what: [`${node}: the DeviceTaintRule ${name} stays until you delete it, or upgrade again.`],
      make: () => client.patch(DEVICE_TAINT_RULES, rule, changes),
    },
  ];
}

/** An earlier release does not know every kind of pause, and makes those that it needs again. */
function endPauses(client: KubeClient, node: Node): Change[] {
  return findPauses(client, node, VENDOR_PROFILES).map(({ what, remove }) => ({
    what: [`${node.metadata.name}: ${what} ends.`],
    make: remove,
  }));
}
