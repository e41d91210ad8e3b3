// The pods that an incident has hit.
import { evicts } from '../../model/health.ts';
import { LIMITS } from '../../model/limits.ts';
import type { IncidentPod, IncidentSpec } from '../../model/resources/incident.ts';
import { objectKey, podOfKey } from '../../model/resources/metadata.ts';
import { isoTime } from '../../model/time.ts';
import type { RecordFacts } from './facts.ts';
import type { Fault } from './faults.ts';

export function podsHit(
  known: IncidentSpec,
  incident: IncidentSpec,
  fault: Fault,
  facts: RecordFacts,
): Pick<IncidentSpec, 'pods' | 'hasMorePods'> {
  const now = isoTime(facts.now);
  const statuses = facts.gpus.map(({ status }) => status);
  const isOfWholeNode = !incident.uuid && fault.findings.length > 0;
  const hit = isOfWholeNode ? statuses : fault.effects.map(({ gpu }) => gpu.status);
  const present = new Set(statuses.flatMap(({ pods }) => pods));
  const evictions = statuses
    .filter((status) => incident.outages.some(({ uuid }) => uuid === status.uuid))
    .flatMap(({ evicted = [] }) => evicted);

  const pods = known.pods.map((pod): IncidentPod => {
    const key = objectKey(pod);
    if (pod.leftAt || present.has(key) || statuses.length === 0) return pod;
    const eviction = evictions.findLast((entry) => entry.pod === key && entry.at >= pod.seenAt);
    return { ...pod, leftAt: eviction?.at ?? now, isEvicted: eviction && true };
  });
  for (const pod of hit.flatMap((status) => facts.podsOn(status))) {
    if (!pods.some((other) => objectKey(other) === objectKey(pod) && !other.leftAt))
      pods.push({ ...pod, seenAt: now });
  }
  // As after an upgrade, or a crash just after the hold.
  const causes = causesOfEviction(incident, fault);
  for (const { pod, at, reason } of evictions) {
    const cause = causes.find((cause) => cause.reason === reason && cause.since <= at);
    if (cause && !pods.some((other) => objectKey(other) === pod))
      pods.push({ ...podOfKey(pod), seenAt: cause.since, leftAt: at, isEvicted: true });
  }

  const spared = sparedByObserveMode(known, incident, fault);
  const marked = pods.map((pod) =>
    !pod.leftAt && spared.includes(objectKey(pod)) ? { ...pod, wouldBeEvicted: true } : pod,
  );
  return {
    pods: marked.slice(0, LIMITS.incidentPods),
    hasMorePods: known.hasMorePods ?? (marked.length > LIMITS.incidentPods || undefined),
  };
}

/** A reboot's hold has no finding, and a finding's time is from the agent's clock. */
function causesOfEviction({ findings, startedAt }: IncidentSpec, { effects }: Fault) {
  return [
    ...findings.map(({ reason }) => ({ reason, since: startedAt })),
    ...effects.flatMap(({ holds }) => holds),
  ];
}

/** Only those that were there at first. Under enforce, no later pod would have got the GPU. */
function sparedByObserveMode(known: IncidentSpec, incident: IncidentSpec, fault: Fault): string[] {
  const wouldEvict = ({ wouldHave }: IncidentSpec) => evicts(wouldHave?.action ?? 'Observe');
  if (wouldEvict(known) || !wouldEvict(incident)) return [];
  return fault.effects
    .filter(({ deferred }) => deferred.some(({ action }) => evicts(action)))
    .flatMap(({ gpu }) => gpu.status.pods);
}
