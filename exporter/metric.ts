import type { Description } from '../model/metric-description.ts';
import type { Total } from '../model/totals.ts';

export { fullName, type Description } from '../model/metric-description.ts';

export interface Sample {
  labels?: Record<string, string | number>;
  /** A value that could not be read gives no series. */
  value: number | undefined;
}

/** One metric: what it is called, what it means, and how it follows from a snapshot. */
export type Metric<Snapshot> = Description &
  ({ samples(snapshot: Snapshot): Sample[] } | { total(snapshot: Snapshot): Total | undefined });

export function typeOf(metric: Description): 'counter' | 'gauge' | 'histogram' {
  if (metric.buckets) return 'histogram';
  return metric.type ?? (metric.name.endsWith('_total') ? 'counter' : 'gauge');
}

export function epochSeconds(time: string): number {
  return Date.parse(time) / 1000;
}

export function asNumber(value: number | boolean | undefined): number | undefined {
  return value === undefined ? value : Number(value);
}

/** One sample for each key. */
export function byLabel(
  label: string,
  values: Record<string, number | boolean | undefined> = {},
): Sample[] {
  return Object.entries(values).map(([key, value]) => ({
    labels: { [label]: key },
    value: asNumber(value),
  }));
}
