// Counts and durations that a process gathers as things happen, for a scrape to read.
export type Labels = Record<string, string>;

export class Counts {
  readonly #series = new Map<string, { labels: Labels; value: number }>();

  /** Series that are known in advance start at 0, so that their first rise can be seen. */
  constructor(known: Labels[] = []) {
    for (const labels of known) this.add(labels, 0);
  }

  add(labels: Labels = {}, amount = 1): void {
    const key = JSON.stringify(labels);
    this.#series.set(key, { labels, value: (this.#series.get(key)?.value ?? 0) + amount });
  }

  all() {
    return [...this.#series.values()];
  }
}

export interface Distribution {
  labels: Labels;
  /** How many took no longer than each bound, in seconds. */
  buckets: Map<number, number>;
  sum: number;
}

export class Durations {
  readonly #bounds: number[];
  readonly #series = new Map<string, Distribution>();

  constructor(bounds: number[], known: Labels[] = []) {
    this.#bounds = [...bounds, Infinity];
    for (const labels of known) this.#seriesOf(labels);
  }

  /** Two machines' clocks can make a duration negative. */
  observe(labels: Labels, ms: number): void {
    const seconds = Math.max(ms, 0) / 1000;
    const series = this.#seriesOf(labels);
    series.sum += seconds;
    for (const [bound, count] of series.buckets) {
      if (seconds <= bound) series.buckets.set(bound, count + 1);
    }
  }

  all(): Distribution[] {
    return [...this.#series.values()];
  }

  #seriesOf(labels: Labels): Distribution {
    const key = JSON.stringify(labels);
    const buckets = () => new Map(this.#bounds.map((bound) => [bound, 0]));
    const series = this.#series.get(key) ?? { labels, buckets: buckets(), sum: 0 };
    this.#series.set(key, series);
    return series;
  }
}
