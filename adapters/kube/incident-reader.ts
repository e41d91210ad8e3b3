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
import type { KubeObject } from '../../model/resources/metadata.ts';
import { unreadableOf, type Unreadable } from '../../model/unreadable.ts';
import type { KubeClient } from './client.ts';

/** It keeps only what is asked for of each page, and leaves out an incident that it cannot read. */
export function incidentReader(
  client: KubeClient,
  onUnreadable: (object: Unreadable) => void = () => undefined,
): IncidentReader {
  async function list<T extends IncidentSummary>(
    query: IncidentQuery,
    keep: (incident: Incident) => T | undefined,
  ): Promise<T[]> {
    const labelSelector = selectorFor(query, clock.now()) || undefined;
    const { items } = await client.listAll(GPU_INCIDENTS, { labelSelector }, (raw) => {
      const { data, error } = GPU_INCIDENTS.schema.safeParse(raw);
      if (error) return void onUnreadable(unreadableOf(GPU_INCIDENTS, raw as KubeObject, error));
      const incident = incidentOf(data);
      return matchesQuery(incident, query) ? keep(incident) : undefined;
    });
    return items
      .filter((item) => item !== undefined)
      .sort((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt));
  }

  return {
    async get(name) {
      const stored = await client.get(GPU_INCIDENTS, { name });
      return stored && incidentOf(stored);
    },
    summaries: (query) => list(query, summaryOf),
    find: (query, isWanted = () => true) =>
      list(query, (incident) => (isWanted(incident) ? incident : undefined)),
  };
}
