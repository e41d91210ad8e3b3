import type { Numbers } from '../check.ts';

interface Counter {
  last?: number;
  rises: { at: number; by: number }[];
}

/** How much hardware counters have grown lately. What one read at first sight is history. */
export class CounterGrowth {
  #counters = new Map<string, Counter>();

  /** Returns the growth within the window that ends now. A counter that is left out is forgotten. */
  record(counts: Numbers, readAt: number, windowMs: number): Numbers {
    const before = this.#counters;
    const growth: Numbers = {};
    this.#counters = new Map();
    for (const [name, count] of Object.entries(counts)) {
      const { last = count, rises = [] } = before.get(name) ?? {};
      // A counter that falls was reset.
      const by = count === undefined || last === undefined ? 0 : count - last;
      const recent = rises.filter(({ at }) => readAt - at <= windowMs);
      if (by > 0) recent.push({ at: readAt, by });
      this.#counters.set(name, { last: count ?? last, rises: recent });
      growth[name] = recent.reduce((sum, rise) => sum + rise.by, 0);
    }
    return growth;
  }

  /** The next reading is a new start, as after a reset, which causes errors of its own. */
  rebase(): void {
    for (const counter of this.#counters.values()) counter.last = undefined;
  }
}
