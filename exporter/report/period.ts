// Time without a record would pass for time without a fault, so a report leaves it out.
import type { IncidentSummary } from '../../model/incidents.ts';
import { INCIDENT_LIFE_MS, MOST_INCIDENTS } from '../../model/resources/incident.ts';
import { DAY } from '../../model/time.ts';
import { minuteText, numberText } from './figure-text.ts';
import type { Span } from './spans.ts';

const earliest = (times: (string | undefined)[]) =>
  times.reduce((first, time) => (time ? Math.min(first, Date.parse(time)) : first), Infinity);

export function periodOf(
  incidents: IncidentSummary[],
  asked: Span,
  recordedSince: number | undefined,
): { period: Span; notes: string[] } {
  const firstStart = earliest(incidents.map(({ startedAt }) => startedAt));
  const firstEnd = earliest(incidents.map(({ endedAt }) => endedAt));
  const keptSince = Math.min(asked.to - INCIDENT_LIFE_MS, firstEnd);
  const limits = [
    { from: asked.from, why: undefined },
    { from: keptSince, why: `incidents are kept for ${INCIDENT_LIFE_MS / DAY} days` },
    { from: Math.min(recordedSince ?? -Infinity, firstStart), why: 'nothing earlier is on record' },
    {
      from: incidents.length >= MOST_INCIDENTS && firstEnd < asked.to ? firstEnd : -Infinity,
      why: `only the last ${numberText(MOST_INCIDENTS)} incidents are kept`,
    },
  ];
  const latest = limits.reduce((a, b) => (b.from > a.from ? b : a));
  const from = Math.min(latest.from, asked.to);
  const notes = [
    latest.why && `The report begins at ${minuteText(from)}, later than asked: ${latest.why}.`,
    recordedSince === undefined &&
      firstStart > from &&
      'When recording began is not known. If that was within this period, availability and MTBF are too high.',
    recordedSince !== undefined &&
      recordedSince > from &&
      `Recording began at ${minuteText(recordedSince)}. Faults that had ended by then may be missing, which would make availability and MTBF too high.`,
  ];
  return {
    period: { from, to: asked.to },
    notes: notes.filter((note) => typeof note === 'string'),
  };
}
