// The time in whatever a tool has put before a message.

/** In milliseconds. Only differences within one log mean anything. */
export interface LogTime {
  /** From the calendar, where a line has a date. */
  date?: number;
  sinceBoot?: number;
}

const PREFIX_LENGTH = 200;
const SINCE_BOOT = /\[ *(\d+\.\d+)[\]< ]/;
const ISO = /(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,](\d+))?/;
const SYSLOG = /\b([A-Z][a-z]{2} +\d\d?)(?: \d{4})? (\d\d:\d\d:\d\d)(?:\.(\d+))?/;
const EPOCH = /^\d{10}\.\d+/;
/** Syslog leaves the year out, and this one has a 29 February. */
const ANY_YEAR = 2000;

export function timeIn(whole: string): LogTime {
  const prefix = whole.slice(0, PREFIX_LENGTH);
  const seconds = SINCE_BOOT.exec(prefix)?.[1];
  return { date: dateIn(prefix), sinceBoot: seconds ? Number(seconds) * 1000 : undefined };
}

function dateIn(prefix: string): number | undefined {
  const iso = ISO.exec(prefix);
  const [, day, time, fraction = '0'] = iso ?? SYSLOG.exec(prefix) ?? [];
  if (!day) return Number(EPOCH.exec(prefix)?.[0]) * 1000 || undefined;
  const date = Date.parse(iso ? `${day}T${time}Z` : `${day} ${ANY_YEAR} ${time} UTC`);
  return date + Number(`0.${fraction}`) * 1000 || undefined;
}
