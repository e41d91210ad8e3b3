// The page's way to the incidents in the API server. Of a long list it keeps only what it shows.
import { hash } from 'node:crypto';
import type { FleetState } from '../../model/fleet-state.ts';
import type { Incident, IncidentQuery, IncidentReader } from '../../model/incidents.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime, SECOND } from '../../model/time.ts';
import { SharedAnswers, type Answer } from './shared-answers.ts';

const UNTIL_DONE_MS = 20 * SECOND;
const WORTH_A_WORD_MS = 15 * SECOND;

/** What a page is drawn from. */
export interface Sources {
  state: FleetState;
  now: number;
  /** Viewers who give the same key share one read. */
  ask<T>(
    key: unknown[],
    patienceMs: number,
    read: (incidents: IncidentReader) => Promise<T>,
  ): Promise<Answer<T>>;
  /** The same for work that goes through the whole fleet. */
  share<T>(key: unknown[], work: () => T): Promise<T | undefined>;
}

export function sourcesFrom(incidents: IncidentReader | undefined) {
  const answers = new SharedAnswers();
  const results = new SharedAnswers();
  return (state: FleetState, now: number): Sources => ({
    state,
    now,
    async share(key, work) {
      const question = { key: JSON.stringify(key), version: '', patienceMs: UNTIL_DONE_MS };
      const { value, problem } = await results.get({
        ...question,
        read: () => Promise.resolve(work()),
      });
      if (problem) throw new Error(problem);
      return value;
    },
    async ask(key, patienceMs, read) {
      if (!incidents) return { problem: 'this page was given no way to read them' };
      const open = (state.openIncidents ?? []).map(({ name }) => name).join();
      const version = hash('sha256', open, 'base64');
      return answers.get({
        key: JSON.stringify(key),
        version,
        patienceMs,
        read: () => read(incidents),
      });
    },
  });
}

/** Shows each incident to `visit`, and keeps none. */
export async function visitIncidents(
  incidents: IncidentReader,
  query: IncidentQuery,
  visit: (incident: Incident) => void,
): Promise<void> {
  await incidents.find(query, (incident) => {
    visit(incident);
    return false;
  });
}

/** What the reader has to know of an answer that is missing or old. */
export function caveatOf({ readAt, problem }: Answer<unknown>, now: number): string | undefined {
  const asOf = readAt === undefined ? '' : ` They are shown as of ${isoTime(readAt)}.`;
  if (problem) return `Past incidents cannot be read: ${plainLine(problem)}.${asOf}`;
  if (readAt === undefined) return 'Past incidents are still being read.';
  return now - readAt > WORTH_A_WORD_MS
    ? `Past incidents are read less often than the rest.${asOf}`
    : undefined;
}
