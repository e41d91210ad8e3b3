import { collectDefaultMetrics, Counter, Gauge, Registry, type Histogram } from 'prom-client';
import type { Distribution } from '../model/tallies.ts';
import { fullName, typeOf, type Description, type Metric } from './metric.ts';

// Gauges that are named like counters, which Prometheus's linter rejects.
const MISNAMED_RUNTIME_METRICS = ['handles', 'requests', 'resources'].map(
  (what) => `nodejs_active_${what}_total`,
);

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
  const registry = new Registry();
  if (withRuntime) {
    collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
    for (const name of MISNAMED_RUNTIME_METRICS) registry.removeSingleMetric(name);
  }
  return {
    contentType: registry.contentType,
    async render() {
      const snapshot = takeSnapshot();
      const current = new Registry();
      if (snapshot) for (const metric of metrics) fill(current, metric, snapshot);
      return Registry.merge([current, registry]).metrics();
    },
  };
}

function fill<Snapshot>(registry: Registry, metric: Metric<Snapshot>, snapshot: Snapshot): void {
  if ('distributions' in metric) {
    const distributions = metric.distributions(snapshot);
    if (distributions.length > 0) registry.registerMetric(histogramOf(metric, distributions));
    return;
  }
  const samples = metric.samples(snapshot).filter(({ value }) => value !== undefined);
  // The library would print a metric without labels as 0.
  if (samples.length === 0) return;
  const options = {
    name: fullName(metric),
    help: metric.help,
    labelNames: metric.labels ?? [],
    registers: [registry],
  };
  const series = typeOf(metric) === 'counter' ? new Counter(options) : new Gauge(options);
  for (const { labels = {}, value } of samples) {
    if (series instanceof Gauge) series.set(labels, value ?? NaN);
    else series.inc(labels, Math.max(value ?? 0, 0));
  }
}

/** The library's own class takes observations one by one, and a snapshot has only their counts. */
function histogramOf(description: Description, distributions: Distribution[]): Histogram {
  const name = fullName(description);
  const values = distributions.flatMap(({ labels, buckets, sum }) => [
    ...[...buckets].map(([bound, value]) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: bound === Infinity ? '+Inf' : bound },
      value,
    })),
    { metricName: `${name}_sum`, labels, value: sum },
    { metricName: `${name}_count`, labels, value: buckets.get(Infinity) },
  ]);
  const content = { name, help: description.help, type: 'histogram', values };
  return { ...content, get: () => Promise.resolve(content) } as unknown as Histogram;
}
