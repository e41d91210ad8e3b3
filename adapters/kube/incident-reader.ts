import { clock } from '../../model/clock.ts';
import {
  incidentOf,
  matchesQuery,
  summaryOf,
  type Incident,
  type IncidentQuery,
  type IncidentReader,
  type IncidentSummary,
} from '../../model/incidents.ts';
import { selectorFor } from '../../model/resources/incident-labels.ts';
import { GPU_INCIDENTS } from '../../model/resources/incident.ts';
import type { Unreadable } from '../../model/unreadable.ts';
import type { KubeClient } from './client.ts';
import { intern } from './intern.ts';
import { listFromCache } from './list-from-cache.ts';

/** It keeps only what is asked for of each incident, and leaves out one that it cannot read. */
export function incidentReader(
  client: KubeClient,
  onUnreadable: (object: Unreadable) => void = () => undefined,
): IncidentReader {
  async function list<T extends IncidentSummary>(
    query: IncidentQuery,
    keep: (incident: Incident) => T | undefined,
  ): Promise<T[]> {
    const kept = await listFromCache(client, GPU_INCIDENTS, {
      labelSelector: selectorFor(query, clock.now()) || undefined,
      keep(stored) {
        const incident = incidentOf(stored);
        return matchesQuery(incident, query) ? keep(incident) : undefined;
      },
      onUnreadable,
    });
    return kept.sort((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt));
  }

  return {
    async get(name) {
      const stored = await client.get(GPU_INCIDENTS, { name });
      return stored && incidentOf(stored);
    },
    summaries: (query) => list(query, (incident) => intern(summaryOf(incident))),
    find: (query, isWanted = () => true) =>
      list(query, (incident) => (isWanted(incident) ? incident : undefined)),
  };
}
