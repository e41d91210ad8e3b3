import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ClusterClock } from '../../model/clock.ts';
import { HOUR, SECOND } from '../../model/time.ts';

const START = Date.parse('2030-01-01T00:00:00.400Z');
let clock;
let startedAt;

const trueTime = () => START + performance.now() - startedAt;
const header = () => new Date(trueTime()).toUTCString();
const hearReply = () => clock.hear(header(), performance.now());

beforeEach(() => {
  vi.useFakeTimers({ now: START, toFake: ['Date', 'performance'] });
  clock = new ClusterClock();
  startedAt = performance.now();
});
afterEach(() => vi.useRealTimers());

test("without a cluster, or a usable header, it is the host's clock", () => {
  clock.hear(undefined, performance.now());
  clock.hear('soon', performance.now());
  vi.setSystemTime(START + HOUR);
  expect([clock.now(), clock.hostOffsetMs]).toEqual([START + HOUR, undefined]);
});

test.each([HOUR, -HOUR])('a jump of %i ms moves nothing, even before the next reply', (jump) => {
  hearReply();
  vi.setSystemTime(START + jump);
  vi.advanceTimersByTime(5 * SECOND);
  expect([clock.now(), clock.hostOffsetMs]).toEqual([trueTime(), jump]);
});

test.each([HOUR, -HOUR])('a host that starts %i ms off is within a second at once', (offset) => {
  vi.setSystemTime(START + offset);
  hearReply();
  expect(Math.abs(clock.now() - trueTime())).toBeLessThanOrEqual(SECOND);
  for (let reply = 0; reply < 10; reply++) {
    vi.advanceTimersByTime(1100);
    hearReply();
  }
  expect(Math.abs(clock.now() - trueTime())).toBeLessThanOrEqual(100);
});

test('a reply that a frozen process reads a minute late does not set it back', () => {
  const [written, askedAt] = [header(), performance.now()];
  vi.advanceTimersByTime(60 * SECOND);
  clock.hear(written, askedAt);
  expect([clock.now(), clock.hostOffsetMs]).toEqual([trueTime(), 0]);
});
