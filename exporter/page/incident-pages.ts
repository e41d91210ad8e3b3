import { UsageError } from '../../model/errors.ts';
import type { Incident } from '../../model/incidents.ts';
import { nextStepFor } from '../../model/next-step.ts';
import { REASONS } from '../../model/reasons.ts';
import { INCIDENT_LIFE_MS } from '../../model/resources/incident.ts';
import { DAY, isoTime, SECOND } from '../../model/time.ts';
import { counted, numberText } from '../report/figure-text.ts';
import { incidentSections, incidentTable, reasonText } from '../status/incident-sections.ts';
import { terms } from '../status/layout.ts';
import {
  addressOf,
  filtersOf,
  filtersView,
  parameter,
  queryOf,
  selectView,
  type Query,
} from './filters.ts';
import type { Page } from './frame.ts';
import { markup } from './html.ts';
import { listIncidents } from './incident-list.ts';
import { placeOf } from './newest.ts';
import { problemPage } from './problem-page.ts';
import { sectionsView } from './sections-view.ts';
import { caveatOf, type Sources } from './stored-incidents.ts';
import { noticeView } from './text-view.ts';
import { timelineView } from './timeline-view.ts';

const MOST_ROWS = 100;
const PATIENCE_MS = 10 * SECOND;
const STATES = ['', 'open', 'ended'];
const OBJECT_NAME = /^[a-z0-9][-a-z0-9.]{0,252}$/;

export async function incidentsPage(query: Query, sources: Sources): Promise<Page> {
  const { now } = sources;
  const filters = filtersOf(query, '7d');
  const [state, before] = [parameter(query, 'state').toLowerCase(), parameter(query, 'before')];
  if (!STATES.includes(state)) throw new UsageError(`state is "${state}"; allowed: open or ended`);
  const list = await listIncidents(sources, { filters, before, most: MOST_ROWS }, PATIENCE_MS);
  const open = state === 'ended' ? [] : list.open;
  const { ended = [], endedStarts = [], hasOlder = false } = state === 'open' ? {} : list;

  const starts = [...open.map(({ startedAt }) => Date.parse(startedAt)), ...endedStarts];
  const listed = [...(before ? [] : open.slice(0, MOST_ROWS)), ...ended];
  const tables = [
    { ...incidentTable(before ? [] : open, isoTime(now), MOST_ROWS), title: 'Open' },
    { ...incidentTable(ended, isoTime(now), MOST_ROWS), title: 'Ended' },
  ];
  const last = ended.at(-1);
  const link = (text: string, path: string, more = {}) =>
    markup`<a href="${addressOf(path, { ...filters, ...more })}">${text}</a> `;
  const isWhole = list.endedStarts !== undefined;
  return {
    title: 'Incidents',
    content: markup`<h1>${isWhole ? `${counted(starts.length, 'incident')}, ${numberText(open.length)} open` : 'Incidents'}</h1>
${filtersView('incidents', filters, selectView('State', 'state', state, STATES))}
${noticeView(list.caveat)}
${isWhole && starts.length === 0 && markup`<p>No incident matches. Try a longer time, or fewer filters.</p>`}
${starts.length > 0 && timelineView({ from: queryOf(filters, now).since, to: now, starts, listed })}
${sectionsView(tables)}
<p id="pages" class="fields">${before && link('Newest', 'incidents', { state })}${hasOlder && last && link('Older', 'incidents', { state, before: placeOf(last) })}${link('The report with these filters', 'report')}</p>`,
  };
}

export async function incidentPage(text: string, sources: Sources): Promise<Page> {
  const { state, now } = sources;
  const name = text.trim().toLowerCase();
  const open = state.openIncidents?.find((incident) => incident.name === name);
  if (open) return pageOf(open, now);
  const answer = OBJECT_NAME.test(name)
    ? await sources.ask(['get', name], PATIENCE_MS, (incidents) => incidents.get(name))
    : { readAt: now };
  const caveat = caveatOf(answer, now);
  if (answer.value) return pageOf(answer.value, now, answer.problem && caveat);
  if (answer.readAt === undefined) return problemPage(503, `Incident ${name}`, caveat ?? '');
  const why = `An incident is deleted ${INCIDENT_LIFE_MS / DAY} days after its end, or sooner if there are very many.`;
  return problemPage(404, `There is no incident ${text}`, why);
}

function pageOf(incident: Incident, now: number, caveat?: string): Page {
  const { reason, xid, node, endedAt } = incident;
  const title = `${reasonText(incident)} on ${node}`;
  const found = REASONS.find((known) => known === reason);
  const step = found && !endedAt ? nextStepFor({ reason: found, xid }, incident) : '';
  const sections = incidentSections(incident, isoTime(now));
  return {
    title,
    content: markup`<h1>${title}</h1>${noticeView(caveat)}
${sectionsView(sections.toSpliced(1, 0, terms('Next step', [['By hand', step]])))}
<p><a href="${addressOf('incidents', { node, since: '90d' })}">All incidents of ${node}</a></p>`,
  };
}
