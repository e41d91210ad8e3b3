import { HEALTHS } from '../../model/health.ts';
import { RUNBOOKS, type Runbook } from '../../model/runbooks.ts';
import { explanationSections, titleOf } from '../status/explanation-sections.ts';
import type { Explanation } from '../status/explanation.ts';
import { limited, pathOf, SYMBOLS, type Cell, type Section } from '../status/layout.ts';
import { overviewSections } from '../status/overview-sections.ts';
import type { GpuSummary, NodeSummary, Overview } from '../status/overview.ts';
import type { Subject } from '../status/subject.ts';
import { markup, type Html } from './html.ts';

const MOST_NODES = 120;
const MOST_CHOICES = 50;

export function overviewView(overview: Overview): Html {
  const { at, gpusByHealth, held, notices, nodes } = overview;
  const total = Object.values(gpusByHealth).reduce((sum, count) => sum + count, 0);
  const tile = (symbol: Html, count: number, label: string) =>
    markup`<div class="tile">${symbol}<b>${count}</b> ${label}</div>`;
  const tiles = HEALTHS.map((health) =>
    tile(
      markup`<span class="gpu ${health}">${SYMBOLS[health]}</span>`,
      gpusByHealth[health],
      health,
    ),
  );
  const shown = limited(nodes, MOST_NODES, 'nodes, none in worse health,');
  return markup`
<h1>${total} GPUs on ${nodes.length} nodes</h1>
${notices.map((notice) => markup`<p class="notice">${notice}</p>`)}
<div class="tiles">${tiles}${tile(markup`<span class="gpu held"></span>`, held, 'held')}</div>
${overviewSections(overview).map(sectionView)}
<h2>Fleet</h2>
<div class="nodes">${shown.items.map(nodeView)}</div>
<p class="soft">${shown.note} As of ${at}.</p>`;
}

function nodeView({ name, gpus, isCordoned }: NodeSummary): Html {
  const remark = isCordoned && markup` <span class="soft">cordoned</span>`;
  const cells = gpus.length > 0 ? gpus.map(gpuView) : markup`<span class="soft">no GPU</span>`;
  return markup`<div class="node"><a href="${pathOf('node', name)}">${name}</a>${remark}<div>${cells}</div></div>`;
}

function gpuView({ uuid, health, isHeld, reason }: GpuSummary): Html {
  const label = [uuid, health, isHeld && 'held', reason].filter(Boolean).join(', ');
  const classes = `gpu ${health}${isHeld ? ' held' : ''}`;
  return markup`<a class="${classes}" href="${pathOf('gpu', uuid)}" title="${label}" aria-label="${label}">${SYMBOLS[health]}</a>`;
}

export function explanationView(explanation: Explanation): Html {
  return markup`
<h1>${titleOf(explanation)}</h1>
${explanation.subject.remarks.map((remark) => markup`<p>${remark}</p>`)}
${explanationSections(explanation).map(sectionView)}
<p class="soft">As of ${explanation.at}.</p>`;
}

export function choiceView(what: string, subjects: Subject[]): Html {
  if (subjects.length === 0) {
    return markup`<h1>Nothing was found for ${what}</h1>
<p>An attach or detach that has finished leaves no resource. Otherwise try a node, a pod with a GPU, or four or more digits of a UUID.</p>`;
  }
  const { items, note } = limited(subjects, MOST_CHOICES, 'matches');
  const choices = items.map(
    ({ kind, name }) => markup`<li><a href="${pathOf(kind, name)}">${name}</a></li>`,
  );
  return markup`<h1>${what} could be</h1><ul>${choices}</ul><p class="soft">${note}</p>`;
}

function sectionView({ title, header, rows, note }: Section): Html {
  const cellView = (cell: Cell) =>
    typeof cell === 'string' ? cell : markup`<a href="${cell.href}">${cell.text}</a>`;
  const rowView = (cells: Cell[]) =>
    markup`<tr>${cells.map((cell, place) =>
      !header && place === 0
        ? markup`<th scope="row">${cellView(cell)}</th>`
        : markup`<td>${cellView(cell)}</td>`,
    )}</tr>`;
  const head =
    header && markup`<tr>${header.map((name) => markup`<th scope="col">${name}</th>`)}</tr>`;
  return markup`<section><h2>${title}</h2><div class="scroll"><table>${head}${rows.map(rowView)}</table></div>
${note && markup`<p class="soft">${note}</p>`}</section>`;
}

export function runbookView(name: string, runbook: Runbook): Html {
  // Between backticks is code.
  const prose = (text: string) =>
    text.split('`').map((part, place) => (place % 2 ? markup`<code>${part}</code>` : part));
  const part = (title: string, text: string) => markup`<h2>${title}</h2><p>${prose(text)}</p>`;
  const { meaning, impact, diagnosis, mitigation } = runbook;
  return markup`<h1>${name}</h1>
${[part('Meaning', meaning), part('Impact', impact), part('Diagnosis', diagnosis), part('Mitigation', mitigation)]}`;
}

export function runbookListView(): Html {
  const entries = Object.keys(RUNBOOKS).map(
    (name) => markup`<li><a href="runbooks/${name}">${name}</a></li>`,
  );
  return markup`<h1>Runbooks</h1><ul>${entries}</ul>`;
}
