import { textOf, type Cell, type Section } from '../status/layout.ts';
import { markup, type Html } from './html.ts';
import { textView } from './text-view.ts';

/** By their ids an update knows a table or a row again, after others have come or gone. */
function idMaker(): (name: string) => string {
  const uses = new Map<string, number>();
  return (name) => {
    const id = name.toLowerCase().replace(/[^a-z0-9]+/g, '-');
    const earlier = uses.get(id) ?? 0;
    uses.set(id, earlier + 1);
    return earlier > 0 ? `${id}_${earlier}` : id;
  };
}

export function sectionsView(sections: Section[]): Html {
  const idOf = idMaker();
  return markup`${sections.filter(({ rows }) => rows.length > 0).map((section) => sectionView(section, idOf))}`;
}

function sectionView({ title, header, rows, note }: Section, idOf: (name: string) => string): Html {
  // What follows a colon is a state, which changes.
  const id = idOf(title.replace(/:.*/, ''));
  const rowView = (cells: Cell[]) => {
    const key = [cells[0] ?? '', ...cells.slice(1).filter((cell) => typeof cell !== 'string')];
    return markup`<tr id="${idOf([id, ...key.map(textOf)].join(' '))}">${cells.map((cell, place) =>
      !header && place === 0
        ? markup`<th scope="row">${cellView(cell)}</th>`
        : markup`<td>${cellView(cell)}</td>`,
    )}</tr>`;
  };
  const head =
    header && markup`<tr>${header.map((name) => markup`<th scope="col">${name}</th>`)}</tr>`;
  // On a phone these two are read downwards.
  const kind = header ? header[0] === 'At' && 'events' : 'terms';
  return markup`<section id="${id}"><h2>${textView(title)}</h2><div class="scroll" id="${idOf(`${id} table`)}"><table class="${kind}">${head}${rows.map(rowView)}</table></div>
${note && markup`<p class="soft">${textView(note)}</p>`}</section>`;
}

function cellView(cell: Cell): Html {
  return typeof cell === 'string'
    ? textView(cell)
    : markup`<a href="${cell.href}">${cell.text}</a>`;
}
