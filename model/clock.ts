// One process stores a time and another compares it, so all of them have to go by one clock.
import { SECOND } from './time.ts';

/** The host's clock is the finer of the two, and is used while it is no further off than this. */
const TOLERANCE_MS = 2 * SECOND;

/** The API server's time, as its replies show it, carried forward on the monotonic clock. */
export class ClusterClock {
  /** Its time at `performance.now()` zero. Unknown without a cluster. */
  #origin: number | undefined;

  /** How far the host's clock is ahead. */
  get hostOffsetMs(): number | undefined {
    if (this.#origin === undefined) return undefined;
    return Math.round(Date.now() - this.#origin - performance.now());
  }

  now(): number {
    const offsetMs = this.hostOffsetMs ?? 0;
    return Date.now() - (Math.abs(offsetMs) > TOLERANCE_MS ? offsetMs : 0);
  }

  /**
   * A reply's Date header has whole seconds, and was written at some time since `askedAt`. The
   * estimate moves only as far as that proves it wrong, so a reply that is read late does no harm.
   */
  hear(dateHeader: string | undefined, askedAt: number): void {
    const date = Date.parse(dateHeader ?? '');
    if (Number.isNaN(date)) return;
    const earliest = date - performance.now();
    const latest = date + SECOND - askedAt;
    const estimate = this.#origin ?? Date.now() - performance.now();
    this.#origin = Math.min(Math.max(estimate, earliest), latest);
  }
}

/** The process's own. It stands in for `Date.now()` wherever a time is stored or compared. */
export const clock = new ClusterClock();
