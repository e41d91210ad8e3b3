export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const UNITS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const DURATION_PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/gy;

/** Reads `500ms`, `10s` or `1h30m` as milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  if (text === '' || text.replace(DURATION_PART, '') !== '') return undefined;
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(DURATION_PART)) {
    total += Number(amount) * (UNITS[unit] ?? 0);
  }
  return total;
}

const ISO_TIME =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:[.,](\d+))? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/i;
const MONTH_NAME = /\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)/i;

/**
 * Reads a time that a person wrote: ISO 8601, in UTC unless it has a zone, or as `date -u` and
 * `date -R` print it. `Date.parse` alone takes "2" and "day 5" for times in 2001.
 */
export function parseTime(text: string): number | undefined {
  const [, day, minute = '00:00', second = ':00', fraction = '', zone = 'Z'] =
    ISO_TIME.exec(text.trim()) ?? [];
  if (!day) return MONTH_NAME.test(text) && /\s20\d\d\b/.test(text) ? known(text) : undefined;
  const midnight = known(day);
  // The 30th of February would pass for a day in March.
  if (midnight === undefined || !isoTime(midnight).startsWith(day)) return undefined;
  const offset = /^[+-]/.test(zone) ? zone.replace(':', '').padEnd(5, '0') : 'Z';
  return known(`${day}T${minute}${second}.${fraction.padEnd(3, '0').slice(0, 3)}${offset}`);
}

function known(time: string): number | undefined {
  const epochMs = Date.parse(time);
  return Number.isNaN(epochMs) ? undefined : epochMs;
}

export function isoTime(epochMs: number): string {
  return new Date(epochMs).toISOString();
}

export function msSince(time: string, now: number): number {
  return now - Date.parse(time);
}
