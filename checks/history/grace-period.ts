import { findingKey, type Observation } from '../../model/finding.ts';

/** Lets an observation through once every reading for a while has shown it. */
export class GracePeriod {
  confirmed: Observation[];
  /** Seen, but not for long enough yet. */
  pending: Observation[] = [];
  #firstSeenAt = new Map<string, number>();

  /** What was confirmed before a restart stands until a reading shows otherwise. */
  constructor(confirmed: Observation[] = []) {
    this.confirmed = confirmed;
  }

  record(observations: Observation[], readAt: number, graceMs: number): void {
    // As on a healthy GPU, for each of its checks.
    if (observations.length + this.confirmed.length + this.#firstSeenAt.size === 0) return;
    const wasConfirmed = this.confirmed.map(findingKey);
    this.#firstSeenAt = new Map(
      observations.map(findingKey).map((key) => [key, this.#firstSeenAt.get(key) ?? readAt]),
    );
    const hasLasted = (observation: Observation) => {
      if (graceMs === 0) return true;
      const key = findingKey(observation);
      return wasConfirmed.includes(key) || readAt - (this.#firstSeenAt.get(key) ?? 0) >= graceMs;
    };
    this.confirmed = observations.filter(hasLasted);
    this.pending = observations.filter((observation) => !hasLasted(observation));
  }

  /** After a gap in the readings, what was pending has not been seen to last. */
  interrupt(): void {
    this.pending = [];
    this.#firstSeenAt.clear();
  }
}
