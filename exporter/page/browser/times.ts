import { DAY, isoTime } from '../../../model/time.ts';
import { age } from '../../status/layout.ts';

const DATE = { month: 'short', day: 'numeric' } as const;
const MINUTE = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
const SECOND = { ...DATE, ...MINUTE, second: '2-digit' } as const;
const FORMATS = {
  tick: new Intl.DateTimeFormat(undefined, { ...DATE, ...MINUTE }),
  near: new Intl.DateTimeFormat(undefined, SECOND),
  far: new Intl.DateTimeFormat(undefined, { ...SECOND, year: 'numeric' }),
  zoned: new Intl.DateTimeFormat(undefined, { ...SECOND, timeZoneName: 'short' }),
};

/** Ages go by the controller's clock, since a laptop's may be wrong. */
let serverAheadMs = 0;

// eslint-disable-next-line no-restricted-properties -- A steady clock stops while a laptop sleeps.
const localNow = () => Date.now();

export const serverNow = () => localNow() + serverAheadMs;

export function setServerTime(page: Document): void {
  serverAheadMs = Date.parse(page.querySelector('main')?.dataset.at ?? '') - localNow();
}

export function describeTime(time: string, now: number): string {
  const then = Date.parse(time);
  const local = FORMATS[Math.abs(now - then) < 180 * DAY ? 'near' : 'far'].format(then);
  const isAhead = then - now > 1000;
  return `${local} (${isAhead ? `in ${age(isoTime(now), time)}` : `${age(time, isoTime(now))} ago`})`;
}

export function localiseTimes(page: Document): void {
  const now = serverNow();
  for (const element of page.querySelectorAll('time')) {
    const { dateTime, className } = element;
    element.textContent =
      className === 'tick' || className === 'zoned'
        ? FORMATS[className].format(Date.parse(dateTime))
        : describeTime(dateTime, now);
  }
}
