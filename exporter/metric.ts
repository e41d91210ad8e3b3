import type { Distribution } from '../model/tallies.ts';

export interface Sample {
  labels?: Record<string, string | number>;
  /** A value that could not be read gives no series. */
  value: number | undefined;
}

export interface Description {
  /** Without the `gpuwarden_` prefix. A name that ends in `_total` is a counter. */
  name: string;
  help: string;
  labels?: string[];
}

/** One metric: what it is called, what it means, and how it follows from a snapshot. */
export type Metric<Snapshot> = Description &
  (
    | { samples(snapshot: Snapshot): Sample[] }
    | { distributions(snapshot: Snapshot): Distribution[] }
  );

export function fullName({ name }: { name: string }): string {
  return `gpuwarden_${name}`;
}

export function typeOf(metric: Description): 'counter' | 'gauge' | 'histogram' {
  if ('distributions' in metric) return 'histogram';
  return metric.name.endsWith('_total') ? 'counter' : 'gauge';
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
