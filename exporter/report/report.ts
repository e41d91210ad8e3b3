// What the incidents of a period add up to. This is what `gpuwarden report -o json` prints.
import {
  hasEndedUnaided,
  matchesQuery,
  type IncidentQuery,
  type IncidentSummary,
} from '../../model/incidents.ts';
import type { Lemon } from '../../model/lemons.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import { DAY, HOUR, isoTime } from '../../model/time.ts';
import { grouped } from './grouped.ts';
import { hitsOf, jobsByNamespace } from './jobs-hit.ts';
import { observeModeOf } from './observe-mode.ts';
import { overTime } from './over-time.ts';
import { periodOf } from './period.ts';
import { sharesBy, worstGpus, worstNodes } from './rankings.ts';
import { lengthOf, totalOf, type Span } from './spans.ts';
import { timeInFleet } from './time-in-fleet.ts';
import { isHardware, timeOut, timeStranded } from './time-out.ts';

export interface ReportInput {
  /** Newest first. Those that do not match the query are left out. */
  incidents: IncidentSummary[];
  gpus: Gpu[];
  query: IncidentQuery & { since: number };
  now: number;
  /** When the GpuIncident CRD was created, if that is known. */
  recordedSince?: number;
  /** Whether the cluster holds as many incidents as are kept, so that older ones may be gone. */
  isFull?: boolean;
  /** Those of the present, whatever the period. */
  lemons?: Lemon[];
}

export type Report = ReturnType<typeof reportOf>;

/** Null, which JSON can hold, where there is nothing to divide by. */
const ratio = (part: number, whole: number) => (whole > 0 ? part / whole : null);

export function reportOf(input: ReportInput) {
  const { query, now } = input;
  const { node, namespace, reason, uuid } = query;
  const incidents = input.incidents.filter((incident) => matchesQuery(incident, query));
  const gpus = input.gpus.filter(
    ({ status }) => (!node || status?.node === node) && (!uuid || status?.uuid === uuid),
  );
  const { period, notes } = periodOf(
    incidents,
    { from: query.since, to: now },
    input.recordedSince,
  );
  const fleet = timeInFleet(gpus, incidents, period);
  const { outages, losses } = timeOut(incidents, period);
  const outMs = totalOf(outages);
  const inServiceMs = fleet.gpuMs - outMs;
  const newFaults = incidents.filter(
    (incident) => isHardware(incident) && Date.parse(incident.startedAt) >= period.from,
  );
  const ended = incidents.filter(({ endedAt }) => endedAt);
  return {
    since: isoTime(period.from),
    until: isoTime(now),
    filters: { node, namespace, reason, uuid },
    notes: [...notes, ...notesOn(input, incidents, fleet.nodes)],
    gpus: fleet.gpus,
    nodes: fleet.nodes,
    gpuHours: fleet.gpuMs / HOUR,
    nodeDays: fleet.nodeMs / DAY,
    outages: outages.length,
    // MTBF ÷ (MTBF + MTTR), in a form that also holds without an outage.
    availability: ratio(inServiceMs, fleet.gpuMs),
    mtbfHours: ratio(inServiceMs / HOUR, outages.length),
    mttrHours: ratio(outMs / HOUR, outages.length),
    medianOutageHours: medianHours(outages),
    faultsPer1000NodeDays: ratio(1000 * newFaults.length, fleet.nodeMs / DAY),
    gpuHoursLost: totalOf(losses) / HOUR,
    gpuHoursLostToWorkloads: totalOf(losses.filter(({ incident }) => !isHardware(incident))) / HOUR,
    gpuHoursStranded: totalOf(timeStranded(incidents, period)) / HOUR,
    counts: {
      incidents: incidents.length,
      hardware: incidents.filter(isHardware).length,
      open: incidents.length - ended.length,
      ended: ended.length,
      endedUnaided: ended.filter(hasEndedUnaided).length,
    },
    outcomes: [...grouped(ended, ({ outcome }) => outcome ?? 'Unknown')]
      .map(([outcome, some]) => ({
        outcome,
        incidents: some.length,
        unaided: some.filter(hasEndedUnaided).length,
      }))
      .sort((a, b) => b.incidents - a.incidents),
    byReason: sharesBy('reason', incidents, losses),
    byModel: sharesBy('model', incidents, losses),
    byNode: sharesBy('node', incidents, losses),
    byNamespace: jobsByNamespace(hitsOf(incidents, namespace)),
    worstGpus: worstGpus(incidents, losses),
    worstNodes: worstNodes(incidents, losses),
    lemons: (input.lemons ?? []).filter((lemon) => !node || lemon.node === node),
    observeMode: observeModeOf(incidents, namespace),
    overTime: overTime(incidents, losses, period),
    incidents,
  };
}

function medianHours(outages: Span[]): number | null {
  const lengths = outages.map(lengthOf).sort((a, b) => a - b);
  const middle = (lengths.length - 1) / 2;
  const [below, above] = [lengths[Math.floor(middle)], lengths[Math.ceil(middle)]];
  return below === undefined || above === undefined ? null : (below + above) / 2 / HOUR;
}

function notesOn({ query, isFull }: ReportInput, incidents: IncidentSummary[], nodes: number) {
  const { node, namespace, reason } = query;
  const notes = [
    node && nodes === 0 && `No GPU or incident of a node "${node}" is known in this period.`,
    // Without a filter, the period itself ends where the record does.
    isFull &&
      (node || namespace || reason) &&
      'The cluster holds as many incidents as are kept, so the oldest of this period may be gone. A report without filters says how far back they go.',
    (namespace || reason) &&
      `Availability, MTBF and the failure rate are those of all the ${node ? "node's" : "cluster's"} GPUs, had these been the only incidents.`,
    incidents.some(({ wouldHave }) => wouldHave) &&
      'In observe mode a GPU counts as out of service while enforce mode would have held it. Nothing reset it, so that may be far longer.',
    incidents.some(({ hasMorePods }) => hasMorePods) &&
      'Some incidents hit more pods than they list, so the counts of pods and jobs are too low.',
  ];
  return notes.filter((note): note is string => Boolean(note));
}
