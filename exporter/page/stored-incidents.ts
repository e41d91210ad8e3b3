// The page's way to the incidents in the API server. Of a long list it keeps only what it shows.
import { createHash } from 'node:crypto';
import type { FleetState } from '../../model/fleet-state.ts';
import type { Incident, IncidentQuery, IncidentReader } from '../../model/incidents.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime, SECOND } from '../../model/time.ts';
import { SharedAnswers, type Answer } from './shared-answers.ts';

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
}

export function sourcesFrom(incidents: IncidentReader | undefined) {
  const answers = new SharedAnswers();
  return (state: FleetState, now: number): Sources => ({
    state,
    now,
    async ask(key, patienceMs, read) {
      if (!incidents) return { problem: 'this page was given no way to read them' };
      const open = (state.openIncidents ?? []).map(({ name }) => name).join();
      const version = createHash('sha256').update(open).digest('base64');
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
    ? `There are many past incidents, so they are read less often.${asOf}`
    : undefined;
}
