// The report as HTML, with no style attribute or script, which the status page forbids.
import { markup, type Html } from '../page/html.ts';
import { textOf, type Cell } from '../status/layout.ts';
import { bar, columnPlot } from './plots.ts';
import { figuresOf, reportSections, scopeText, type ReportSection } from './report-sections.ts';
import type { Report } from './report.ts';

const MOST_ROWS = 20;

/** It takes --soft, --line, --panel, --link and --Degraded from the page around it. */
export const REPORT_STYLE = `
.report { overflow-wrap: anywhere }
.report-note { background: var(--Degraded); padding: .5rem .8rem; border-radius: 5px; margin: .6rem 0 }
.report-figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: .6rem; margin: .8rem 0 }
.report-figures div { background: var(--panel); border-radius: 6px; padding: .55rem .8rem }
.report-figures dd { margin: 0 }
.report-figures b { display: block; font-size: 1.35rem }
.report small, .report-axis { color: var(--soft); font-size: .8rem }
.report-plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 0 2rem }
.report figure { margin: 1rem 0 0 }
.report figcaption { font-weight: 700; margin-bottom: .3rem }
.report-axis { display: flex; justify-content: space-between; gap: 1rem }
.report rect { fill: var(--link) }
.report-columns { display: block; width: 100%; height: 8rem; border-top: 1px dashed var(--line); border-bottom: 1px solid var(--soft) }
.report-bar { display: block; width: 100%; height: .45rem }
.report-table { overflow-x: auto }
.report table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
.report th, .report td { text-align: left; vertical-align: top; padding: .3rem .9rem .3rem 0; border-bottom: 1px solid var(--line); white-space: nowrap }
.report th { color: var(--soft); font-weight: 600 }
.report td:last-child { width: 100%; min-width: 0; white-space: nowrap; padding-right: 0 }
@media (max-width: 40rem) { .report table { font-size: .8rem } .report th, .report td { padding-right: .5rem } .report th { white-space: normal; overflow-wrap: normal; vertical-align: bottom } }
`;

/** All but the heading. Links lead from the status page's root. */
export function reportView(report: Report, { hasLinks }: { hasLinks: boolean }): Html {
  const figures = figuresOf(report).map(
    ({ name, value, meaning }) =>
      markup`<div><dt>${name}</dt><dd><b>${value}</b><small>${meaning}</small></dd></div>`,
  );
  const plots = markup`<div class="report-plots">
${columnPlot('New incidents', report.overTime, 'incidents')}
${columnPlot('GPU-hours lost', report.overTime, 'gpuHoursLost')}
</div>`;
  return markup`<div class="report">
<p>${scopeText(report)}</p>
${report.notes.map((note) => markup`<p class="report-note">${note}</p>`)}
<dl class="report-figures">${figures}</dl>
${report.incidents.length > 0 ? plots : markup`<p>No incidents.</p>`}
${reportSections(report, MOST_ROWS).map((section) => sectionView(section, hasLinks))}
</div>`;
}

function sectionView({ title, header = [], rows, note, bars }: ReportSection, hasLinks: boolean) {
  const most = Math.max(...(bars?.values ?? []));
  const content = (cell: Cell) =>
    hasLinks && typeof cell === 'object' && 'href' in cell
      ? markup`<a href="${cell.href}">${textOf(cell)}</a>`
      : textOf(cell);
  const rowView = (cells: Cell[], row: number) =>
    markup`<tr>${cells.map(
      (cell, column) =>
        markup`<td>${content(cell)}${column === bars?.column && bar(bars.values[row] ?? 0, most)}</td>`,
    )}</tr>\n`;
  return markup`<h2>${title}</h2>
<div class="report-table" role="region" aria-label="${title}" tabindex="0"><table>
<thead><tr>${header.map((name) => markup`<th scope="col">${name}</th>`)}</tr></thead>
<tbody>${rows.map(rowView)}</tbody>
</table></div>
${note && markup`<p><small>${note}</small></p>`}`;
}
