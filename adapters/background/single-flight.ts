import { TIMED_OUT, within } from '../timing.ts';

/** Guards a read that can block for good: each one ties up a thread or a process. */
export class SingleFlight<T> {
  readonly #read: () => Promise<T>;
  readonly #timeoutMs: () => number;
  #flight: Promise<{ value: T; readAt: number }> | undefined;
  #isHung = false;

  constructor(read: () => Promise<T>, timeoutMs: () => number) {
    this.#read = read;
    this.#timeoutMs = timeoutMs;
  }

  /** Gives a reading that began after this call. */
  async read(): Promise<{ value: T; readAt: number } | typeof TIMED_OUT> {
    const askedAt = performance.now();
    while (!this.#isHung) {
      const result = await within(this.#timeoutMs(), (this.#flight ??= this.#start()));
      if (result === TIMED_OUT) this.#isHung = this.#flight !== undefined;
      else if (result.readAt >= askedAt) return result;
    }
    return TIMED_OUT;
  }

  async #start(): Promise<{ value: T; readAt: number }> {
    const readAt = performance.now();
    try {
      return { value: await this.#read(), readAt };
    } finally {
      this.#flight = undefined;
      this.#isHung = false;
    }
  }
}
