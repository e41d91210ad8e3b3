import { SERIES_NAMES } from '../exporter/all-metrics.ts';

/** A selector for one of gpuwarden's series. A name that it does not export stops the build. */
export function series(name: string, ...matchers: string[]): string {
  const full = `gpuwarden_${name}`;
  if (!SERIES_NAMES.has(full)) throw new Error(`${full} is not among gpuwarden's metrics`);
  return matchers.length > 0 ? `${full}{${matchers.join(', ')}}` : full;
}
