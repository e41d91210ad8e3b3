// One page of the incidents that match, with the open ones from the controller's cache.
import {
  matchesQuery,
  summaryOf,
  type IncidentReader,
  type IncidentSummary,
} from '../../model/incidents.ts';
import { queryOf, type Filters } from './filters.ts';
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

/** Many can begin in the same millisecond. */
export const placeOf = ({ startedAt, name }: IncidentSummary) => `${startedAt}_${name}`;

const newestFirst = (a: IncidentSummary, b: IncidentSummary) => (placeOf(a) < placeOf(b) ? 1 : -1);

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
  const open: IncidentSummary[] = [];
  const ended: IncidentSummary[] = [];
  const endedStarts: number[] = [];
  await visitIncidents(incidents, queryOf(filters, now), (incident) => {
    if (incident.endedAt) endedStarts.push(Date.parse(incident.startedAt));
    const list = incident.endedAt ? ended : open;
    const place = placeOf(incident);
    const last = list[most];
    if ((incident.endedAt && before && place >= before) || (last && place < placeOf(last))) return;
    const next = list.findIndex((other) => placeOf(other) < place);
    list.splice(next < 0 ? list.length : next, 0, summaryOf(incident));
    // One more than is shown tells that there are more.
    list.splice(most + 1);
  });
  return { open, ended, endedStarts };
}
