// Adds up one report and ends. On the controller's own thread that would hold up taints, and its memory would stay taken.
import { parentPort } from 'node:worker_threads';
import type { IncidentSummary } from '../../model/incidents.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import { reportView } from '../report/report-view.ts';
import { reportOf, type ReportInput } from '../report/report.ts';

/** The lists come in parts. The message with the rest of the input is the last. */
export interface ReportMessage {
  incidents?: IncidentSummary[];
  gpus?: Gpu[];
  rest?: Omit<ReportInput, 'incidents' | 'gpus'>;
}

const allIncidents: IncidentSummary[] = [];
const allGpus: Gpu[] = [];

parentPort?.on('message', ({ incidents = [], gpus = [], rest }: ReportMessage) => {
  allIncidents.push(...incidents);
  allGpus.push(...gpus);
  if (!rest) return;
  const newestFirst = allIncidents.sort(
    (a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt),
  );
  const report = reportOf({ ...rest, incidents: newestFirst, gpus: allGpus });
  parentPort?.postMessage(reportView(report, { hasLinks: true }).text);
});
