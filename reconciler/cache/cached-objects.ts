import type { FleetState } from '../../model/fleet-state.ts';
import { incidentOf } from '../../model/incidents.ts';
import type { ClusterCaches } from './cluster-caches.ts';

/** What the status page shows of the caches. */
export function cachedObjects(caches: ClusterCaches): FleetState {
  return {
    gpus: caches.gpus.all(),
    gpuNodes: caches.gpuNodes.all(),
    nodes: caches.nodes.all(),
    rules: caches.rules.all(),
    resources: caches.resources.all(),
    requests: caches.requests.all(),
    pauses: caches.pauses.all(),
    silences: caches.silences.all(),
    activeChecks: caches.activeChecks.all(),
    openIncidents: caches.openIncidents.all().map(incidentOf),
    unreadable: caches.unreadable,
  };
}
