import type { ToolAnswer } from '../../model/readings.ts';

/** Of `probeTimeout`. By default that is 5 minutes. */
const HUNG_AFTER_TIMEOUTS = 15;
/** A driver that is only slow misses every time limit, so each fourth try gets a longer one. */
const TRIES_PER_LONG_TRY = 4;
const LONG_TRY_TIMEOUTS = 5;

/** Tells a driver that stays hung from one that is slow, or was for a while. */
export class HangWatch {
  #since: number | undefined;
  #tries = 0;
  #isConfirmed: boolean;

  /** What an earlier agent has confirmed stands until the tool returns. */
  constructor(isConfirmed = false) {
    this.#isConfirmed = isConfirmed;
  }

  timeoutOfNextTry(timeoutMs: number): number {
    const isLong = (this.#tries + 1) % TRIES_PER_LONG_TRY === 0;
    return isLong ? timeoutMs * LONG_TRY_TIMEOUTS : timeoutMs;
  }

  /** Returns whether the driver has stayed hung. */
  record(answers: ToolAnswer[], now: number, timeoutMs: number): boolean {
    const kinds = answers.map(({ kind }) => kind);
    if (!kinds.includes('hung') || kinds.includes('read')) {
      this.restart();
      return false;
    }
    this.#since ??= now - timeoutMs;
    this.#tries++;
    const hasLasted = now - this.#since >= timeoutMs * HUNG_AFTER_TIMEOUTS;
    return (this.#isConfirmed ||= hasLasted && this.#tries >= TRIES_PER_LONG_TRY);
  }

  restart(): void {
    this.#since = undefined;
    this.#tries = 0;
    this.#isConfirmed = false;
  }
}
