import { expect, test } from 'vitest';
import { expose } from '../../exporter/registry.ts';
import { parseExposition } from '../../lab/gpuwarden-process.ts';

const { render } = expose([], () => undefined, { withRuntime: true });

async function lag(statistic) {
  const series = parseExposition(await render());
  return series.find(({ name }) => name === `nodejs_eventloop_lag_${statistic}_seconds`).value;
}

const longestLag = () => lag('max');

// A scrape starts the samples afresh, and the first after that has none to be compared with.
const SEVERAL_SAMPLES = { interval: 1200, timeout: 20_000 };

test('a process that is idle has next to no lag, and one that stalls has', async () => {
  const isSlight = (seconds) => seconds > 0 && seconds < 0.1;
  await expect.poll(longestLag, SEVERAL_SAMPLES).toSatisfy(isSlight);

  const stall = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 900);
  const stalling = setInterval(stall, 1500);
  try {
    await expect.poll(longestLag, SEVERAL_SAMPLES).toBeGreaterThan(0.3);
  } finally {
    clearInterval(stalling);
  }
}, 45_000);

test('a scrape that follows another at once shows no absurd lag', async () => {
  await render();
  expect(await lag('min')).toBeNaN();
});
