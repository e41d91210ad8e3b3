// What `gpuwarden report` makes of the trace's own outages.
import { reportOf } from '../../exporter/report/report.ts';
import { madeUpIncident } from '../../lab/made-up-incidents.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import { DAY, isoTime } from '../../model/time.ts';
import { nodesOf, spanOf, TRACE_DAYS, TRACE_NODES, type Fault } from './trace.ts';

/** The trace is longer than incidents are kept, so its time runs this many times as fast. */
const SPEED = 4;

/** Each server counts as one GPU, since the trace's faults take a whole server. */
export function reportOfTrace(faults: Fault[]) {
  const start = Date.parse('2026-01-01T00:00:00Z');
  const now = start + Math.max(...faults.map((fault) => spanOf(fault).to)) / SPEED;
  const since = now - (TRACE_DAYS * DAY) / SPEED;
  const incidents = faults.map((fault, place) => {
    const { from, to } = spanOf(fault);
    const subject = { node: fault.node, uuid: fault.node };
    const spec = madeUpIncident(subject, start + from / SPEED, (to - from) / SPEED);
    return { ...spec, name: `incident-${place}` };
  });
  const metadata = { creationTimestamp: isoTime(since) };
  const gpus = nodesOf(faults, TRACE_NODES).map(
    (node) => ({ metadata, status: { node, uuid: node } }) as Gpu,
  );
  const report = reportOf({ incidents, gpus, now, recordedSince: since, query: { since } });
  return {
    incidents: report.counts.incidents,
    availability: report.availability ?? NaN,
    mtbfHours: (report.mtbfHours ?? NaN) * SPEED,
    mttrHours: (report.mttrHours ?? NaN) * SPEED,
    medianOutageHours: (report.medianOutageHours ?? NaN) * SPEED,
    faultsPer1000NodeDays: (report.faultsPer1000NodeDays ?? NaN) / SPEED,
  };
}
