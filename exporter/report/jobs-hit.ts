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

export function countHits(hits: Hit[]) {
  return {
    jobs: new Set(hits.map(jobKey)).size,
    pods: new Set(hits.map(podKey)).size,
    incidents: new Set(hits.map(({ incident }) => incident)).size,
  };
}

export function jobsByNamespace(hits: Hit[]) {
  return [...grouped(hits, ({ pod }) => pod.namespace)]
    .map(([namespace, inNamespace]) => ({
      namespace,
      ...countHits(inNamespace),
      podsEvicted: countHits(inNamespace.filter(({ pod }) => pod.isEvicted)).pods,
      /** Most often hit first. */
      workloads: workloadsOf(inNamespace).map(({ workload }) => workload),
    }))
    .sort((a, b) => b.jobs - a.jobs || b.pods - a.pods);
}

export function workloadsOf(hits: Hit[]) {
  return [...grouped(hits, workloadKey).values()]
    .map((ofWorkload) => {
      const [{ pod }] = ofWorkload as [Hit];
      const { pods, incidents } = countHits(ofWorkload);
      return { namespace: pod.namespace, workload: workloadOf(pod), pods, incidents };
    })
    .sort((a, b) => b.incidents - a.incidents || b.pods - a.pods);
}
