import type { Numbers } from '../check.ts';

/** The highest that each of some values has been. */
export class Peaks {
  best: Numbers = {};

  /** A name without a value keeps its peak. One that is left out is forgotten. */
  record(values: Numbers, past: Numbers): void {
    const peaks = Object.entries(values).map(([name, value]) => {
      const known = [value, this.best[name], past[name]].filter((one) => typeof one === 'number');
      return [name, known.length > 0 ? Math.floor(Math.max(...known)) : undefined] as const;
    });
    this.best = Object.fromEntries(peaks);
  }
}
