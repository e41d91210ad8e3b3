// Node's usual `process_*` and `nodejs_*` metrics.
import { collectDefaultMetrics, Registry, type Gauge } from 'prom-client';
import { SECOND } from '../model/time.ts';

// Gauges that are named like counters, which Prometheus's linter rejects.
const MISNAMED = ['handles', 'requests', 'resources'].map((what) => `nodejs_active_${what}_total`);

/** Each sample wakes the process. Ten a second were a seventh of an agent's CPU. */
const LAG_SAMPLE_MS = 500;
/** The library gives these as the time between two samples, and not as how late the second was. */
const SAMPLED_LAG = /^nodejs_eventloop_lag_(min|max|mean|p\d+)_seconds$/;
/** In seconds. Two scrapes in a row have no sample between them. */
const MINIMUM_OF_NO_SAMPLES = 2 ** 63 / 1e9;

/** Starts to measure. Returns what prints them, a text for each. */
export function runtimeMetrics(): () => Promise<string[]> {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: LAG_SAMPLE_MS });
  for (const name of MISNAMED) registry.removeSingleMetric(name);
  return async () => {
    const texts = [];
    for (const { name } of registry.getMetricsAsArray()) {
      if (SAMPLED_LAG.test(name)) await keepOnlyLag(registry.getSingleMetric(name) as Gauge);
      texts.push(await registry.getSingleMetricAsString(name));
    }
    return texts;
  };
}

async function keepOnlyLag(gauge: Gauge): Promise<void> {
  const [{ value = NaN } = {}] = (await gauge.get()).values;
  gauge.set(value < MINIMUM_OF_NO_SAMPLES ? Math.max(value - LAG_SAMPLE_MS / SECOND, 0) : NaN);
}
