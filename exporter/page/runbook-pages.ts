import { isPlainName, placeholdersIn, withNames } from '../../model/placeholders.ts';
import { RUNBOOKS } from '../../model/runbooks.ts';
import { inputView, parameter, type Query } from './filters.ts';
import type { Page } from './frame.ts';
import { markup } from './html.ts';
import { noticeView, textView } from './text-view.ts';

export function runbooksPage(heading = 'Runbooks'): Page {
  const entries = Object.keys(RUNBOOKS).map(
    (name) => markup`<li><a href="runbooks/${name}">${name}</a></li>`,
  );
  return { title: 'Runbooks', content: markup`<h1>${heading}</h1><ul>${entries}</ul>` };
}

/** The names for its commands come with an alert's link, or from the form. */
export function runbookPage(asked: string, query: Query): Page {
  const [name, runbook] =
    Object.entries(RUNBOOKS).find(([name]) => name.toLowerCase() === asked.toLowerCase()) ?? [];
  if (!name || !runbook) return { ...runbooksPage(`There is no runbook ${asked}`), status: 404 };
  const { meaning, impact, diagnosis, mitigation } = runbook;
  const given = placeholdersIn(diagnosis + mitigation).map(
    (word) => [word, parameter(query, word)] as const,
  );
  const names = Object.fromEntries(given);
  const refused = given
    .filter(([, value]) => value && !isPlainName(value))
    .map(([word]) =>
      noticeView(`That ${word} is left out: a name has only letters, digits and . : _ -`),
    );
  const form = markup`<form id="names" class="fields" action="runbooks/${name}">${given.map(
    ([word, value]) => inputView(word.toUpperCase(), word, value),
  )}<button>Fill in the commands</button></form>`;
  const part = (title: string, text: string) =>
    markup`<h2>${title}</h2><p>${textView(withNames(text, names))}</p>`;
  return {
    title: name,
    content: markup`<h1>${name}</h1>
${[part('Meaning', meaning), part('Impact', impact), part('Diagnosis', diagnosis), part('Mitigation', mitigation)]}
${given.length > 0 && form}${refused}`,
  };
}
