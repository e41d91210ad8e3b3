import { HEALTHS, type Health } from '../../../model/health.ts';
import type { CordonCause } from '../../../model/isolation.ts';
import { FABRIC_HEALTHY } from '../../../model/resources/composability.ts';
import { CORDON_ANNOTATION } from '../../../model/resources/core.ts';
import type { DeviceTaintRule } from '../../../model/resources/dra.ts';
import { GPU_LABEL, isInService, isStrandedByCordon } from '../../../model/resources/gpu.ts';
import { findCondition } from '../../../model/resources/metadata.ts';
import type { FabricSnapshot, FleetSnapshot } from '../../../model/snapshots.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { Context } from '../context.ts';
import { findProblems } from './problems.ts';

/** Reads the caches and their indexes, and nothing outside the process. */
export function fleetSnapshot(
  context: Pick<Context, 'view' | 'settings' | 'evictions' | 'load' | 'counters' | 'stuckPods'>,
  activeChecks: FleetSnapshot['activeChecks'],
  fabric: Pick<FabricSnapshot, 'isUp' | 'orphans' | 'traffic' | 'freeGpus'> | undefined,
): FleetSnapshot {
  const { view, load, evictions, stuckPods, counters } = context;
  const heldOrDeferred = load.heldOrDeferred();
  const counts = HEALTHS.map((health) => [health, load.byHealth.count(health)]);
  const reporting = view.gpuNodes.all().map(({ metadata }) => metadata.name);
  return {
    gpusByHealth: Object.fromEntries(counts) as Record<Health, number>,
    gpusByFinding: Object.fromEntries(
      load.byFinding.keys().map((reason) => [reason, load.byFinding.count(reason)]),
    ),
    totals: counters.totals,
    ...findProblems(
      context,
      activeChecks.flatMap((check) => check.notPassed),
    ),
    heldOrDeferred,
    rulesWithoutHold: view.rules
      .all()
      .flatMap((rule) => (isWithoutHold(view, rule) ? rule.metadata.creationTimestamp : [])),
    markedByDriver: load.markedByDriver(),
    budgetLimit: load.limit,
    budgetUsed: { Hardware: load.takenOut('Hardware'), Workload: load.takenOut('Workload') },
    nodeBudget: load.nodeBudget,
    silentAgents: reporting.filter((node) => !view.agents.isAlive(node)),
    unreadable: view.unreadable,
    pauses: view.pausesInForce(),
    silences: view.silencesInForce(),
    operations: view.resources.all().filter(({ status }) => status?.operation),
    evictions,
    stuckPods: stuckPods.all(),
    reboots: view.gpuNodesByRole
      .get('rebooting')
      .flatMap(({ metadata, spec }) =>
        spec?.reboot ? [{ ...spec.reboot, node: metadata.name }] : [],
      ),
    activeChecks,
    taintsAvailable: !view.whyNoTaints,
    gpusByIsolation: load.byIsolation.keys().map((cause) => ({
      mode: cause ? 'Cordon' : 'DeviceTaint',
      cause: (cause || undefined) as CordonCause | undefined,
      count: load.byIsolation.count(cause),
    })),
    cordons: view.nodesByRole.get('cordoned').map(({ metadata }) => ({
      node: metadata.name,
      since: metadata.annotations?.[CORDON_ANNOTATION] ?? '',
      stranded: view.gpusOn(metadata.name).filter(isStrandedByCordon).length,
    })),
    startingNodes: view.nodesByRole
      .get('starting')
      .map(({ metadata }) => ({ node: metadata.name, since: metadata.creationTimestamp })),
    fabric: fabric && {
      ...fabric,
      isUpstreamActive: view.isUpstreamActive,
      unlisted: view.resources
        .all()
        .filter(
          ({ status }) =>
            status?.state === 'Online' &&
            findCondition(status, FABRIC_HEALTHY)?.reason === 'NotListed',
        ),
    },
  };
}

function isWithoutHold(view: ClusterView, { metadata }: DeviceTaintRule): boolean {
  const status = view.gpu(metadata.labels?.[GPU_LABEL] ?? '')?.status;
  return status !== undefined && isInService(status);
}
