import { FABRIC_HEALTHY, type ComposableResource } from '../model/resources/composability.ts';
import { findCondition } from '../model/resources/metadata.ts';
import type { FleetSnapshot } from '../model/snapshots.ts';
import { TOTALS } from '../model/totals.ts';
import { byLabel, epochSeconds, type Metric, type Sample } from './metric.ts';

/** Without a time there is no series. */
function since(
  { metadata, spec }: ComposableResource,
  time: string | undefined,
  labels: Record<string, string> = {},
): Sample[] {
  if (!time) return [];
  return [
    {
      labels: { resource: metadata.name, node: spec.target_node, ...labels },
      value: epochSeconds(time),
    },
  ];
}

const flag = (value: boolean | undefined): Sample[] => [
  { value: value === undefined ? undefined : Number(value) },
];

function operationStart(name: string, states: string[], help: string): Metric<FleetSnapshot> {
  return {
    name,
    help,
    labels: ['resource', 'node', 'step'],
    samples: ({ operations }) =>
      operations.flatMap((resource) => {
        const operation = resource.status?.operation;
        return operation && states.includes(resource.status?.state ?? '')
          ? since(resource, operation.startedAt, { step: operation.step })
          : [];
      }),
  };
}

export const FABRIC_METRICS: Metric<FleetSnapshot>[] = [
  {
    name: 'fabric_up',
    help: '1 if the fabric manager answered the last probe and accepted the credentials. Absent without a fabric.',
    samples: ({ fabric }) => flag(fabric?.isUp),
  },
  { ...TOTALS.fabricRequests, total: ({ fabric }) => fabric?.traffic.requests },
  { ...TOTALS.fabricErrors, total: ({ fabric }) => fabric?.traffic.errors },
  { ...TOTALS.tokenRenewals, total: ({ fabric }) => fabric?.traffic.tokenRenewals },
  {
    name: 'fabric_free_gpus',
    help: 'Free GPUs of each model that is asked for, as one of its machines sees the pool. For a model in `onDemand`, those of all pools.',
    labels: ['model'],
    samples: ({ fabric, onDemand }) =>
      byLabel('model', { ...fabric?.freeGpus, ...(fabric?.isUp ? onDemand?.freeGpus : {}) }),
  },
  { ...TOTALS.operations, total: ({ fabric, totals }) => fabric && totals.operations },
  { ...TOTALS.steps, total: ({ totals }) => totals.steps },
  {
    name: 'upstream_operator_active',
    help: "1 while CoHDI's operator holds its Lease, when nothing is attached or detached. Absent without a fabric.",
    samples: ({ fabric }) => flag(fabric?.isUpstreamActive),
  },
  operationStart(
    'attach_start_timestamp_seconds',
    ['Attaching', 'Online'],
    'When each unfinished attach or takeover began, with the step that it is at.',
  ),
  operationStart(
    'detach_start_timestamp_seconds',
    ['Detaching'],
    'When each unfinished detach began, with the step that it is at.',
  ),
  {
    name: 'swap_start_timestamp_seconds',
    help: 'When each bad GPU that is still attached was given up, and why.',
    labels: ['resource', 'node', 'reason'],
    samples: ({ operations }) =>
      operations.flatMap((resource) => {
        const fault = resource.status?.fault;
        return fault ? since(resource, fault.since, { reason: fault.reason }) : [];
      }),
  },
  {
    name: 'pool_wait_start_timestamp_seconds',
    help: 'When each attach began that waits because the pool has no good GPU of its model.',
    labels: ['resource', 'node', 'model'],
    samples: ({ operations }) =>
      operations
        .filter(({ status }) => status?.operation?.refusal === 'PoolEmpty')
        .flatMap((resource) =>
          since(resource, resource.status?.operation?.startedAt, { model: resource.spec.model }),
        ),
  },
  {
    name: 'orphan_start_timestamp_seconds',
    help: "Since when a GPU has been on a node's machine with no ComposableResource that records it.",
    labels: ['node', 'device'],
    samples: ({ fabric }) =>
      (fabric?.orphans ?? []).map(({ node, device, since }) => ({
        labels: { node, device },
        value: epochSeconds(since),
      })),
  },
  {
    name: 'unlisted_start_timestamp_seconds',
    help: "Since when the fabric has not listed an Online resource's device on its machine.",
    labels: ['resource', 'node'],
    samples: ({ fabric }) =>
      (fabric?.unlisted ?? []).flatMap((resource) =>
        since(resource, findCondition(resource.status, FABRIC_HEALTHY)?.lastTransitionTime),
      ),
  },
];
