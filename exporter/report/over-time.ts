import type { IncidentSummary } from '../../model/incidents.ts';
import { DAY, HOUR, isoTime, MINUTE } from '../../model/time.ts';
import { clip, lengthOf, type Span } from './spans.ts';

const MOST_STEPS = 120;
const STEPS = [
  ['minute', MINUTE],
  ['hour', HOUR],
] as const;

/** The incidents that began, and the hours that were lost, in each minute, hour or day of UTC. */
export function overTime(incidents: IncidentSummary[], losses: Span[], period: Span) {
  const fitting = STEPS.find(([, ms]) => lengthOf(period) <= MOST_STEPS * ms);
  const [step, ms] = fitting ?? ['day' as const, DAY];
  const first = Math.floor(period.from / ms);
  const placeOf = (time: number) => Math.floor(time / ms) - first;
  const spanAt = (place: number) => ({ from: (first + place) * ms, to: (first + place + 1) * ms });
  const points = Array.from({ length: placeOf(period.to) + 1 }, (_, place) => ({
    at: isoTime(spanAt(place).from),
    incidents: 0,
    gpuHoursLost: 0,
  }));
  for (const { startedAt } of incidents) {
    const start = Date.parse(startedAt);
    const point = start >= period.from && points[placeOf(start)];
    if (point) point.incidents++;
  }
  for (const { from, to } of losses) {
    for (let place = placeOf(from); place <= placeOf(to); place++) {
      const point = points[place];
      if (point) point.gpuHoursLost += lengthOf(clip({ from, to }, spanAt(place))) / HOUR;
    }
  }
  return { step, points };
}
