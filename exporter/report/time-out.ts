// The time that incidents kept GPUs out of service, with no hour counted twice.
import type { IncidentSummary } from '../../model/incidents.ts';
import { grouped } from './grouped.ts';
import { byStart, clip, merged, without, type Span } from './spans.ts';

/** Time of one GPU that is charged to one incident. */
export interface Loss extends Span {
  uuid: string;
  model: string | undefined;
  incident: IncidentSummary;
}

export const isHardware = ({ faultClass }: IncidentSummary) => faultClass !== 'Workload';

/** As recorded, so they may overlap, and reach outside the period. */
export function recordedLosses(
  incident: IncidentSummary,
  now: number,
  times = incident.outages,
): Loss[] {
  return times.map(({ uuid, model = incident.model, since, until }) => {
    const [from, end] = [Date.parse(since), until ?? incident.endedAt];
    // A node's clock may be ahead of the controller's.
    return { uuid, model, incident, from, to: Math.max(end ? Date.parse(end) : now, from) };
  });
}

/** `outages` are those of the hardware, GPU by GPU. `losses` never overlap. */
export function timeOut(incidents: IncidentSummary[], period: Span) {
  const recorded = incidents
    .flatMap((incident) => recordedLosses(incident, period.to))
    .filter(({ from, to }) => from <= period.to && (to > period.from || from >= period.from))
    .sort(byStart)
    .map((loss) => clip(loss, period));
  const perGpu = [...grouped(recorded, ({ uuid }) => uuid).values()].map((ofGpu) => {
    const hardware = ofGpu.filter(({ incident }) => isHardware(incident));
    const workload = ofGpu.filter(({ incident }) => !isHardware(incident));
    const outages = merged(hardware);
    const rest = chargedToFirst(workload).flatMap((loss) => without(loss, outages));
    return { outages, losses: [...chargedToFirst(hardware), ...rest] };
  });
  return {
    outages: perGpu.flatMap(({ outages }) => outages),
    losses: perGpu.flatMap(({ losses }) => losses),
  };
}

/** The time for which cordons kept good GPUs idle. */
export function timeStranded(incidents: IncidentSummary[], period: Span): Span[] {
  const recorded = incidents
    .flatMap((incident) => recordedLosses(incident, period.to, incident.stranded ?? []))
    .map((loss) => clip(loss, period));
  return [...grouped(recorded, ({ uuid }) => uuid).values()].flatMap(merged);
}

function chargedToFirst(oldestFirst: Loss[]): Loss[] {
  let chargedUntil = -Infinity;
  return oldestFirst.flatMap((loss) => {
    const from = Math.max(loss.from, chargedUntil);
    chargedUntil = Math.max(chargedUntil, loss.to);
    return from < loss.to ? clip(loss, { from, to: loss.to }) : [];
  });
}
