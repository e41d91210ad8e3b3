// Whose work the incidents hit. A job is a pod's top owner, of whatever kind, or a pod that has none.
import { topOwnerOf, workloadOf, type IncidentSummary } from '../../model/incidents.ts';
import type { IncidentPod } from '../../model/resources/incident.ts';
import { grouped } from './grouped.ts';

export interface Hit {
  incident: IncidentSummary;
  pod: IncidentPod;
}

const podKey = ({ pod }: Hit) => `${pod.namespace}/${pod.name}/${pod.uid}`;
const workloadKey = ({ pod }: Hit) => `${pod.namespace}/${workloadOf(pod)}`;
const jobKey = (hit: Hit) => `${workloadKey(hit)}/${(topOwnerOf(hit.pod) ?? hit.pod).uid}`;

export function hitsOf(incidents: IncidentSummary[], namespace: string | undefined): Hit[] {
  return incidents.flatMap((incident) =>
    incident.pods
      .filter((pod) => !namespace || pod.namespace === namespace)
      .map((pod) => ({ incident, pod })),
  );
}

/** Most of many thousand workloads are hit once, and need no Set. */
const distinct = (hits: Hit[], keyOf: (hit: Hit) => unknown) =>
  hits.length > 1 ? new Set(hits.map(keyOf)).size : hits.length;

export const countPods = (hits: Hit[]) => distinct(hits, podKey);
const countIncidents = (hits: Hit[]) => distinct(hits, ({ incident }) => incident);

export function jobsByNamespace(hits: Hit[]) {
  return [...grouped(hits, ({ pod }) => pod.namespace)]
    .map(([namespace, inNamespace]) => ({
      namespace,
      jobs: distinct(inNamespace, jobKey),
      pods: countPods(inNamespace),
      incidents: countIncidents(inNamespace),
      podsEvicted: countPods(inNamespace.filter(({ pod }) => pod.isEvicted)),
      /** Most often hit first. */
      workloads: workloadsOf(inNamespace).map(({ workload }) => workload),
    }))
    .sort((a, b) => b.jobs - a.jobs || b.pods - a.pods);
}

export function workloadsOf(hits: Hit[]) {
  return [...grouped(hits, workloadKey).values()]
    .map((ofWorkload) => {
      const [{ pod }] = ofWorkload as [Hit];
      const [pods, incidents] = [countPods(ofWorkload), countIncidents(ofWorkload)];
      return { namespace: pod.namespace, workload: workloadOf(pod), pods, incidents };
    })
    .sort((a, b) => b.incidents - a.incidents || b.pods - a.pods);
}
