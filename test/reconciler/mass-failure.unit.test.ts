import { pino } from 'pino';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { MassFailure } from '../../reconciler/node/taint/mass-failure.ts';

beforeEach(() => vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => vi.useRealTimers());

function failInARow(count, gapMs) {
  const resumed = [];
  const massFailure = new MassFailure((node) => resumed.push(node), pino({ enabled: false }));
  const nodes = Array.from({ length: count }, (_, index) => `node-${index}`);
  for (const node of nodes) {
    vi.advanceTimersByTime(gapMs);
    massFailure.add(node);
  }
  return { nodes, resumed, waiting: () => nodes.filter((node) => massFailure.postpones(node)) };
}

test.each([
  [8, 1],
  [100, 600],
])('no hold waits when %i nodes fail %i ms apart', (count, gapMs) => {
  const { resumed, waiting } = failInARow(count, gapMs);
  expect([resumed, waiting()]).toEqual([[], []]);
});

test('the holds of many nodes wait until the faults stop', () => {
  const { nodes, resumed, waiting } = failInARow(20, 100);
  expect([resumed, waiting()]).toEqual([[], nodes]);
  vi.advanceTimersByTime(500);
  expect([resumed, waiting()]).toEqual([nodes, []]);
});

test('they wait no longer than 10 s, though the faults go on', () => {
  const { nodes, resumed } = failInARow(105, 100);
  expect(resumed).toEqual(nodes.slice(0, 100));
});
