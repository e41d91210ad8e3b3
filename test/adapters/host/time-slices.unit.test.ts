import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { TimeSlices } from '../../../adapters/host/time-slices.ts';

// Time stands still, unless a test moves it.
beforeEach(() => void vi.useFakeTimers({ toFake: ['performance'] }));
afterEach(() => void vi.useRealTimers());

async function isResting(slices) {
  let hasResumed = false;
  const resumed = slices.giveWay().then(() => (hasResumed = true));
  for (let turn = 0; turn < 2; turn++) await new Promise(setImmediate);
  const wasResting = !hasResumed;
  await resumed;
  return wasResting;
}

test('work rests when asked, but a flood of such requests cannot starve it', async () => {
  const slices = new TimeSlices();
  expect(await isResting(slices)).toBe(false);
  const resting = [];
  for (let step = 0; step < 4; step++) {
    slices.rest();
    resting.push(await isResting(slices));
    vi.advanceTimersByTime(30);
  }
  expect(resting).toEqual([true, false, true, false]);
});
