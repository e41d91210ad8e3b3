// One page of the incidents that match, with the open ones from the controller's cache.
import { matchesQuery, type IncidentReader, type IncidentSummary } from '../../model/incidents.ts';
import { queryOf, type Filters } from './filters.ts';
import { Newest, newestFirst, placeOf } from './newest.ts';
import { caveatOf, visitIncidents, type Sources } from './stored-incidents.ts';

export interface Selection {
  filters: Filters;
  most: number;
  /** Only ended ones whose place is before this one. */
  before?: string;
}

export interface IncidentList {
  /** Newest first, as are the ended. */
  open: IncidentSummary[];
  ended: IncidentSummary[];
  hasOlder: boolean;
  /** When each ended one began, listed or not. Absent if they could not be read. */
  endedStarts?: number[];
  caveat?: string;
}

export async function listIncidents(
  sources: Sources,
  selection: Selection,
  patienceMs: number,
): Promise<IncidentList> {
  const { state, now } = sources;
  const query = queryOf(selection.filters, now);
  const answer = await sources.ask(['list', selection], patienceMs, (incidents) =>
    readList(incidents, selection, now),
  );
  const { open: storedOpen = [], ended = [], endedStarts } = answer.value ?? {};
  const hasEnded = new Set(ended.map(({ name }) => name));
  return {
    open: (state.openIncidents ?? storedOpen)
      .filter((incident) => matchesQuery(incident, query) && !hasEnded.has(incident.name))
      .sort(newestFirst),
    ended: ended.slice(0, selection.most),
    hasOlder: ended.length > selection.most,
    endedStarts,
    caveat: caveatOf(answer, now),
  };
}

async function readList(incidents: IncidentReader, selection: Selection, now: number) {
  const { filters, most, before } = selection;
  // One more than is shown tells that there are more.
  const [open, ended] = [new Newest(most + 1), new Newest(most + 1)];
  const endedStarts: number[] = [];
  await visitIncidents(incidents, queryOf(filters, now), (incident) => {
    if (!incident.endedAt) return open.offer(incident);
    endedStarts.push(Date.parse(incident.startedAt));
    if (!before || placeOf(incident) < before) ended.offer(incident);
  });
  return { open: open.items, ended: ended.items, endedStarts };
}
