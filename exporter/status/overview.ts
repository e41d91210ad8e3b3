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
import { POLICY_TABLE } from '../../model/reasons.ts';
import type { ActiveCheck } from '../../model/resources/active-check.ts';
import { hasExpired } from '../../model/resources/controls.ts';
import { isCordonOurs } from '../../model/resources/core.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { isoTime } from '../../model/time.ts';
import { describeUnreadable } from '../../model/unreadable.ts';
import { operationsIn, type Operation } from './operations.ts';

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
  activeChecks: ({ name: string } & Pick<
    NonNullable<ActiveCheck['status']>,
    'passed' | 'failed' | 'errors' | 'running' | 'waiting'
  > & { state: string })[];
  /** Those with problems first. */
  nodes: NodeSummary[];
}

export function overviewOf(state: FleetState, now: number): Overview {
  const statuses = state.gpus.flatMap(({ status }) =>
    status && !status.retiredAt ? [status] : [],
  );
  const gpus = statuses
    .sort((a, b) => compare(a.pciAddress ?? '', b.pciAddress ?? ''))
    .map(summarise);
  const counts = HEALTHS.map((health) => [
    health,
    gpus.filter((gpu) => gpu.health === health).length,
  ]);
  return {
    at: isoTime(now),
    gpusByHealth: Object.fromEntries(counts) as Record<Health, number>,
    held: gpus.filter(({ isHeld }) => isHeld).length,
    notices: noticesOf(state, statuses, now),
    trouble: gpus
      .filter((gpu) => severityOf(gpu) > 0)
      .sort((a, b) => severityOf(b) - severityOf(a) || compare(a.node, b.node)),
    operations: operationsIn(state),
    activeChecks: state.activeChecks.flatMap(({ metadata: { name }, status }) => {
      if (!status) return [];
      const { passed, failed, errors, running, waiting, conditions } = status;
      return [
        { name, state: conditions[0]?.reason ?? '', passed, failed, errors, running, waiting },
      ];
    }),
    nodes: nodesOf(state, gpus),
  };
}

// localeCompare is too slow for a large fleet.
const compare = (a: string, b: string) => Number(a > b) - Number(a < b);

export function summarise(status: GpuStatus): GpuSummary {
  const { uuid, node, health, action, reason, pods, holds, deferred, findings } = status;
  const cause = holds[0] ?? findings.find((finding) => finding.reason === reason);
  return {
    ...{ uuid, node, health: knownHealth(health), action, reason, pods },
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
  };
}

/** What is known to be broken or is held comes before what merely cannot be seen. */
function severityOf({ health, isHeld, deferredBy }: GpuSummary): number {
  const ofHealth = { Lost: 5, Faulty: 4, Unknown: 2, Degraded: 1, Healthy: 0 }[health];
  return Math.max(ofHealth, isHeld || deferredBy ? 3 : 0);
}

function nodesOf({ gpuNodes, nodes }: FleetState, gpus: GpuSummary[]): NodeSummary[] {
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
  for (const gpu of gpus) nodeOf(gpu.node).gpus.push(gpu);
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
  { controller, pauses, silences, unreadable = [] }: FleetState,
  gpus: GpuStatus[],
  now: number,
): string[] {
  const why = (comment: string | undefined) => (comment ? `: ${comment}` : '');
  const causes = new Set(gpus.flatMap(({ isolation }) => isolation?.cause ?? []));
  return [
    ...(controller?.isFresh === false
      ? [
          'The controller is not in sync with the API server. It takes no action, and this page may be out of date.',
        ]
      : []),
    ...(controller?.isFabricUp === false
      ? ['The fabric manager does not answer. No attach or detach starts.']
      : []),
    ...(controller?.mode === 'observe'
      ? ['The mode is observe: nothing is tainted, evicted or reset.']
      : []),
    ...unreadable.map((object) => `Left as it is: ${describeUnreadable(object)}.`),
    ...pauses
      .filter(({ spec }) => !hasExpired(spec?.until, now))
      .map(
        ({ spec }) =>
          `The fleet is paused until ${spec?.until ?? '`gpuwarden resume`'}${why(spec?.comment)}`,
      ),
    ...silences
      .filter(({ spec }) => !hasExpired(spec.until, now))
      .map(({ spec: { uuid, node, reason, until, comment } }) => {
        return `${[uuid, node, reason].filter(Boolean).join(', ')} is silenced until ${until}${why(comment)}`;
      }),
    ...[...causes].map((cause) => `A hold cordons its whole node where ${CORDON_CAUSES[cause]}.`),
  ];
}
