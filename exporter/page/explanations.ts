import { matchesQuery, type Incident, type IncidentReader } from '../../model/incidents.ts';
import { SECOND } from '../../model/time.ts';
import type { Explanation } from '../status/explanation.ts';
import { lookUp } from '../status/look-up.ts';
import { isGpuNamed } from '../status/subject.ts';
import { Newest, newestFirst } from './newest.ts';
import { caveatOf, visitIncidents, type Sources } from './stored-incidents.ts';

const PATIENCE_MS = 3 * SECOND;
const MOST_INCIDENTS = 500;

/** The present is always current, and the past is shared among viewers. */
export async function explanationsOf(
  text: string,
  sources: Sources,
): Promise<{ explanations: Explanation[]; caveat?: string }> {
  const { state, now } = sources;
  let caveat: string | undefined;
  async function ask<T>(key: unknown[], read: (incidents: IncidentReader) => Promise<T>) {
    const answer = await sources.ask(key, PATIENCE_MS, read);
    caveat ??= caveatOf(answer, now);
    if (answer.readAt === undefined) throw new Error(caveat);
    return answer.value as T;
  }

  const name = text.split('/').at(-1) ?? '';
  const incidents: IncidentReader = {
    find: () => Promise.reject(new Error('the page keeps no list of whole incidents')),
    get: async (name) =>
      state.openIncidents?.find((open) => open.name === name) ??
      ask(['get', name], (reader) => reader.get(name)),
    async summaries(query) {
      // Any other query can match every incident, which is too much to keep.
      const isNarrow = Boolean(query.uuid ?? query.node);
      const isWanted = (one: Incident) => isNarrow || mentions(one, name);
      const stored = await ask(['explain', query, isNarrow || name], async (reader) => {
        const kept = new Newest(MOST_INCIDENTS);
        await visitIncidents(reader, query, (one) => {
          if (isWanted(one)) kept.offer(one);
        });
        return kept.items;
      });
      const open = (state.openIncidents ?? []).filter(
        (one) => matchesQuery(one, query) && isWanted(one),
      );
      const byName = new Map([...stored, ...open].map((one) => [one.name, one]));
      return [...byName.values()].sort(newestFirst);
    },
  };
  const explanations = await lookUp(text, { state, now, incidents });
  return { explanations, caveat };
}

function mentions(incident: Incident, name: string): boolean {
  const pods = incident.pods.flatMap((pod) => [pod, ...(pod.owners ?? [])]);
  return (
    incident.node === name ||
    isGpuNamed(name, incident) ||
    [incident, ...pods].some((named) => named.name === name)
  );
}
