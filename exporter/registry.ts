import {
  collectDefaultMetrics,
  Counter,
  Gauge,
  Registry,
  type Metric as Series,
} from 'prom-client';
import { optionsFor } from '../model/metric-description.ts';
import { SECOND } from '../model/time.ts';
import { fullName, typeOf, type Description, type Metric, type Sample } from './metric.ts';

// Gauges that are named like counters, which Prometheus's linter rejects.
const MISNAMED_RUNTIME_METRICS = ['handles', 'requests', 'resources'].map(
  (what) => `nodejs_active_${what}_total`,
);

/** Each sample wakes the process. Ten a second were a seventh of an agent's CPU. */
const LAG_SAMPLE_MS = 500;
/** The library gives these as the time between two samples, and not as how late the second was. */
const SAMPLED_LAG = /^nodejs_eventloop_lag_(min|max|mean|p\d+)_seconds$/;
/** In seconds. Two scrapes in a row have no sample between them. */
const MINIMUM_OF_NO_SAMPLES = 2 ** 63 / 1e9;

export interface Exposition {
  contentType: string;
  render(): Promise<string>;
}

/** Prints metrics from a snapshot. Series that the snapshot no longer has are dropped. */
export function expose<Snapshot>(
  metrics: Metric<Snapshot>[],
  takeSnapshot: () => Snapshot | undefined,
  { withRuntime = false } = {},
): Exposition {
  const printRuntime = withRuntime ? runtimeMetrics() : undefined;
  return {
    contentType: Registry.PROMETHEUS_CONTENT_TYPE,
    async render() {
      const snapshot = takeSnapshot();
      const texts = [];
      // One at a time, so that each is garbage before it can reach the old heap.
      for (const metric of metrics) {
        const series = snapshot && (await collect(metric, snapshot));
        if (series) texts.push(await print(fullName(metric), series));
      }
      if (printRuntime) texts.push(...(await printRuntime()));
      return `${texts.join('\n\n')}\n`;
    },
  };
}

function print(name: string, series: Series): Promise<string> {
  const registry = new Registry();
  registry.registerMetric(series);
  return registry.getSingleMetricAsString(name);
}

/** Nothing for a metric that has no series. */
async function collect<Snapshot>(metric: Metric<Snapshot>, snapshot: Snapshot) {
  if ('samples' in metric) return fromSamples(metric, metric.samples(snapshot));
  const total = metric.total(snapshot);
  return total && (await total.get()).values.length > 0 ? total : undefined;
}

function fromSamples(description: Description, all: Sample[]): Counter | Gauge | undefined {
  const samples = all.filter(({ value }) => value !== undefined);
  // The library would print a metric without labels as 0.
  if (samples.length === 0) return undefined;
  const options = { ...optionsFor(description), registers: [] };
  const series = typeOf(description) === 'counter' ? new Counter(options) : new Gauge(options);
  for (const { labels = {}, value } of samples) {
    if (series instanceof Gauge) series.set(labels, value ?? NaN);
    else series.inc(labels, Math.max(value ?? 0, 0));
  }
  return series;
}

/** Starts to measure Node's usual `process_*` and `nodejs_*` metrics. Returns what prints them. */
function runtimeMetrics(): () => Promise<string[]> {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: LAG_SAMPLE_MS });
  for (const name of MISNAMED_RUNTIME_METRICS) registry.removeSingleMetric(name);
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
