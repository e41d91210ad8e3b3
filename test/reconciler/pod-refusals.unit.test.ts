import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../model/time.ts';
import { gapBetweenLooksMs } from '../../reconciler/active-checks/pod-refusals.ts';

test.each([
  [0, 2 * SECOND],
  [8 * SECOND, 2 * SECOND],
  [MINUTE, 15 * SECOND],
  [10 * MINUTE, 30 * SECOND],
])('a Job that has had no pod for %i ms is looked at again after %i', (waitedMs, gapMs) => {
  expect(gapBetweenLooksMs(waitedMs)).toBe(gapMs);
});
