import { Counter, Gauge, Registry, type Metric as Series } from 'prom-client';
import { optionsFor } from '../model/metric-description.ts';
import { fullName, typeOf, type Description, type Metric, type Sample } from './metric.ts';
import { runtimeMetrics } from './runtime-metrics.ts';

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
