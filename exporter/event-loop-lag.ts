// prom-client's own figures include the time between samples, so they need ten wake-ups a second.
import { monitorEventLoopDelay, type Histogram } from 'node:perf_hooks';
import { Gauge, type Registry } from 'prom-client';

const FIGURES: Record<string, (delays: Histogram) => number> = {
  min: ({ min }) => min,
  max: ({ max }) => max,
  mean: ({ mean }) => mean,
  stddev: ({ stddev }) => stddev,
  p50: (delays) => delays.percentile(50),
  p90: (delays) => delays.percentile(90),
  p99: (delays) => delays.percentile(99),
};

/** Replaces prom-client's gauges of the same names. Call what it returns before each scrape. */
export function watchEventLoopLag(registry: Registry, sampleMs: number): () => void {
  const delays = monitorEventLoopDelay({ resolution: sampleMs });
  delays.enable();
  const gauges = Object.entries(FIGURES).map(([figure, nanosecondsOf]) => {
    const name = `nodejs_eventloop_lag_${figure}_seconds`;
    const help = `How late the event loop ran a timer since the last scrape: ${figure}.`;
    registry.removeSingleMetric(name);
    const gauge = new Gauge({ name, help, registers: [registry] });
    return { gauge, nanosecondsOf, expectedMs: figure === 'stddev' ? 0 : sampleMs };
  });
  return () => {
    if (delays.count === 0) return;
    for (const { gauge, nanosecondsOf, expectedMs } of gauges)
      gauge.set(Math.max(nanosecondsOf(delays) / 1e6 - expectedMs, 0) / 1000);
    delays.reset();
  };
}
