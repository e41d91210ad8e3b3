import { worstFirst } from '../../model/finding.ts';
import type { FleetState } from '../../model/fleet-state.ts';
import {
  ACTIONS,
  HEALTHS,
  knownHealth,
  worstOf,
  type Action,
  type Health,
} from '../../model/health.ts';
import { CORDON_CAUSES } from '../../model/isolation.ts';
import type { Lemon } from '../../model/lemons.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { describeStartupTaint, hasStartupTaint } from '../../model/resources/acceptance.ts';
import type { ActiveCheck } from '../../model/resources/active-check.ts';
import { isCordonOurs } from '../../model/resources/core.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic } from '../../model/resources/hold.ts';
import { isoTime } from '../../model/time.ts';
import { describeUnreadable } from '../../model/unreadable.ts';
import { controlsIn, describePause, type Control } from './controls.ts';
import { lemonsAmong } from './lemon-sections.ts';
import { operationsIn, type Operation } from './operations.ts';
import { unmetRequests, type UnmetRequest } from './unmet-requests.ts';

export const NOT_IN_SYNC =
  'The controller is not in sync with the API server. It takes no action, and this page may be out of date.';

export interface NodeSummary {
  name: string;
  isCordoned: boolean;
  /** The reasons of its own findings that matter. */
  findings: string[];
  gpus: GpuSummary[];
}

export interface GpuSummary extends Pick<
  GpuStatus,
  'uuid' | 'node' | 'health' | 'action' | 'reason' | 'pods'
> {
  isHeld: boolean;
  since?: string;
  message?: string;
  deferredBy?: string;
  /** The strongest action that is held back. */
  deferredAction?: Action;
  /** All that holds it or would, so that a drain or a detach hides no fault. */
  causes?: Cause[];
}

export interface Cause extends Pick<GpuSummary, 'message' | 'deferredBy' | 'deferredAction'> {
  reason: string;
  /** Of the hold that is in force. */
  action?: Action;
}

export interface Overview {
  at: string;
  gpusByHealth: Record<Health, number>;
  held: number;
  /** What holds for the whole fleet. */
  notices: string[];
  /** GPUs that are held or not healthy, worst first. Scripts read this name in `status -o json`. */
  trouble: GpuSummary[];
  operations: Operation[];
  requests: UnmetRequest[];
  controls: Control[];
  lemons: Lemon[];
  activeChecks: ({ name: string } & Pick<
    NonNullable<ActiveCheck['status']>,
    'passed' | 'failed' | 'errors' | 'running' | 'waiting'
  > & { state: string })[];
  /** Those with problems first. */
  nodes: NodeSummary[];
}

export function overviewOf(state: FleetState, now: number): Overview {
  const statuses = state.gpus
    .map(({ status }) => status)
    .filter((status): status is GpuStatus => status !== undefined && !status.retiredAt);
  const nodes = nodesOf(state, statuses);
  const gpusByHealth = Object.fromEntries(HEALTHS.map((health) => [health, 0])) as Record<
    Health,
    number
  >;
  const trouble: GpuSummary[] = [];
  for (const { gpus } of nodes) {
    for (const gpu of gpus) {
      gpusByHealth[gpu.health]++;
      if (severityOf(gpu) > 0) trouble.push(gpu);
    }
  }
  const controls = controlsIn(state, now);
  return {
    at: isoTime(now),
    gpusByHealth,
    held: trouble.filter(({ isHeld }) => isHeld).length,
    notices: noticesOf(state, statuses, controls),
    trouble: trouble.sort((a, b) => severityOf(b) - severityOf(a) || compare(a.node, b.node)),
    operations: operationsIn(state),
    requests: unmetRequests(state.requests),
    controls,
    lemons: lemonsAmong(state.nodes),
    activeChecks: state.activeChecks.flatMap(({ metadata: { name }, status }) => {
      if (!status) return [];
      const { passed, failed, errors, running, waiting, conditions } = status;
      return [
        { name, state: conditions[0]?.reason ?? '', passed, failed, errors, running, waiting },
      ];
    }),
    nodes,
  };
}

// localeCompare is too slow for a large fleet.
const compare = (a: string, b: string) => Number(a > b) - Number(a < b);

export function summarise(status: GpuStatus): GpuSummary {
  const { uuid, node, health, action, reason, pods, holds, deferred, findings } = status;
  const cause = holds[0] ?? findings.find((finding) => finding.reason === reason);
  return {
    uuid,
    node,
    health: knownHealth(health),
    action,
    reason,
    pods,
    isHeld: holds.length > 0,
    since: cause?.since ?? deferred[0]?.since,
    message: cause?.message,
    deferredBy: deferred[0]?.cause,
    deferredAction:
      deferred[0] &&
      worstOf(
        ACTIONS,
        deferred.map((deferral) => deferral.action),
      ),
    causes: reason && causesOf(status),
  };
}

function causesOf({ holds, deferred, findings }: GpuStatus): Cause[] {
  // A finding with no action of its own matters unless a fault already speaks for the GPU.
  const [worst] = holds.some(isAutomatic) ? [] : worstFirst(findings);
  const isShown =
    worst &&
    (holds.length + deferred.length === 0 || POLICY_TABLE[worst.reason].health !== 'Healthy');
  const reasons = [...holds, ...deferred, ...(isShown ? [worst] : [])].map(({ reason }) => reason);
  return [...new Set(reasons)].map((reason) => {
    const isIt = (cause: { reason: string }) => cause.reason === reason;
    const [hold, deferral] = [holds.find(isIt), deferred.find(isIt)];
    const { message } = hold ?? findings.find(isIt) ?? {};
    return {
      reason,
      message,
      action: hold?.action,
      deferredBy: deferral?.cause,
      deferredAction: deferral?.action,
    };
  });
}

const SEVERITIES = { Lost: 5, Faulty: 4, Unknown: 2, Degraded: 1, Healthy: 0 };

/** What is known to be broken or is held comes before what merely cannot be seen. */
function severityOf({ health, isHeld, deferredBy }: GpuSummary): number {
  return Math.max(SEVERITIES[health], isHeld || deferredBy ? 3 : 0);
}

function nodesOf({ gpuNodes, nodes }: FleetState, statuses: GpuStatus[]): NodeSummary[] {
  const cordoned = new Set(nodes.filter(isCordonOurs).map(({ metadata }) => metadata.name));
  const byName = new Map<string, NodeSummary>();
  const nodeOf = (name: string) => {
    const node = byName.get(name) ?? {
      name,
      isCordoned: cordoned.has(name),
      findings: [],
      gpus: [],
    };
    byName.set(name, node);
    return node;
  };
  const inPlaceOrder = statuses.toSorted((a, b) => compare(a.pciAddress ?? '', b.pciAddress ?? ''));
  for (const status of inPlaceOrder) nodeOf(status.node).gpus.push(summarise(status));
  for (const { metadata, status } of gpuNodes) {
    nodeOf(metadata.name).findings = (status?.findings ?? [])
      .map(({ reason }) => reason)
      .filter(
        (reason) =>
          POLICY_TABLE[reason].health !== 'Healthy' ||
          /^(KernelLog|Sysfs|Allocations)Unreadable$/.test(reason),
      );
  }
  const ranked = [...byName.values()].map((node) => ({
    node,
    severity: Math.max(Number(node.findings.length > 0), ...node.gpus.map(severityOf)),
  }));
  return ranked
    .sort((a, b) => b.severity - a.severity || compare(a.node.name, b.node.name))
    .map(({ node }) => node);
}

function noticesOf(
  { controller, nodes, unreadable = [] }: FleetState,
  gpus: GpuStatus[],
  controls: Control[],
): string[] {
  const causes = new Set(
    gpus.map(({ isolation }) => isolation?.cause).filter((cause) => cause !== undefined),
  );
  const starting = nodes.filter(hasStartupTaint).map(({ metadata }) => metadata.name);
  return [
    ...(controller?.isFresh === false ? [NOT_IN_SYNC] : []),
    ...(controller?.isFabricUp === false
      ? ['The fabric manager does not answer. No attach or detach starts.']
      : []),
    ...(controller?.mode === 'observe'
      ? ['The mode is observe: nothing is tainted, evicted or reset.']
      : []),
    ...unreadable.map((object) => `Left as it is: ${describeUnreadable(object)}.`),
    ...controls.filter(({ kind }) => kind === 'Pause').map(describePause),
    ...(starting.length > 0 ? [describeStartupTaint(starting)] : []),
    ...[...causes].map((cause) => `A hold cordons its whole node where ${CORDON_CAUSES[cause]}.`),
  ];
}
