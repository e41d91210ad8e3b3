// What enforce mode would have done, before any brake.
import type { IncidentSummary } from '../../model/incidents.ts';
import { grouped } from './grouped.ts';
import { countPods, hitsOf, workloadsOf } from './jobs-hit.ts';

function gpusHeldBy({ wouldHave, uuid, outages }: IncidentSummary): string[] {
  if (wouldHave?.action === 'Observe') return [];
  return uuid ? [uuid] : outages.map((outage) => outage.uuid);
}

export function observeModeOf(all: IncidentSummary[], namespace: string | undefined) {
  const evictionsIn = (incidents: IncidentSummary[]) =>
    hitsOf(incidents, namespace).filter(({ pod }) => pod.wouldBeEvicted);
  const count = (incidents: IncidentSummary[]) => ({
    incidents: incidents.length,
    gpusTainted: new Set(incidents.flatMap(gpusHeldBy)).size,
    podsEvicted: countPods(evictionsIn(incidents)),
    resets: incidents.filter(({ wouldHave }) => wouldHave?.reset).length,
  });
  const observed = all.filter(({ wouldHave }) => wouldHave);
  return {
    ...count(observed),
    byReason: [...grouped(observed, ({ reason }) => reason)]
      .map(([reason, incidents]) => ({ reason, ...count(incidents) }))
      .sort((a, b) => b.incidents - a.incidents),
    workloads: workloadsOf(evictionsIn(observed)),
  };
}
