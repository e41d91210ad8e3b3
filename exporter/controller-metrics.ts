import { canonicalUuid } from '../model/gpu-uuid.ts';
import { keepsPodsAway } from '../model/resources/dra.ts';
import type { FleetSnapshot } from '../model/snapshots.ts';
import { ACTIVE_CHECK_METRICS } from './active-check-metrics.ts';
import { FABRIC_METRICS } from './fabric-metrics.ts';
import { HOLD_METRICS } from './hold-metrics.ts';
import { LEMON_METRICS } from './lemon-metrics.ts';
import { byLabel, epochSeconds, type Metric } from './metric.ts';
import { ON_DEMAND_METRICS } from './on-demand-metrics.ts';
import { TOTAL_METRICS } from './total-metrics.ts';
import { PROBLEM_METRICS } from './problem-metrics.ts';

export const CONTROLLER_METRICS: Metric<FleetSnapshot>[] = [
  {
    name: 'gpus',
    help: 'GPUs in the fleet, without retired ones.',
    labels: ['health'],
    samples: ({ gpusByHealth }) => byLabel('health', gpusByHealth),
  },
  ...PROBLEM_METRICS,
  ...HOLD_METRICS,
  ...LEMON_METRICS,
  {
    name: 'eviction_blocked_start_timestamp_seconds',
    help: 'Since when a pod that should leave a GPU could not be removed.',
    labels: ['uuid', 'node'],
    samples: ({ heldOrDeferred }) =>
      heldOrDeferred.map(({ uuid, node, evictionBlocker }) => ({
        labels: { uuid, node },
        value: evictionBlocker && epochSeconds(evictionBlocker.since),
      })),
  },
  {
    name: 'repair_start_timestamp_seconds',
    help: 'When each unfinished reset began, with the step that it is at.',
    labels: ['uuid', 'node', 'step'],
    samples: ({ heldOrDeferred }) =>
      heldOrDeferred.flatMap(({ uuid, node, repair }) =>
        repair
          ? [{ labels: { uuid, node, step: repair.step }, value: epochSeconds(repair.startedAt) }]
          : [],
      ),
  },
  {
    name: 'reboot_start_timestamp_seconds',
    help: 'When each drain for `--reboot-command` began, with the step that it is at.',
    labels: ['node', 'step'],
    samples: ({ reboots }) =>
      reboots.map(({ node, step, startedAt }) => ({
        labels: { node, step },
        value: epochSeconds(startedAt),
      })),
  },
  {
    name: 'stuck_pod_start_timestamp_seconds',
    help: "Since when a pod's GPU could not be prepared, once that is past `--stuck-pod-limit`.",
    labels: ['namespace', 'pod', 'node', 'cause'],
    samples: ({ stuckPods }) =>
      stuckPods.map(({ namespace, name: pod, node, cause, since }) => ({
        labels: { namespace, pod, node, cause },
        value: epochSeconds(since),
      })),
  },
  {
    name: 'driver_taint',
    help: "1 for each taint by which the vendor's DRA driver keeps pods off a GPU.",
    labels: ['uuid', 'node', 'key'],
    samples: ({ markedByDriver }) =>
      markedByDriver.flatMap(({ uuid, node, driverTaints = [] }) =>
        driverTaints
          .filter(keepsPodsAway)
          .map(({ key }) => ({ labels: { uuid, node, key }, value: 1 })),
      ),
  },
  {
    name: 'plugin_restart_start_timestamp_seconds',
    help: "Since when a repaired GPU has waited for a restart of the vendor's DRA plugin.",
    labels: ['uuid', 'node'],
    samples: ({ markedByDriver }) =>
      markedByDriver.map(({ uuid, node, pluginRestart }) => ({
        labels: { uuid, node },
        value: pluginRestart && epochSeconds(pluginRestart.since),
      })),
  },
  {
    name: 'budget_limit_gpus',
    help: 'GPUs that findings of one class may hold.',
    samples: ({ budgetLimit }) => [{ value: budgetLimit }],
  },
  {
    name: 'budget_used_gpus',
    help: 'GPUs that findings hold now.',
    labels: ['class'],
    samples: ({ budgetUsed }) => byLabel('class', budgetUsed),
  },
  {
    name: 'budget_limit_nodes',
    help: 'Whole nodes that the training profile may hold. 0 if no node has that profile.',
    samples: ({ nodeBudget: { nodes, limit } }) => [{ value: nodes > 0 ? limit : 0 }],
  },
  {
    name: 'budget_used_nodes',
    help: 'Whole nodes that it holds for findings now.',
    samples: ({ nodeBudget }) => [{ value: nodeBudget.used }],
  },
  {
    name: 'stranded_gpus',
    help: 'Idle GPUs that have no hold, and get no work because gpuwarden has cordoned their node.',
    labels: ['node'],
    samples: ({ cordons }) =>
      cordons.map(({ node, stranded }) => ({ labels: { node }, value: stranded })),
  },
  {
    name: 'evictions_total',
    help: 'Pods that this controller removed itself. Those that Kubernetes removes for a NoExecute rule are not counted.',
    labels: ['action'],
    samples: ({ evictions }) => byLabel('action', evictions),
  },
  {
    name: 'pause_start_timestamp_seconds',
    help: 'When each pause that is in force began.',
    labels: ['name'],
    samples: ({ pauses }) =>
      pauses.map(({ metadata }) => ({
        labels: { name: metadata.name },
        value: epochSeconds(metadata.creationTimestamp),
      })),
  },
  {
    name: 'silence_end_timestamp_seconds',
    help: 'When each silence that is in force ends. What it does not name is an empty label.',
    labels: ['name', 'uuid', 'node', 'reason'],
    samples: ({ silences }) =>
      silences.map(({ metadata: { name }, spec: { uuid, node = '', reason = '', until } }) => ({
        labels: { name, uuid: canonicalUuid(uuid) ?? '', node, reason },
        value: epochSeconds(until),
      })),
  },
  {
    name: 'agent_silent',
    help: '1 for each node whose agent has stopped renewing its Lease.',
    labels: ['node'],
    samples: ({ silentAgents }) => silentAgents.map((node) => ({ labels: { node }, value: 1 })),
  },
  {
    name: 'device_taints_available',
    help: '1 if DeviceTaintRules can be used in this cluster. At 0, a hold cordons its node.',
    samples: ({ taintsAvailable }) => [{ value: Number(taintsAvailable) }],
  },
  {
    name: 'isolation_gpus',
    help: 'GPUs by how a hold would keep pods off them, and why a cordon is needed.',
    labels: ['mode', 'cause'],
    samples: ({ gpusByIsolation }) =>
      gpusByIsolation.map(({ mode, cause = '', count }) => ({
        labels: { mode, cause },
        value: count,
      })),
  },
  {
    name: 'cordon_start_timestamp_seconds',
    help: 'When gpuwarden cordoned each node that is still cordoned.',
    labels: ['node'],
    samples: ({ cordons }) =>
      cordons.map(({ node, since }) => ({ labels: { node }, value: epochSeconds(since) })),
  },
  ...TOTAL_METRICS,
  ...ACTIVE_CHECK_METRICS,
  ...FABRIC_METRICS,
  ...ON_DEMAND_METRICS,
];
