/** How much a hardware counter has grown lately. What it read at first sight is history. */
export class CounterGrowth {
  #last: number | undefined;
  #rises: { at: number; by: number }[] = [];

  /** Returns the growth within the window that ends at this reading. */
  record(count: number | undefined, readAt: number, windowMs: number): number {
    // A counter that falls was reset.
    const rise = count === undefined ? 0 : count - (this.#last ?? count);
    if (rise > 0) this.#rises.push({ at: readAt, by: rise });
    this.#last = count ?? this.#last;
    this.#rises = this.#rises.filter(({ at }) => readAt - at <= windowMs);
    return this.#rises.reduce((sum, { by }) => sum + by, 0);
  }

  /** The next reading is a new start, as after a reset, which causes errors of its own. */
  rebase(): void {
    this.#last = undefined;
  }
}
