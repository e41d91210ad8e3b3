// Incidents as they are shown and searched.
import { isKnown } from './open-enum.ts';
import type { GpuIncident, IncidentPod, IncidentSpec, Owner } from './resources/incident.ts';

export interface Incident extends IncidentSpec {
  name: string;
}

const DETAILS = ['findings', 'kernelLines', 'readings', 'steps', 'bootId'] as const;

/** Small enough to hold many thousands at once. */
export type IncidentSummary = Omit<Incident, (typeof DETAILS)[number]>;

/** All that is given has to match. */
export interface IncidentQuery {
  /** Only those that were still open at this time, or began later. */
  since?: number;
  /** The GPU's own, and those of its node that took it out of service. */
  uuid?: string;
  node?: string;
  /** Of a pod that it hit. */
  namespace?: string;
  reason?: string;
}

/** Ended incidents are in the API server alone, so each call asks it. Lists are newest first. */
export interface IncidentReader {
  get(name: string): Promise<Incident | undefined>;
  summaries(query: IncidentQuery): Promise<IncidentSummary[]>;
  find(query: IncidentQuery, isWanted?: (incident: Incident) => boolean): Promise<Incident[]>;
}

export function incidentOf({ metadata, spec }: GpuIncident): Incident {
  return { name: metadata.name, ...spec };
}

export function summaryOf(incident: Incident): IncidentSummary {
  const fields = Object.entries(incident).filter(([name]) => !isKnown(DETAILS, name));
  return Object.fromEntries(fields) as IncidentSummary;
}

export function matchesQuery(incident: IncidentSummary, query: IncidentQuery): boolean {
  const { since, uuid, node, namespace, reason } = query;
  const { endedAt, outages, pods } = incident;
  return (
    (since === undefined || !endedAt || Date.parse(endedAt) >= since) &&
    (!uuid || [incident, ...outages].some((gpu) => gpu.uuid === uuid)) &&
    (!node || incident.node === node) &&
    (!namespace || pods.some((pod) => pod.namespace === namespace)) &&
    (!reason || incident.reason === reason)
  );
}

export function topOwnerOf({ owners }: Pick<IncidentPod, 'owners'>): Owner | undefined {
  return owners?.at(-1);
}

/** As kubectl takes it, such as `job/train`. A pod without an owner stands for itself. */
export function workloadOf(pod: Pick<IncidentPod, 'owners' | 'name'>): string {
  const { kind, name } = topOwnerOf(pod) ?? { kind: 'Pod', name: pod.name };
  return `${kind.toLowerCase()}/${name}`;
}

/** Whether it has ended with no person involved. A GPU that has left was taken out by someone. */
export function hasEndedUnaided({ outcome, interventions }: IncidentSummary): boolean {
  return outcome !== undefined && outcome !== 'Removed' && interventions.length === 0;
}
