import { SERIES_NAMES, SERIES_WITH_NODE } from '../exporter/all-metrics.ts';

/** A selector for one of gpuwarden's series. A name that it does not export stops the build. */
export function series(name: string, ...matchers: string[]): string {
  const full = `gpuwarden_${name}`;
  if (!SERIES_NAMES.has(full)) throw new Error(`${full} is not among gpuwarden's metrics`);
  return matchers.length > 0 ? `${full}{${matchers.join(', ')}}` : full;
}

/** Where `honorLabels` is overridden, as on OpenShift, a target's label pushes ours to `exported_…`. */
export function withOwnLabel(name: string, expression: string): string {
  return `label_replace(${expression}, "${name}", "$1", "exported_${name}", "(.+)")`;
}

/** As `series`, with `node` sure to be the GPU's and not that of the controller's pod. */
export function alertSeries(name: string, ...matchers: string[]): string {
  const selector = series(name, ...matchers);
  return SERIES_WITH_NODE.has(series(name)) ? withOwnLabel('node', selector) : selector;
}

/**
 * How much a counter rose in a window. `increase()` alone misses what a series already has at its
 * first scrape. That is new only if Prometheus was watching, which the `witness` shows: a series with
 * the same `labels` that it had before the window. Without one, it may be an old total.
 */
export function riseFromZero(
  counter: string,
  window: string,
  { witness, labels }: { witness: string; labels: string[] },
): string {
  // This reaches across a failed scrape or a change of leader, where a plain offset finds nothing.
  const before = (selector: string) => `last_over_time(${selector}[5m] offset ${window})`;
  return [
    `(max_over_time(${counter}[${window}])`,
    `unless ${before(counter)}`,
    `and on (${['cluster', ...labels].join(', ')}) ${before(witness)}`,
    `or increase(${counter}[${window}]))`,
  ].join('\n  ');
}
