// From a name to its explanations, out of the fleet's present state and its incidents.
import type { FleetState } from '../../model/fleet-state.ts';
import type { IncidentQuery, IncidentReader, IncidentSummary } from '../../model/incidents.ts';
import { explain, type Explanation } from './explanation.ts';
import { findSubjects, isGpuNamed, splitKind, type Subject } from './subject.ts';
import { ofIncident, ofPresent, verdict, type ListedPod } from './verdict.ts';
import { subjectsOf, workloadNames } from './workload-name.ts';
import { workloadSubjects } from './workload-subject.ts';

export interface LookUpSources {
  state: FleetState;
  incidents: IncidentReader;
  now: number;
  /** Of a pod or its owner. */
  namespace?: string;
  /** The pods that the cluster still has, and that may be meant by this name. */
  listPods?: (name: string, namespace: string | undefined) => Promise<ListedPod[]>;
  /** The explanation then does without the incidents. */
  onError?: (error: unknown) => void;
}

const WORKLOAD_KINDS = ['job', 'jobset', 'cronjob', 'deployment', 'statefulset', 'replicaset'];

/** All that a name means. If that is several things, their incidents are left out. */
export async function lookUp(text: string, sources: LookUpSources): Promise<Explanation[]> {
  const subjects = await subjectsFor(text, sources);
  const [only] = subjects;
  if (!only || subjects.length > 1)
    return subjects.map((subject) => explain(subject, sources.state, sources.now));

  const subject = only.incidents ? only : await withIncidents(only, sources);
  const name = subject.verdict?.incident;
  const incident = name ? await sources.incidents.get(name).catch(() => undefined) : undefined;
  return [{ ...explain(subject, sources.state, sources.now), incident }];
}

function read(query: IncidentQuery, { incidents, onError }: LookUpSources) {
  return incidents.summaries(query).catch((error: unknown) => void onError?.(error));
}

async function subjectsFor(text: string, sources: LookUpSources): Promise<Subject[]> {
  const { state, namespace, listPods, now } = sources;
  const present = findSubjects(text, state);
  const names = workloadNames(text, namespace);
  // The name of a pod can look like the start of a UUID.
  if (present.some(({ kind }) => kind !== 'gpu' || !namespace)) return present;

  const namespaces = new Set(names.map((name) => name.namespace));
  const [inOne] = namespaces.size === 1 ? namespaces : [];
  const [incidents, found] = await Promise.all([
    read({ namespace: inOne }, sources),
    names[0] ? listPods?.(names[0].name, inOne) : undefined,
  ]);
  const known: ListedPod[] = found ?? state.unboundPods ?? [];
  const listed = known.filter((pod) => subjectsOf(pod, names).length > 0);
  const start = Math.min(...listed.map(({ createdAt }) => Date.parse(createdAt)));
  const hasEnded = listed.some(({ endedAt }) => endedAt);
  const nodeIncidents =
    (hasEnded && inOne ? await read({ since: start }, sources) : incidents) ?? [];
  const workloads = workloadSubjects(names, { state, incidents, nodeIncidents, listed, now });
  if (workloads.length > 0) return workloads;
  if (present.length > 0) return present;

  const gone = goneSubjects(text, (inOne ? await read({}, sources) : incidents) ?? []);
  const asked = names.find(({ kind = '' }) => WORKLOAD_KINDS.includes(kind.replace(/s$/, '')));
  if (gone.length > 0 || !asked) return gone;
  const name = [asked.namespace, asked.kind, asked.name].filter(Boolean).join('/');
  const why = listPods ? 'no incident names it, and it has no pod' : 'no incident names it';
  return [
    {
      ...bare('workload', name, []),
      verdict: verdict('Unknown', incidents ? why : 'the incidents cannot be read'),
      remarks: ['Check its name and namespace. If it has ended, no recorded fault hit it.'],
    },
  ];
}

function bare(kind: Subject['kind'], name: string, incidents: IncidentSummary[]): Subject {
  const verdict = incidents[0] && ofIncident(incidents[0]);
  return { kind, name, verdict, incidents, remarks: [], gpus: [], nodes: [], resources: [] };
}

/** An incident itself, or a GPU or a node that only incidents still know. */
function goneSubjects(text: string, incidents: IncidentSummary[]): Subject[] {
  const { kind, name } = splitKind(text);
  const groups = {
    incident: (one: IncidentSummary) => (one.name === name ? name : undefined),
    node: (one: IncidentSummary) => (one.node === name ? name : undefined),
    gpu: (one: IncidentSummary) => (isGpuNamed(name, one) ? one.uuid : undefined),
  };
  return (['incident', 'node', 'gpu'] as const)
    .filter((candidate) => (kind ?? candidate) === candidate)
    .flatMap((kind) => {
      const nameOf = groups[kind];
      const remarks = kind === 'incident' ? [] : ['It is no longer in the cluster.'];
      return [...new Set(incidents.flatMap((one) => nameOf(one) ?? []))].map((name) => {
        const own = incidents.filter((one) => nameOf(one) === name);
        return { ...bare(kind, name, own), remarks };
      });
    });
}

async function withIncidents(subject: Subject, sources: LookUpSources): Promise<Subject> {
  const { kind, name, gpus, nodes } = subject;
  if (kind !== 'gpu' && kind !== 'node') return subject;
  const incidents = await read(kind === 'gpu' ? { uuid: name } : { node: name }, sources);
  const statuses = gpus.flatMap(({ status }) => (status && !status.retiredAt ? [status] : []));
  const open = incidents?.find(({ endedAt }) => !endedAt);
  // The state of its GPUs is shown in full, so the incident is only listed.
  if (open) return { ...subject, incidents, verdict: { ...ofIncident(open), incident: undefined } };
  const [last] = incidents ?? [];
  if (statuses.length === 0) return { ...subject, incidents, verdict: last && ofIncident(last) };
  const now = ofPresent(kind === 'gpu' ? 'the GPU' : name, statuses, nodes, sources.state);
  // Whoever asks may mean its last fault.
  const text = `It shows no fault now. Its last incident ended at ${last?.endedAt}, and was for ${last?.reason}.`;
  const hasRecovered = last && now.cause === 'NotHardware';
  return { ...subject, incidents, verdict: hasRecovered ? { cause: 'Unknown', text } : now };
}
