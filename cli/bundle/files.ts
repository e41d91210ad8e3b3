import { reasonText } from '../../exporter/status/incident-sections.ts';
import { terms, type Section } from '../../exporter/status/layout.ts';
import { sameJson } from '../../model/same-json.ts';
import { plainLine } from '../../model/text.ts';
import { VERSION } from '../../model/version.ts';
import { asJson } from '../json-text.ts';
import { safe, sectionLines } from '../terminal.ts';
import type { VendorRecord } from './vendor-record.ts';

export const LEFT_OUT =
  'Names of pods, namespaces, owners and users are left out. Kernel lines are whole, and can name a process. Node names are kept.';

const MOST_ROWS = 50;

/** By name, in the archive's order. */
export function bundleFiles(record: VendorRecord, at: string): Record<string, string> {
  const asFile = (lines: string[]) => lines.map((line) => `${line}\n`).join('');
  return {
    'summary.txt': asFile(summaryLines(record, at)),
    'identity.json': asFile([asJson(record.identity)]),
    'incidents.json': asFile([asJson(record.incidents)]),
    'counters.json': asFile([asJson(countersOf(record))]),
    'kernel-lines.txt': asFile(kernelLinesOf(record)),
    'gpu-status.json': asFile([asJson(record.stored)]),
  };
}

/** The Gpu's evidence and its incidents mostly say the same, and each may outlive the other. */
function evidenceOf({ stored, incidents }: VendorRecord) {
  return [
    ...stored.evidence.map((evidence) => ({ ...evidence, at: evidence.readAt ?? evidence.since })),
    ...incidents.map((incident) => ({ ...incident, at: incident.startedAt })),
  ];
}

/** Oldest first. */
function countersOf(record: VendorRecord) {
  const isStored = (readings: unknown) =>
    record.stored.evidence.some((evidence) => sameJson(evidence.readings, readings));
  return evidenceOf(record)
    .filter((entry) => 'since' in entry || (!entry.isOfWholeNode && !isStored(entry.readings)))
    .map(({ at, node, readings = {} }) => ({ at, node, readings }))
    .filter(({ readings }) => Object.keys(readings).length > 0)
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
}

/** Each starts with its time. */
function kernelLinesOf(record: VendorRecord): string[] {
  const lines = [
    ...evidenceOf(record).flatMap(({ kernelLines }) => kernelLines),
    ...record.stored.findings.flatMap(({ since, kernelLine }) =>
      kernelLine ? [`${since} ${kernelLine}`] : [],
    ),
  ];
  return [...new Set(lines)].sort().map((line) => plainLine(line, Infinity));
}

export function bugReportLines(record: VendorRecord): string[] {
  const lines = evidenceOf(record).flatMap(({ node, bugReport: { path, problem } = {} }) => {
    if (path) return [`${path} on ${node}${problem ? ` (${problem})` : ''}`];
    return problem ? [`none on ${node}: ${problem}`] : [];
  });
  return [...new Set(lines)];
}

function summaryLines(record: VendorRecord, at: string): string[] {
  const { identity, incidents, stored, gaps } = record;
  const counters = countersOf(record).at(-1);
  const left = identity.retiredAt ? `Left its node at ${identity.retiredAt}` : 'Left the cluster';
  const sections: Section[] = [
    terms('GPU', [
      ['Model', identity.model],
      ['Serial', identity.serial ?? 'not known'],
      ['UUID', identity.uuid],
      ['Node', identity.node],
      ['PCI address', identity.pciAddress],
      ['State', identity.isInCluster ? `${identity.health}; remedy: ${identity.remedy}` : left],
    ]),
    {
      title: 'Findings now',
      header: ['Since', 'Reason', 'Message'],
      rows: stored.findings.map((found) => [found.since, reasonText(found), found.message ?? '']),
    },
    latest(`Incidents: ${incidents.length}`, 'incidents.json', {
      header: ['Began', 'Of', 'Reason', 'Outcome', 'Message'],
      rows: incidents
        .toReversed()
        .map((incident) => [
          incident.startedAt,
          incident.isOfWholeNode ? 'its node' : 'the GPU',
          reasonText(incident),
          incident.outcome ?? 'Open',
          incident.message ?? '',
        ]),
    }),
    terms(`Versions and counters at ${counters?.at}`, Object.entries(counters?.readings ?? {})),
    latest('Kernel lines', 'kernel-lines.txt', {
      rows: kernelLinesOf(record).map((line) => [line]),
    }),
    {
      title: 'Bug reports, which are not in this archive',
      rows: bugReportLines(record).map((line) => [line]),
    },
    {
      title: 'Latest events',
      rows: stored.history.map(({ at, event, message = '' }) => [at, event, message]),
    },
  ];
  const remarks = [
    ...gaps,
    ...(incidents.length + stored.evidence.length === 0 ? ['No incident is on record.'] : []),
  ];
  return [
    safe(
      `The record of ${identity.uuid}, written by gpuwarden ${VERSION} at ${at}. Times are UTC.`,
    ),
    LEFT_OUT,
    ...remarks,
    ...sections.filter(({ rows }) => rows.length > 0).flatMap(sectionLines),
  ];
}

function latest(title: string, file: string, table: Pick<Section, 'header' | 'rows'>): Section {
  const note = table.rows.length > MOST_ROWS ? `Earlier ones are in ${file}.` : undefined;
  return { title, header: table.header, rows: table.rows.slice(-MOST_ROWS), note };
}
