import { RETIRED_LIFE_MS } from '../../model/resources/gpu.ts';
import { DAY, SECOND } from '../../model/time.ts';
import { controlsIn, controlsOn, controlTable } from '../status/controls.ts';
import { endedResource } from '../status/ended-resource.ts';
import { explanationSections, titleOf } from '../status/explanation-sections.ts';
import type { Explanation } from '../status/explanation.ts';
import { pathOf } from '../status/layout.ts';
import { explanationsOf } from './explanations.ts';
import { addressOf } from './filters.ts';
import type { Page } from './frame.ts';
import { markup } from './html.ts';
import { incidentPage } from './incident-pages.ts';
import { problemPage } from './problem-page.ts';
import { closestOf, MOST_MATCHES, pathOfMatch, search, searchIncidents } from './search.ts';
import { sectionsView } from './sections-view.ts';
import { caveatOf, type Sources } from './stored-incidents.ts';
import { noticeView, textView } from './text-view.ts';

const PATIENCE_MS = 2 * SECOND;
const TRY =
  'Try a node, a UUID, a serial number, a pod or job that had a GPU, a request or an incident, or the start of one.';
const NO_RESOURCE = `No ComposableResource has that name now, so no attach or detach of it is under way. A GPU's history would name it for up to ${RETIRED_LIFE_MS / DAY} days, and none does: it had no GPU yet, later entries have replaced it, or the name is wrong.`;

/** For the search box. */
export async function searchPage(typed: string, sources: Sources): Promise<Page> {
  // `job train` is what kubectl takes too.
  const text = typed.toLowerCase().replace(/ ?\/ ?| /g, '/');
  if (!text) return problemPage(404, 'Type a name to search for', TRY);
  const page =
    (await exactPage(text, sources)) ??
    (await endedResourcePage(text.replace(/^(composable)?resources?\//, ''), sources)) ??
    (await matchesPage(typed, text, sources));
  return { ...page, searched: typed };
}

/** For a link, such as an alert's. */
export async function explainPage(kind: string, name: string, sources: Sources): Promise<Page> {
  const text = name.trim().toLowerCase();
  const page = await exactPage(`${kind.toLowerCase()}/${text}`, sources);
  if (page) return page;
  if (!/^(composable)?resource/i.test(kind))
    return { ...(await matchesPage(name, text, sources)), searched: name };
  return (
    (await endedResourcePage(text, sources)) ?? problemPage(404, `${name} is gone`, NO_RESOURCE)
  );
}

async function exactPage(text: string, sources: Sources): Promise<Page | undefined> {
  const { explanations, caveat } = await explanationsOf(text, sources);
  const [explanation] = explanations;
  if (!explanation) return undefined;
  if (explanation.subject.kind === 'incident')
    return incidentPage(explanation.subject.name, sources);
  if (explanations.length === 1) return explanationPage(explanation, caveat, sources);
  const choices = explanations.map(({ subject: { kind, name } }) => ({
    kind,
    name,
    href: pathOf(kind, name),
  }));
  return choicePage(text, choices, caveat);
}

function explanationPage(
  explanation: Explanation,
  caveat: string | undefined,
  { state, now }: Sources,
): Page {
  const title = titleOf(explanation);
  const { kind, name, remarks } = explanation.subject;
  const { verdict } = explanation;
  const controls = controlTable(controlsOn(explanation, controlsIn(state, now)));
  return {
    title,
    content: markup`<h1>${title}</h1>
<div id="remarks">${verdict && markup`<p class="verdict">${textView(verdict.text)}</p>`}${remarks.map((remark) => markup`<p>${textView(remark)}</p>`)}${noticeView(caveat)}</div>
${sectionsView([controls, ...explanationSections(explanation)])}
${kind === 'node' && markup`<p><a href="${addressOf('incidents', { node: name, since: '90d' })}">All its incidents</a></p>`}`,
  };
}

async function endedResourcePage(name: string, sources: Sources): Promise<Page | undefined> {
  const ended = await sources.share(['ended', name], () => endedResource(name, sources.state));
  const title = `ComposableResource ${name}`;
  return (
    ended && {
      title,
      content: markup`<h1>${title}</h1><p class="verdict">${textView(ended.remark)}</p>${sectionsView(ended.sections)}`,
    }
  );
}

/** A name that only begins so is never shown in place of the one asked for: node-10 is not node-1. */
async function matchesPage(typed: string, text: string, sources: Sources): Promise<Page> {
  const part = text.replace(/^(gpu|node|pod|resource|request|incident)s?\/(?=.)/, '');
  const past = await sources.ask(['search', part], PATIENCE_MS, (incidents) =>
    searchIncidents(part, incidents),
  );
  const present = await sources.share(['search', part], () => search(part, sources.state));
  const matches = closestOf([...(present ?? []), ...(past.value ?? [])]);
  const caveat = caveatOf(past, sources.now);
  const [best] = matches;
  if (!best) return problemPage(404, `Nothing was found for ${typed}`, `${TRY} ${caveat ?? ''}`);
  if (best.kind === 'incident' && best.distance === 0) return incidentPage(best.name, sources);
  const choices = matches.map((match) => ({ ...match, href: pathOfMatch(match) }));
  return choicePage(typed, choices, caveat);
}

interface Choice {
  kind: string;
  name: string;
  href: string;
  remark?: string;
}

function choicePage(typed: string, choices: Choice[], caveat: string | undefined): Page {
  const rows = choices
    .slice(0, MOST_MATCHES)
    .map(
      ({ kind, name, href, remark }) =>
        markup`<li><a href="${href}">${name}</a> <span class="soft">${[kind === 'gpu' ? 'GPU' : kind, remark].filter(Boolean).join(', ')}</span></li>`,
    );
  return {
    title: 'Search',
    content: markup`<h1>${typed} could be</h1>${noticeView(caveat)}<ul id="matches">${rows}</ul>
${choices.length > MOST_MATCHES && markup`<p class="soft">There are more. Type more of the name.</p>`}`,
  };
}
