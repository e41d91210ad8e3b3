import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Total } from '../model/totals.ts';
import { fullName, type Metric } from './metric.ts';
import { printSamples } from './print-samples.ts';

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
      const texts = [];
      // One at a time, so that each is garbage before it can reach the old heap.
      for (const metric of metrics) {
        if (!snapshot) break;
        const text =
          'samples' in metric
            ? printSamples(metric, metric.samples(snapshot))
            : await printTotal(fullName(metric), metric.total(snapshot));
        if (text) texts.push(text);
      }
      for (const { name } of registry.getMetricsAsArray())
        texts.push(await registry.getSingleMetricAsString(name));
      return `${texts.join('\n\n')}\n`;
    },
  };
}

/** Nothing for a metric that has no series. */
async function printTotal(name: string, total: Total | undefined): Promise<string | undefined> {
  if (!total || (await total.get()).values.length === 0) return undefined;
  const registry = new Registry();
  registry.registerMetric(total);
  return registry.getSingleMetricAsString(name);
}
