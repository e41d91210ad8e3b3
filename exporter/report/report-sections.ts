// The report's words and tables, for a terminal and a page alike.
import { listSome } from '../../model/text.ts';
import { incidentTable } from '../status/incident-sections.ts';
import { gpuLink, limited, nodeLink, type Cell, type Section } from '../status/layout.ts';
import { lemonTable } from '../status/lemon-sections.ts';
import { counted, hoursText, minuteText, numberText, percentText } from './figure-text.ts';
import type { Share } from './rankings.ts';
import type { Report } from './report.ts';

export interface ReportSection extends Section {
  /** For a plot: the figure that each row is ranked by, and its column. */
  bars?: { column: number; values: number[] };
}

export interface Figure {
  name: string;
  value: string;
  meaning: string;
}

export function scopeText({ since, until, filters, gpus, nodes }: Report): string {
  const [from, to] = [since, until].map((time) => minuteText(Date.parse(time)));
  const given = Object.entries(filters).flatMap(([name, value]) =>
    value ? `${name} ${value}` : [],
  );
  const only = given.length > 0 ? ` Only ${given.join(', ')}.` : '';
  return `${from} to ${to}, ${counted(gpus, 'GPU')} on ${counted(nodes, 'node')}.${only}`;
}

export function figuresOf(report: Report): Figure[] {
  const { counts, medianOutageHours, gpuHoursLostToWorkloads: toWorkloads } = report;
  const shown = (value: number | null, text: (value: number) => string) =>
    value === null ? 'n/a' : text(value);
  const outages = counted(report.outages, 'outage');
  const ofWorkloads = counts.incidents - counts.hardware;
  const figures: [string, string, string][] = [
    [
      'Availability',
      shown(report.availability, percentText),
      `of ${numberText(report.gpuHours)} GPU-hours free of a hardware outage`,
    ],
    [
      'MTBF',
      shown(report.mtbfHours, hoursText),
      report.outages > 0 ? `of one GPU: time in service ÷ ${outages}` : 'no outage',
    ],
    [
      'MTTR',
      shown(report.mttrHours, hoursText),
      medianOutageHours === null
        ? 'no outage'
        : `time out ÷ ${outages}; median ${hoursText(medianOutageHours)}`,
    ],
    [
      'Failure rate',
      shown(report.faultsPer1000NodeDays, numberText),
      'hardware faults per 1,000 node-days',
    ],
    [
      'GPU-hours lost',
      numberText(report.gpuHoursLost),
      toWorkloads > 0 ? `${numberText(toWorkloads)} of them to workloads` : 'each counted once',
    ],
    [
      'Incidents',
      numberText(counts.incidents),
      `${numberText(counts.open)} open` +
        (ofWorkloads > 0 ? `; ${numberText(ofWorkloads)} caused by workloads, not hardware` : ''),
    ],
    [
      'No person involved',
      numberText(counts.endedUnaided),
      `of the ${numberText(counts.ended)} that ended`,
    ],
  ];
  if (report.gpuHoursStranded > 0)
    figures.push([
      'GPU-hours stranded',
      numberText(report.gpuHoursStranded),
      'good GPUs idle behind a cordon, on top of those lost',
    ]);
  return figures.map(([name, value, meaning]) => ({ name, value, meaning }));
}

type Column<T> = [header: string, valueOf: (row: T) => Cell | number, isPlotted?: true];

/** Tables without a row are left out. */
export function reportSections(report: Report, mostRows: number): ReportSection[] {
  function table<T>(title: string, all: T[], what: string, columns: Column<T>[]): ReportSection {
    const { items, note } = limited(all, mostRows, what);
    const cell = (value: Cell | number) => (typeof value === 'number' ? numberText(value) : value);
    const column = columns.findIndex(([, , isPlotted]) => isPlotted);
    const plotted = columns[column]?.[1];
    return {
      title,
      header: columns.map(([header]) => header),
      rows: items.map((row) => columns.map(([, valueOf]) => cell(valueOf(row)))),
      note,
      bars: plotted && { column, values: items.map((row) => Number(plotted(row))) },
    };
  }
  const lost = (header: string, shares: Share[], cellOf: (name: string) => Cell = String) =>
    table(`GPU-hours lost by ${header.toLowerCase()}`, shares, `${header.toLowerCase()}s`, [
      [header, ({ name }) => cellOf(name)],
      ['Incidents', (row) => row.incidents],
      ['GPU-hours', (row) => row.gpuHoursLost, true],
    ]);
  const { byReason, workloads, gpusTainted, podsEvicted, resets } = report.observeMode;
  const wouldHave = `tainted ${counted(gpusTainted, 'GPU')}, evicted ${counted(podsEvicted, 'pod')} and made ${counted(resets, 'reset')}`;
  const sections = [
    table(`Observe mode: enforce would have ${wouldHave}`, byReason, 'reasons', [
      ['Reason', (row) => row.reason],
      ['Incidents', (row) => row.incidents],
      ['GPUs tainted', (row) => row.gpusTainted],
      ['Pods evicted', (row) => row.podsEvicted],
      ['Resets', (row) => row.resets],
    ]),
    table('Observe mode: whose pods would have been evicted', workloads, 'workloads', [
      ['Namespace', (row) => row.namespace],
      ['Workload', (row) => row.workload],
      ['Pods', (row) => row.pods],
      ['Incidents', (row) => row.incidents],
    ]),
    lost('Reason', report.byReason),
    lost('Model', report.byModel),
    lost('Node', report.byNode, nodeLink),
    table('How incidents ended', report.outcomes, 'outcomes', [
      ['Outcome', (row) => row.outcome],
      ['With no person', (row) => row.unaided],
      ['Incidents', (row) => row.incidents, true],
    ]),
    table('Jobs hit by namespace', report.byNamespace, 'namespaces', [
      ['Namespace', (row) => row.namespace],
      ['Jobs', (row) => row.jobs],
      ['Pods', (row) => row.pods],
      ['Evicted', (row) => row.podsEvicted],
      ['Incidents', (row) => row.incidents],
      ['Most often', (row) => listSome(row.workloads)],
    ]),
    { ...lemonTable(report.lemons, mostRows), title: 'Lemons now' },
    table('Worst GPUs', report.worstGpus.slice(0, mostRows), 'GPUs', [
      ['GPU', (row) => gpuLink(row.uuid)],
      ['Faults', (row) => row.faults],
      ['GPU-hours', (row) => row.gpuHoursLost],
      ['Serial', (row) => row.serial ?? ''],
      ['Node', (row) => nodeLink(row.node)],
      ['Reasons', (row) => listSome(row.reasons)],
    ]),
    table('Worst nodes', report.worstNodes.slice(0, mostRows), 'nodes', [
      ['Node', (row) => nodeLink(row.node)],
      ['Faults', (row) => row.faults],
      ['GPU-hours', (row) => row.gpuHoursLost],
      ['Reasons', (row) => listSome(row.reasons)],
    ]),
    { ...incidentTable(report.incidents, report.until, 2 * mostRows), title: 'Latest incidents' },
  ];
  return sections.filter(({ rows }) => rows.length > 0);
}
