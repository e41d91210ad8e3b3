import type { KubeClient } from '../../adapters/kube/client.ts';
import { hasStatus, NotServedError } from '../../adapters/kube/errors.ts';
import { holdsMostIncidents, recordedSince } from '../../adapters/kube/incident-coverage.ts';
import { incidentReader } from '../../adapters/kube/incident-reader.ts';
import { listFromCache } from '../../adapters/kube/list-from-cache.ts';
import { reportCsv } from '../../exporter/report/report-csv.ts';
import { reportDocument } from '../../exporter/report/report-document.ts';
import { figuresOf, reportSections, scopeText } from '../../exporter/report/report-sections.ts';
import { reportOf, type Report } from '../../exporter/report/report.ts';
import { lemonsAmong } from '../../exporter/status/lemon-sections.ts';
import { clock } from '../../model/clock.ts';
import { UsageError } from '../../model/errors.ts';
import { LEMON_LABEL, NODES, type Node } from '../../model/resources/core.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import type { Unreadable } from '../../model/unreadable.ts';
import { clientFor, type ClusterChoice } from '../connect.ts';
import { asJson } from '../json-text.ts';
import { safe, sectionLines } from '../terminal.ts';
import { warnUnreadable } from '../warn-unreadable.ts';
import { queryOf, type QueryFlags } from './query.ts';

const MOST_ROWS = 10;

const FORMATS = {
  table: reportTable,
  text: reportTable,
  json: (report: Report) => `${asJson(report)}\n`,
  csv: reportCsv,
  html: reportDocument,
};

export type Format = keyof typeof FORMATS;

export async function printReport(flags: QueryFlags, format: Format, choice: ClusterChoice) {
  // Bad usage is told without a cluster.
  queryOf(flags, clock.now());
  const report = await readReport(clientFor(choice), flags).catch(withFix);
  // A CSV has no place for them.
  if (format === 'csv')
    for (const note of report.notes) process.stderr.write(`gpuwarden: ${safe(note)}\n`);
  process.stdout.write(FORMATS[format](report));
}

async function readReport(client: KubeClient, flags: QueryFlags): Promise<Report> {
  // Its answer also sets the clock by the API server's.
  const began = await recordedSince(client);
  const asked = queryOf(flags, clock.now());
  let unreadable = 0;
  const leaveOut = (object: Unreadable) => {
    unreadable++;
    warnUnreadable(object);
  };
  const [incidents, gpus, labelled] = await Promise.all([
    incidentReader(client, leaveOut).summaries(asked),
    listFromCache(client, GPUS, { keep: (gpu) => gpu, onUnreadable: leaveOut }),
    listLemonNodes(client, leaveOut),
  ]);
  const isFull = await holdsMostIncidents(client);
  const now = clock.now();
  const query = queryOf(flags, now);
  const lemons = lemonsAmong(labelled ?? []);
  const report = reportOf({ incidents, gpus, lemons, query, now, recordedSince: began, isFull });
  if (!labelled) report.notes.push('Lemons are left out, since they need `list` on nodes.');
  if (unreadable > 0) report.notes.push(`Objects that cannot be read are left out: ${unreadable}.`);
  return report;
}

/** Nothing for someone who may not list Nodes. */
async function listLemonNodes(
  client: KubeClient,
  onUnreadable: (object: Unreadable) => void,
): Promise<Node[] | undefined> {
  try {
    return await client.list(NODES, { labelSelector: LEMON_LABEL }, onUnreadable);
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}

function withFix(error: unknown): never {
  if (error instanceof NotServedError) throw new UsageError(error.message);
  if (!hasStatus(error, 403)) throw error;
  throw new UsageError(
    `${error.message}\na report needs a ClusterRole with \`list\` on gpuincidents and gpus in gpuwarden.dev`,
  );
}

function reportTable(report: Report): string {
  const rows = figuresOf(report).map(({ name, value, meaning }) => [name, value, meaning]);
  const sections = [{ title: 'Summary', rows }, ...reportSections(report, MOST_ROWS)];
  const lines = [scopeText(report), ...report.notes].map(safe);
  return `${[...lines, ...sections.flatMap(sectionLines)].join('\n')}\n`;
}
