// What a page and a terminal both show, before either has drawn it. All of it is plain text.
import type { Health } from '../../model/health.ts';
import { DAY, HOUR, MINUTE, msSince, SECOND } from '../../model/time.ts';

export type Cell = string | { text: string; href: string };

export interface Section {
  title: string;
  /** With a header, the rows are a table. Without, each is a term and what is said of it. */
  header?: string[];
  rows: Cell[][];
  note?: string;
}

export type Row = [term: string, text: Cell | undefined];

/** Leaves out the terms of which nothing is said. */
export function terms(title: string, rows: Row[]): Section {
  return { title, rows: rows.flatMap(([term, text]) => (text ? [[term, text]] : [])) };
}

export const textOf = (cell: Cell) => (typeof cell === 'string' ? cell : cell.text);

export const SYMBOLS: Record<Health, string> = {
  Healthy: '✓',
  Degraded: '~',
  Unknown: '?',
  Faulty: '!',
  Lost: '✕',
};

/** From the status page's root. */
export const pathOf = (kind: string, name: string) => `explain/${kind}/${encodeURIComponent(name)}`;

const linkTo = (kind: string, name: string, text = name): Cell => ({
  text,
  href: pathOf(kind, name),
});

/** The short form is enough for every command. */
export const shortUuid = (uuid: string) => uuid.slice(0, 12);
export const gpuLink = (uuid: string) => linkTo('gpu', uuid, shortUuid(uuid));
export const nodeLink = (name: string) => linkTo('node', name);
export const resourceLink = (name: string) => linkTo('resource', name);
export const incidentPath = (name: string) => `incidents/${encodeURIComponent(name)}`;
export const incidentLink = (name: string): Cell => ({ text: name, href: incidentPath(name) });

const UNITS = [
  ['d', DAY],
  ['h', HOUR],
  ['m', MINUTE],
] as const;

export function age(since: string | undefined, at: string): string {
  if (!since) return '';
  const ms = Math.max(msSince(since, Date.parse(at)), 0);
  const [unit, size] = UNITS.find(([, size]) => ms >= 2 * size) ?? ['s', SECOND];
  return `${Math.floor(ms / size)}${unit}`;
}

/** Keeps the first rows, and says how many more there are. */
export function limited<T>(items: T[], most: number, what: string): { items: T[]; note?: string } {
  const more = items.length - most;
  if (more <= 0) return { items: [...items] };
  const note = more === 1 ? '1 more is not shown.' : `${more} more ${what} are not shown.`;
  return { items: items.slice(0, most), note };
}
