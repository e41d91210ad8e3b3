// Figures as people read them.
import { DAY, HOUR, isoTime, MINUTE, SECOND } from '../../model/time.ts';

// Not Intl, whose data would add megabytes to the controller.
const withCommas = (whole: number) => String(whole).replace(/\B(?=(\d{3})+$)/g, ',');

export const numberText = (value: number) =>
  value >= 100
    ? withCommas(Math.round(value))
    : String(Number(Number(value.toPrecision(3)).toFixed(4)));

export const counted = (count: number, noun: string) =>
  `${numberText(count)} ${noun}${count === 1 ? '' : 's'}`;

const UNITS = [
  ['days', DAY, 7 * DAY],
  ['h', HOUR, 2 * HOUR],
  ['min', MINUTE, 2 * MINUTE],
] as const;

export function hoursText(hours: number): string {
  const ms = hours * HOUR;
  const [unit, size] = UNITS.find(([, , least]) => ms >= least) ?? ['s', SECOND];
  return `${numberText(ms / size)} ${unit}`;
}

/** With two digits of what is missing, so that 99.9996 % does not read as 100 %. */
export function percentText(share: number): string {
  const missing = 100 * (1 - share);
  if (missing <= 0) return '100 %';
  const decimals = Math.min(Math.max(1 - Math.floor(Math.log10(missing)), 1), 12);
  return `${(100 * share).toFixed(decimals)} %`;
}

export const minuteText = (time: number) => `${isoTime(time).slice(0, 16).replace('T', ' ')} UTC`;
