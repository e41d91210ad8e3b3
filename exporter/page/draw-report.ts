import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { summaryOf, type IncidentReader } from '../../model/incidents.ts';
import type { Gpu } from '../../model/resources/gpu.ts';
import type { ReportInput } from '../report/report.ts';
import { Html } from './html.ts';
import type { ReportMessage } from './report-thread.ts';
import { visitIncidents } from './stored-incidents.ts';

/** tools/build.ts puts it beside this code. */
const THREAD = new URL('report-thread.js', import.meta.url);
const GPUS_AT_ONCE = 1000;

/** Hands the input to a thread bit by bit, so that this one neither waits nor holds it. */
export async function drawReport(
  reader: IncidentReader,
  { gpus, ...rest }: Omit<ReportInput, 'incidents'>,
): Promise<Html> {
  const thread = new Worker(THREAD, { resourceLimits: { maxYoungGenerationSizeMb: 4 } });
  const post = (message: ReportMessage) => thread.postMessage(message);
  const send = async () => {
    await visitIncidents(reader, rest.query, (one) => post({ incidents: [summaryOf(one)] }));
    for (let first = 0; first < gpus.length; first += GPUS_AT_ONCE) {
      post({ gpus: gpus.slice(first, first + GPUS_AT_ONCE).map(withoutDetails) });
      await setImmediate();
    }
    post({ rest });
  };
  try {
    const [[text]] = await Promise.all([once(thread, 'message') as Promise<[string]>, send()]);
    return new Html(text);
  } finally {
    await thread.terminate();
  }
}

const NO_DETAILS = {
  devices: [],
  findings: [],
  holds: [],
  deferred: [],
  pods: [],
  faultTimes: [],
  history: [],
};

/** A report asks only where a GPU was, and from when to when. */
function withoutDetails({ metadata: { name, creationTimestamp }, status }: Gpu): Gpu {
  const metadata = { name, creationTimestamp, uid: '', resourceVersion: '' };
  if (!status) return { metadata };
  const { uuid, node, model, health, remedy, retiredAt } = status;
  return { metadata, status: { ...NO_DETAILS, uuid, node, model, health, remedy, retiredAt } };
}
