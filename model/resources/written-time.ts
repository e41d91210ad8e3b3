import { isoTime, parseTime } from '../time.ts';
import { timestamp } from './metadata.ts';

/** Alone, the API server's `date-time` takes any sign before a fraction, and a zone of +99:99. */
const PATTERN = String.raw`^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d([.,]\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$`;

/** A time that a person writes. Once read, it is in a form that `Date.parse` understands. */
export const writtenTime = timestamp
  .overwrite((text) => {
    const time = parseTime(text);
    return time === undefined || time === Date.parse(text) ? text : isoTime(time);
  })
  .meta({ format: 'date-time', pattern: PATTERN });
