import { HEALTHS, type Health } from '../../model/health.ts';
import type { FaultClass } from '../../model/reasons.ts';
import { FABRIC_HEALTHY } from '../../model/resources/composability.ts';
import { findCondition } from '../../model/resources/metadata.ts';
import type { FabricSnapshot, FleetSnapshot } from '../../model/snapshots.ts';
import type { Context } from '../context.ts';
import { countsAgainst } from '../holds/brakes.ts';

/** Reads the caches and their indexes, and nothing outside the process. */
export function fleetSnapshot(
  { view, load, evictions }: Context,
  fabric: Pick<FabricSnapshot, 'isUp' | 'orphans'> | undefined,
): FleetSnapshot {
  const troubled = load.troubled();
  const used = (budget: FaultClass) =>
    troubled.filter((status) => countsAgainst(status, budget)).length;
  const counts = HEALTHS.map((health) => [health, load.byHealth.count(health)]);
  const reporting = view.gpuNodes.all().map(({ metadata }) => metadata.name);
  return {
    gpusByHealth: Object.fromEntries(counts) as Record<Health, number>,
    troubled,
    markedByDriver: load.markedByDriver(),
    budgetLimit: load.limit,
    budgetUsed: { Hardware: used('Hardware'), Workload: used('Workload') },
    silentAgents: reporting.filter((node) => !view.agents.isAlive(node)),
    pauses: view.pausesInForce(),
    silences: view.silencesInForce(),
    operations: view.resources.all().filter(({ status }) => status?.operation),
    evictions,
    taintsAvailable: view.rules.isServed,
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
