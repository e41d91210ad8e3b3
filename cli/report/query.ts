import { UsageError } from '../../model/errors.ts';
import type { IncidentQuery } from '../../model/incidents.ts';
import { HOLD_REASONS } from '../../model/reasons.ts';
import { parseDuration, parseTime } from '../../model/time.ts';
import { safe } from '../terminal.ts';

const ALIKE_LETTERS = 4;

export interface QueryFlags {
  since: string;
  node?: string;
  namespace?: string;
  reason?: string;
}

export function queryOf(flags: QueryFlags, now: number): IncidentQuery & { since: number } {
  const [node, namespace, reason] = (['node', 'namespace', 'reason'] as const).map((name) => {
    const value = flags[name]?.trim();
    // As from a shell variable that is not set, which must not select everything.
    if (value === '') throw new UsageError(`--${name} is empty; give a name, or leave it out`);
    return value;
  });
  return { since: sinceOf(flags.since, now), node, namespace, reason: reason && reasonOf(reason) };
}

function sinceOf(text: string, now: number): number {
  const duration = parseDuration(text.trim());
  const since = duration === undefined ? parseTime(text) : now - duration;
  if (since === undefined) {
    throw new UsageError(
      `--since "${safe(text)}" is not valid; allowed: a duration such as 90m, 12h or 30d, or a time such as 2026-01-31 or 2026-01-31T08:00Z`,
    );
  }
  if (since >= now) {
    throw new UsageError(
      `--since "${safe(text)}" is not in the past; a time without a zone is in UTC`,
    );
  }
  return Math.max(since, 0);
}

function reasonOf(text: string): string {
  const given = text.toLowerCase();
  const known = HOLD_REASONS.find((reason) => reason.toLowerCase() === given);
  if (known) return known;
  const ends = [given.slice(0, ALIKE_LETTERS), given.slice(-ALIKE_LETTERS)];
  const all = HOLD_REASONS.toSorted();
  const alike = all.filter((reason) => ends.some((end) => reason.toLowerCase().includes(end)));
  const help =
    alike.length > 0 ? `did you mean ${alike.join(', ')}?` : `allowed: ${all.join(', ')}`;
  throw new UsageError(`--reason "${safe(text)}" is not known; ${help}`);
}
