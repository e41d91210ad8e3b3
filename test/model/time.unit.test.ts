import { expect, test } from 'vitest';
import { hasExpired } from '../../model/resources/controls.ts';
import { gpuSpecSchema } from '../../model/resources/gpu.ts';
import { parseTime } from '../../model/time.ts';

const NOON = Date.UTC(2027, 0, 10, 12);

test.each([
  ['2027-01-10T12:00:00Z', NOON],
  ['2027-01-10t12:00:00z', NOON],
  ['2027-01-10T13:00:00,500000000+01:00', NOON + 500],
  ['2027-01-10 06:30:00.5-0530', NOON + 500],
  ['2027-01-10T13:00+01', NOON],
  [' 2027-01-10 12:00:00 UTC\n', NOON],
  ['2027-01-10T12:00:00', NOON],
  ['2027-01-10', Date.UTC(2027, 0, 10)],
  ['Sun Jan 10 12:00:00 UTC 2027', NOON],
  ['Sun, 10 Jan 2027 13:00:00 +0100', NOON],
])('%j is read, and runs out just then', (text, time) => {
  expect(parseTime(text)).toBe(time);
  expect([hasExpired(text, time - 1), hasExpired(text, time)]).toEqual([false, true]);
});

test.each([
  ...['', '2', '2h', 'day 5', 'Jan 10', '1/10', '10.01.2027', '1799582400'],
  ...['2027-02-30T00:00:00Z', '2027-01-10T12:00:00+99:99', '2027-01-10T12:00:00x5Z'],
])('%j is no time, and never runs out', (text) => {
  expect([parseTime(text), hasExpired(text, NOON * 2)]).toEqual([undefined, false]);
});

test("a Gpu's times can be compared however they were written", () => {
  const time = '2027-01-10T13:00:00,5+01:00';
  const spec = gpuSpecSchema.parse({ maintenance: { reason: '', until: time }, releasedAt: time });
  expect([spec.maintenance.until, spec.releasedAt].map(Date.parse)).toEqual([
    NOON + 500,
    NOON + 500,
  ]);
});
