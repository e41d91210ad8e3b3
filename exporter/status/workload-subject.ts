// A pod, or an owner with its pods. It is told of what hit it, and of nothing else on its GPUs.
import type { FleetState } from '../../model/fleet-state.ts';
import type { IncidentSummary } from '../../model/incidents.ts';
import type { Gpu, GpuStatus } from '../../model/resources/gpu.ts';
import type { IncidentPod } from '../../model/resources/incident.ts';
import { objectKey, podOfKey } from '../../model/resources/metadata.ts';
import { MINUTE, msSince } from '../../model/time.ts';
import { attachesFor, waitsAmong } from './pod-waits.ts';
import { resourcesOf, type Subject } from './subject.ts';
import {
  ofEviction,
  ofHitPod,
  ofPastPod,
  ofGpusInUse,
  unacknowledged,
  strongest,
  verdict,
  type ListedPod,
} from './verdict.ts';
import { subjectsOf, type OwnedPod, type WorkloadName } from './workload-name.ts';

export interface WorkloadFacts {
  state: FleetState;
  /** Newest first. Absent if they cannot be read. */
  incidents: IncidentSummary[] | undefined;
  /** Those of the nodes of the listed pods. */
  nodeIncidents: IncidentSummary[];
  listed: ListedPod[];
  now: number;
}

interface Hit {
  pod: IncidentPod;
  incident: IncidentSummary;
}

type Eviction = NonNullable<GpuStatus['evicted']>[number];

const podsOf = ({ status }: Gpu) => [
  ...(status?.pods ?? []),
  ...(status?.evicted ?? []).map(({ pod }) => pod),
];

/** It goes through the whole fleet for each viewer of a page, so it copies nothing. */
function gpusWith({ gpus }: FleetState, isWanted: (pod: string) => boolean): Gpu[] {
  return gpus.filter(
    ({ status }) =>
      status?.pods.some(isWanted) || status?.evicted?.some(({ pod }) => isWanted(pod)),
  );
}

export function workloadSubjects(names: WorkloadName[], facts: WorkloadFacts): Subject[] {
  const { state, incidents = [], listed } = facts;
  const known = [
    ...incidents.flatMap(({ pods }) => pods),
    ...listed,
    ...gpusWith(state, (pod) => names.some(({ name }) => pod.endsWith(name)))
      .flatMap(podsOf)
      .map(podOfKey),
  ];
  const podsBySubject = new Map<string, Set<string>>();
  for (const pod of known) {
    for (const name of subjectsOf(pod, names))
      podsBySubject.set(name, (podsBySubject.get(name) ?? new Set<string>()).add(objectKey(pod)));
  }
  return [...podsBySubject].map(([name, pods]) => subjectFor(name, pods, facts));
}

function subjectFor(name: string, pods: Set<string>, facts: WorkloadFacts): Subject {
  const { state, listed, nodeIncidents, now } = facts;
  const isPod = pods.has(name);
  const isIts = (pod: OwnedPod) => pods.has(objectKey(pod));
  const incidents = (facts.incidents ?? []).filter((incident) => incident.pods.some(isIts));
  const hits = incidents.flatMap((incident) =>
    incident.pods.filter(isIts).map((pod) => ({ pod, incident })),
  );
  const gpus = gpusWith(state, (pod) => pods.has(pod)).flatMap((gpu) =>
    gpu.status ? [{ ...gpu, status: gpu.status }] : [],
  );
  const inUse = gpus.filter(({ status }) => status.pods.some((pod) => pods.has(pod)));
  const evictions = gpus
    .flatMap(({ status }) => (status.evicted ?? []).map((eviction) => ({ status, eviction })))
    .filter(({ eviction }) => pods.has(eviction.pod))
    .sort((a, b) => b.eviction.at.localeCompare(a.eviction.at));
  const unrecorded = evictions.filter(({ eviction }) =>
    hits.every(({ pod }) => objectKey(pod) !== eviction.pod || !pod.isEvicted),
  );

  const present = inUse.map(({ status }) => status);
  const known = new Set([...gpus.flatMap(podsOf), ...hits.map(({ pod }) => objectKey(pod))]);
  const others = listed.filter((pod) => isIts(pod) && !known.has(objectKey(pod)));
  const ofOther = (pod: ListedPod) =>
    ofPastPod(
      pod,
      nodeIncidents.filter(({ node }) => node === pod.node),
      state,
      now,
    );
  const [latest] = incidents;
  // The pods that fail with a fault were there before it. One that came later has a cause of its own.
  const failedSince = others.filter(
    ({ hasFailed, createdAt }) =>
      latest && hasFailed && Date.parse(createdAt) >= Date.parse(latest.startedAt),
  );
  const found =
    strongest(failedSince.map(ofOther)) ??
    strongest([
      ...hits.toSorted(latestFirst).map(({ pod, incident }) => ofHitPod(pod, incident)),
      ...unrecorded.map(({ status, eviction }) =>
        ofEviction(podOfKey(eviction.pod).name, status, eviction),
      ),
      ...(inUse.length > 0 ? [ofGpusInUse(inUse, state)] : []),
      ...others.map(ofOther),
    ]);
  const isBlind = !facts.incidents && found?.cause === 'NotHardware';

  const open = incidents.filter(({ endedAt }) => !endedAt);
  const uuids = new Set([...open, ...gpus.map(({ status }) => status)].map(({ uuid }) => uuid));
  const involved = state.gpus.filter(({ status }) => status && uuids.has(status.uuid));
  const shown = involved.flatMap((gpu) => {
    const { status } = gpu;
    if (!status) return [];
    const since =
      open.find(({ uuid }) => uuid === status.uuid)?.startedAt ??
      unrecorded.flatMap(({ eviction }) => sameOutage(status, eviction) ?? [])[0];
    const isInUse = present.some(({ uuid }) => uuid === status.uuid);
    // A job's healthy GPUs can be thousands.
    const isShown = since !== undefined || (isInUse && (isPod || status.reason !== undefined));
    return isShown
      ? [{ ...gpu, status: onlySince(since, { ...status, findings: unacknowledged(gpu) }, pods) }]
      : [];
  });
  const waits = waitsAmong(listed.filter(isIts));
  const who = (pod: string) => (isPod ? 'It' : `Pod ${podOfKey(pod).name}`);
  return {
    kind: isPod ? 'pod' : 'workload',
    name,
    verdict: isBlind ? verdict('Unknown', 'the incidents cannot be read') : found,
    remarks: [
      ...evictions.map(
        ({ status, eviction: { pod, at, reason } }) =>
          `${who(pod)} was evicted from ${status.uuid} at ${at}, for ${reason}.`,
      ),
      ...(isPod ? present : []).map(({ uuid, health }) => `It has ${uuid}, which is ${health}.`),
    ],
    incidents,
    keptEvidence: unrecorded[0] && evidenceFor(unrecorded[0].status, unrecorded[0].eviction),
    gpus: shown,
    nodes: open.filter(({ uuid }) => !uuid).map(({ node }) => node),
    resources: [...resourcesOf(shown, state), ...attachesFor(waits, state)],
    waits: waits.length > 0 ? waits : undefined,
  };
}

/** Of one incident's pods, one that was evicted says most. */
function latestFirst(a: Hit, b: Hit): number {
  return (
    b.incident.startedAt.localeCompare(a.incident.startedAt) ||
    Number(!a.pod.isEvicted) - Number(!b.pod.isEvicted)
  );
}

/** When the GPU went out of service, if it has not been back since this eviction from it. */
function sameOutage({ outage, evicted = [] }: GpuStatus, eviction: Eviction): string | undefined {
  return evicted.includes(eviction) && outage && outage.since <= eviction.at
    ? outage.since
    : undefined;
}

/** Without the GPU's other faults. With no time, that is all of its past. */
function onlySince(since: string | undefined, status: GpuStatus, pods: Set<string>): GpuStatus {
  const { findings, holds, history, evicted } = status;
  const lastBack = history.findLastIndex(({ event }) => event === 'Undrained');
  const newest = (reason: string) =>
    findings
      .filter((other) => other.reason === reason)
      .map(lastSeenOf)
      .sort()
      .at(-1);
  const isCurrent = (finding: (typeof findings)[number]) =>
    !since ||
    lastSeenOf(finding) >= since ||
    (holds.some(({ reason }) => reason === finding.reason) &&
      lastSeenOf(finding) === newest(finding.reason));
  return {
    ...status,
    findings: findings.filter((finding) => finding.reason !== 'EarlierFault' && isCurrent(finding)),
    history: since ? history.slice(lastBack + 1).filter(({ at }) => at >= since) : [],
    evicted: evicted?.filter(({ pod }) => pods.has(pod)),
    evidence: undefined,
    kernelLog: undefined,
    faultTimes: [],
  };
}

const lastSeenOf = ({ since, lastSeen }: { since: string; lastSeen?: string }) => lastSeen ?? since;

/** What the Gpu has kept of the fault that this eviction was for. */
function evidenceFor({ evidence, faultTimes }: GpuStatus, { at, reason }: Eviction) {
  const heldAt = faultTimes.findLast((time) => time <= at);
  if (!heldAt || ['Maintenance', 'NodeMaintenance', 'Detaching'].includes(reason)) return undefined;
  return evidence?.findLast(
    ({ since }) => since <= at && msSince(since, Date.parse(heldAt)) < MINUTE,
  );
}
