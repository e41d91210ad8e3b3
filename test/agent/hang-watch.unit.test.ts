import { expect, test } from 'vitest';
import { HangWatch } from '../../agent/host/hang-watch.ts';

const TIMEOUT = 20;

/** Tries for an hour, and gives the second at which the driver first counts as hung. */
function hungAt(secondsOfCall, { interval = 10, watch = new HangWatch() } = {}) {
  for (let now = 0; now < 3600; now += interval) {
    const [takes, limit] = [secondsOfCall(now), watch.timeoutOfNextTry(TIMEOUT)];
    now += Math.min(takes, limit);
    if (watch.record([{ kind: takes > limit ? 'hung' : 'read' }], now, TIMEOUT)) return now;
  }
  return undefined;
}

test.each([
  // The second long try begins at 290 s.
  ['never returns', () => Infinity, 390],
  ['hangs once', (now) => (now === 0 ? Infinity : 1), undefined],
  ['hangs for four minutes', (now) => (now < 240 ? Infinity : 1), undefined],
  ['hangs for three of every five minutes', (now) => (now % 300 < 180 ? Infinity : 1), undefined],
  ['always takes 45 s', () => 45, undefined],
])('a driver that %s is hung only if it stays so', (_, secondsOfCall, expected) => {
  expect(hungAt(secondsOfCall)).toBe(expected);
});

test('a slow driver gets its long try however seldom it is read', () => {
  expect(hungAt(() => 45, { interval: 400 })).toBeUndefined();
});

test('a restart of the agent does not start the wait again', () => {
  expect(hungAt(() => Infinity, { watch: new HangWatch(true) })).toBe(TIMEOUT);
});

test.each([[['failed']], [['read', 'hung']], [[]]])('the answers %j end a hang', (kinds) => {
  const answers = kinds.map((kind) => ({ kind }));
  expect(new HangWatch(true).record(answers, 0, TIMEOUT)).toBe(false);
});
