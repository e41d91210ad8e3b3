import { describeMode } from '../../model/fleet-mode.ts';
import { HEALTHS } from '../../model/health.ts';
import { isoTime, SECOND } from '../../model/time.ts';
import { counted, numberText } from '../report/figure-text.ts';
import { incidentTable } from '../status/incident-sections.ts';
import { limited, pathOf, SYMBOLS } from '../status/layout.ts';
import { overviewSections } from '../status/overview-sections.ts';
import { overviewOf, type GpuSummary, type NodeSummary } from '../status/overview.ts';
import { filtersOf } from './filters.ts';
import type { Page } from './frame.ts';
import { markup, type Html } from './html.ts';
import { listIncidents } from './incident-list.ts';
import { sectionsView } from './sections-view.ts';
import type { Sources } from './stored-incidents.ts';
import { noticeView, textView } from './text-view.ts';

const MOST_NODES = 120;
const MOST_NOTICES = 10;
const MOST_INCIDENTS = 10;
const RECENT = { filters: filtersOf({}, '24h'), most: MOST_INCIDENTS };
const RECENT_TITLE = 'Open and recent incidents';
/** The present must not wait for the past. */
const PATIENCE_MS = SECOND / 2;
/** However many people watch, going through a large fleet takes a twentieth of the time at most. */
const LIFE = { ms: SECOND, times: 20 };

export function fleetPage(): (sources: Sources) => Promise<Page> {
  let drawn: { top: Html; grid: Html; keptUntil: number } | undefined;
  return async (sources) => {
    const start = performance.now();
    if (!drawn || start > drawn.keptUntil) {
      const views = fleetViews(sources);
      const lifeMs = Math.max(LIFE.ms, LIFE.times * (performance.now() - start));
      drawn = { ...views, keptUntil: start + lifeMs };
    }
    const { top, grid } = drawn;
    return { title: 'Fleet', content: markup`${top}${await recentView(sources)}${grid}` };
  };
}

function fleetViews({ state, now }: Sources) {
  const overview = overviewOf(state, now);
  const { gpusByHealth, held, nodes } = overview;
  const total = Object.values(gpusByHealth).reduce((sum, count) => sum + count, 0);
  const tile = (symbol: Html, count: number, label: string) =>
    markup`<div class="tile">${symbol}<b>${numberText(count)}</b> ${label}</div>`;
  const tiles = HEALTHS.map((health) =>
    tile(
      markup`<span class="gpu ${health}">${SYMBOLS[health]}</span>`,
      gpusByHealth[health],
      health,
    ),
  );
  const mode = state.mode?.name ?? state.controller?.mode;
  const overridden = state.mode && 'overridden' in state.mode ? [describeMode(state.mode)] : [];
  const notices = limited([...overridden, ...overview.notices], MOST_NOTICES, 'notices');
  const shown = limited(nodes, MOST_NODES, 'nodes, none in worse health,');
  return {
    top: markup`<h1>${counted(total, 'GPU')} on ${counted(nodes.length, 'node')}</h1>
<div id="notices">${[...notices.items, notices.note].map(noticeView)}</div>
<div id="tiles" class="tiles">${tiles}${tile(markup`<span class="gpu held"></span>`, held, 'held')}${mode && markup`<div class="tile">Mode: ${mode}</div>`}</div>
${sectionsView(overviewSections(overview))}`,
    grid: markup`<section id="fleet"><h2>Fleet</h2>
<div class="nodes">${shown.items.map(nodeView)}</div>
<p class="soft">${shown.note}</p></section>`,
  };
}

async function recentView(sources: Sources): Promise<Html> {
  const {
    open,
    ended,
    endedStarts = [],
    caveat,
  } = await listIncidents(sources, RECENT, PATIENCE_MS);
  const table = incidentTable([...open, ...ended], isoTime(sources.now), MOST_INCIDENTS);
  const counts = `${counted(open.length, 'open incident')}, and ${numberText(endedStarts.length)} that ended in the last 24 hours.`;
  return markup`${table.rows.length === 0 && markup`<h2>${RECENT_TITLE}</h2>`}${sectionsView([{ ...table, title: RECENT_TITLE, note: undefined }])}
<p id="recent" class="soft">${textView(caveat ?? counts)} <a href="incidents?since=24h">See the timeline</a></p>`;
}

function nodeView({ name, gpus, isCordoned }: NodeSummary): Html {
  const remark = isCordoned && markup` <span class="soft">cordoned</span>`;
  const cells = gpus.length > 0 ? gpus.map(gpuView) : markup`<span class="soft">no GPU</span>`;
  return markup`<div class="node" id="node:${name}"><a href="${pathOf('node', name)}">${name}</a>${remark}<div>${cells}</div></div>`;
}

function gpuView({ uuid, health, isHeld, causes = [] }: GpuSummary): Html {
  const reasons = causes.map(({ reason }) => reason);
  const label = [uuid, health, isHeld && 'held', ...reasons].filter(Boolean).join(', ');
  const classes = `gpu ${health}${isHeld ? ' held' : ''}`;
  return markup`<a class="${classes}" href="${pathOf('gpu', uuid)}" title="${label}" aria-label="${label}">${SYMBOLS[health]}</a>`;
}
