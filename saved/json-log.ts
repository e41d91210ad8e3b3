// Logs as Loki, logcli, Docker and the like give them: lines as strings somewhere in JSON.
import { jsonOrNothing } from '../adapters/http.ts';
import { timeIn } from './log-time.ts';

const MAX_DEPTH = 10;
const NANOSECONDS = /^\d{19}$/;
const TIME_KEYS = ['timestamp', 'time', '@timestamp', 'date', 'ts'];

export interface WrappedLine {
  text: string;
  date?: number;
}

/** Every string in it, oldest first. Nothing if it is not JSON. */
export function linesInJson(text: string): WrappedLine[] | undefined {
  const json = jsonOrNothing(text);
  if (json === undefined) return undefined;
  // Loki sorts each stream by itself.
  const lines = linesIn(json, undefined, 0);
  const dated = lines.filter(({ date }) => date !== undefined);
  const isNewestFirst = (dated[0]?.date ?? 0) > (dated.at(-1)?.date ?? 0);
  return (isNewestFirst ? lines.toReversed() : lines).toSorted(
    (a, b) => (a.date ?? 0) - (b.date ?? 0),
  );
}

export function lokiDate(value: unknown): number | undefined {
  return typeof value === 'string' && NANOSECONDS.test(value) ? Number(value) / 1e6 : undefined;
}

function linesIn(value: unknown, date: number | undefined, depth: number): WrappedLine[] {
  if (typeof value === 'string') return [{ text: value, date }];
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return [];
  // The journal's own reader knows whose entry it is.
  if ('MESSAGE' in value) return [{ text: JSON.stringify(value), date }];
  const fields = value as Record<string, unknown>;
  const own = lokiDate(fields[0]) ?? TIME_KEYS.map((key) => dateOf(fields[key])).find(Boolean);
  return Object.values(fields).flatMap((inner) => linesIn(inner, own ?? date, depth + 1));
}

function dateOf(value: unknown): number | undefined {
  return typeof value === 'string' ? (lokiDate(value) ?? timeIn(value).date) : undefined;
}
