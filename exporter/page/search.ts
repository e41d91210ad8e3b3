// What someone may have meant, in any case and by any part of its name.
import type { FleetState } from '../../model/fleet-state.ts';
import { workloadOf, type IncidentReader, type IncidentSummary } from '../../model/incidents.ts';
import { incidentPath, pathOf } from '../status/layout.ts';
import { visitIncidents } from './stored-incidents.ts';

export const MOST_MATCHES = 50;
/** Shorter digits are in too many UUIDs. */
const SHORTEST_INNER_PART = 4;

export interface Match {
  kind: 'node' | 'gpu' | 'pod' | 'workload' | 'resource' | 'request' | 'incident';
  name: string;
  /** Such as the node that it is on. */
  remark?: string;
  /** 0 for the whole name, 1 for its start, and 2 for another part. */
  distance: number;
}

export const pathOfMatch = ({ kind, name }: Match) =>
  kind === 'incident' ? incidentPath(name) : pathOf(kind, name);

/** Keeps the best, and one more to tell that there are more. */
class Matches {
  readonly #text: string;
  readonly #byDistance = [0, 1, 2].map(() => new Map<string, Match>());

  constructor(text: string) {
    this.#text = text.toLowerCase();
  }

  /** `known` is the name by which it may be found. */
  offer(kind: Match['kind'], name: string, remark?: string, known = name): void {
    const distance = this.#distanceTo(known.toLowerCase());
    if (distance !== undefined) this.add({ kind, name, remark, distance });
  }

  add(match: Match): void {
    const found = this.#byDistance[match.distance];
    if (found && found.size <= MOST_MATCHES && !found.has(pathOfMatch(match)))
      found.set(pathOfMatch(match), match);
  }

  offerIncident({ name, node, uuid, serial, reason, pods }: IncidentSummary): void {
    this.offer('incident', name, `${reason} on ${node}`);
    this.offer('node', node);
    if (uuid) this.offerGpu({ uuid, node, serial });
    for (const pod of pods) {
      this.offer('pod', `${pod.namespace}/${pod.name}`);
      if (pod.owners?.length) this.offer('workload', `${pod.namespace}/${workloadOf(pod)}`);
    }
  }

  offerGpu({ uuid, node, serial }: { uuid: string; node: string; serial?: string }): void {
    this.offer('gpu', uuid, node);
    if (serial) this.offer('gpu', uuid, `${node}, serial ${serial}`, serial);
  }

  best(): Match[] {
    const all = this.#byDistance.flatMap((found) => [...found]);
    const firsts = all.filter(
      ([path], place) => all.findIndex(([other]) => other === path) === place,
    );
    return firsts.map(([, match]) => match).slice(0, MOST_MATCHES + 1);
  }

  #distanceTo(name: string): number | undefined {
    const text = this.#text;
    if (!text || !name.includes(text)) return undefined;
    if (name === text || name.endsWith(`/${text}`)) return 0;
    if (name.startsWith(text) || name.startsWith(`gpu-${text}`) || name.includes(`/${text}`))
      return 1;
    return text.length >= SHORTEST_INNER_PART ? 2 : undefined;
  }
}

/** The closest first. */
export function search(text: string, state: FleetState): Match[] {
  const matches = new Matches(text);
  for (const { metadata } of [...state.gpuNodes, ...state.nodes])
    matches.offer('node', metadata.name);
  for (const { status } of state.gpus) {
    if (!status) continue;
    matches.offerGpu(status);
    matches.offer('node', status.node);
    for (const pod of status.pods) matches.offer('pod', pod, status.node);
    for (const { pod } of status.evicted ?? []) matches.offer('pod', pod, status.node);
  }
  for (const { namespace, name } of state.unboundPods ?? [])
    matches.offer('pod', `${namespace}/${name}`, 'pending');
  for (const { metadata } of state.requests) matches.offer('request', metadata.name);
  for (const { metadata, spec } of state.resources)
    matches.offer('resource', metadata.name, spec.target_node);
  for (const incident of state.openIncidents ?? []) matches.offerIncident(incident);
  return matches.best();
}

export async function searchIncidents(text: string, incidents: IncidentReader): Promise<Match[]> {
  const matches = new Matches(text);
  await visitIncidents(incidents, {}, (incident) => matches.offerIncident(incident));
  return matches.best();
}

export function closestOf(found: Match[]): Match[] {
  const matches = new Matches('');
  for (const match of found) matches.add(match);
  return matches.best();
}
