import { Idiomorph } from 'idiomorph';

/** Leaves the reader's place as it is: the focus, what is typed, and how far each table is scrolled. */
export function updateInPlace(page: Document): void {
  const [shown, fresh] = [document.querySelector('main'), page.querySelector('main')];
  if (!shown || !fresh) return;
  const scrolled = [...shown.querySelectorAll('.scroll')].map(({ id, scrollLeft }) => ({
    id,
    scrollLeft,
  }));
  const focused = document.activeElement;
  const href = focused?.getAttribute('href');
  const [row, section] = [focused?.closest('[id]')?.id, focused?.closest('section')?.id];

  void Idiomorph.morph(shown, fresh, {
    callbacks: { beforeNodeMorphed: (node) => !(node instanceof HTMLFormElement) },
  });
  document.title = page.title;

  // An element that had to be moved, as when rows change their order, loses both.
  for (const { id, scrollLeft } of scrolled) {
    const table = document.getElementById(id);
    if (table && table.scrollLeft !== scrollLeft) table.scrollLeft = scrollLeft;
  }
  if (!href || document.activeElement?.getAttribute('href') === href) return;
  [document.getElementById(row ?? ''), document.getElementById(section ?? ''), shown]
    .flatMap((around) => [...(around?.querySelectorAll('a') ?? [])])
    .find((link) => link.getAttribute('href') === href)
    ?.focus({ preventScroll: true });
}
