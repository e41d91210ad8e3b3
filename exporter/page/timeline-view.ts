// Incidents over time. Places are in percent, so that the plot fits any width and its text keeps its size.
import type { IncidentSummary } from '../../model/incidents.ts';
import { isoTime } from '../../model/time.ts';
import { counted } from '../report/figure-text.ts';
import { grouped } from '../report/grouped.ts';
import { reasonText } from '../status/incident-sections.ts';
import { age, incidentPath, pathOf } from '../status/layout.ts';
import { markup, type Html } from './html.ts';
import { timeView } from './text-view.ts';

const COLUMNS = 48;
const MOST_LANES = 12;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

interface Timeline {
  from: number;
  to: number;
  /** When each incident began, listed or not. */
  starts: number[];
  listed: IncidentSummary[];
}

const percent = (share: number) => `${(100 * Math.min(Math.max(share, 0), 1)).toFixed(2)}%`;
const GRID = TICKS.map(percent).map((x) => markup`<line x1="${x}" x2="${x}" y1="0" y2="100%"/>`);

export function timelineView({ from, to, starts, listed }: Timeline): Html {
  const shareOf = (time: number) => (time - from) / (to - from);
  const barView = (incident: IncidentSummary) => {
    const { name, startedAt, endedAt = isoTime(to), outcome = 'Open' } = incident;
    const [x1, x2] = [startedAt, endedAt].map((time) => percent(shareOf(Date.parse(time))));
    const label = `${reasonText(incident)}, ${age(startedAt, endedAt)}, ${outcome}`;
    // The table below has the same links, for the keyboard.
    return markup`<a href="${incidentPath(name)}" class="${!incident.endedAt && 'open'}" tabindex="-1"><title>${label}</title><line x1="${x1}" x2="${x2}" y1="50%" y2="50%"/></a>`;
  };
  const nodes = [...grouped(listed, ({ node }) => node)];
  const lanes = nodes
    .slice(0, MOST_LANES)
    .map(
      ([node, incidents]) =>
        markup`<a href="${pathOf('node', node)}">${node}</a><svg>${GRID}${incidents.toReversed().map(barView)}</svg>`,
    );
  const ticks = TICKS.map((share) => timeView(isoTime(from + share * (to - from)), 'tick'));
  const isPartial = nodes.length > MOST_LANES || listed.length < starts.length;
  return markup`<section id="timeline"><h2>Timeline</h2><figure class="timeline">
${countsView(starts.map(shareOf))}${lanes}<div class="axis">${ticks}</div>
<figcaption>A bar lasts as long as its incident, and is red while that is open.${isPartial && ` The columns count all incidents; the bars are those listed below, on ${MOST_LANES} nodes at most.`}</figcaption>
</figure></section>`;
}

function countsView(shares: number[]): Html {
  const counts = new Array<number>(COLUMNS).fill(0);
  for (const share of shares) {
    const column = Math.min(Math.floor(share * COLUMNS), COLUMNS - 1);
    if (column >= 0) counts[column] = (counts[column] ?? 0) + 1;
  }
  const most = Math.max(...counts);
  const columns = counts.map((count, column) => {
    const height = Math.max(count / most, 0.03);
    return (
      count > 0 &&
      markup`<rect x="${percent(column / COLUMNS)}" width="${percent(0.85 / COLUMNS)}" y="${percent(1 - height)}" height="${percent(height)}"><title>${counted(count, 'incident')}</title></rect>`
    );
  });
  return markup`<span class="soft">New<br>(0 to ${most})</span><svg class="counts" role="img" aria-label="New incidents over time">${GRID}${columns}</svg>`;
}
