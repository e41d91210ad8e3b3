import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { pause } from '../timing.ts';

/** A kernel fault waits this long at each of the few steps until it has been read. */
const SLICE_MS = 0.5;
/** Long enough to report a fault. */
const REST_MS = 25;

/** Paces long synchronous work, so that more urgent work is not kept waiting. */
export class TimeSlices {
  #endsAt = 0;
  #restEndsAt = -Infinity;

  get isOver(): boolean {
    return performance.now() > this.#endsAt;
  }

  async giveWay(): Promise<void> {
    await yieldToOthers();
    const restMs = this.#restEndsAt - performance.now();
    if (restMs > 0) await pause(restMs);
    this.#endsAt = performance.now() + SLICE_MS;
  }

  /** Stops the work for a moment. However often this is called, it keeps half of the time. */
  rest(): void {
    const now = performance.now();
    if (now > this.#restEndsAt + REST_MS) this.#restEndsAt = now + REST_MS;
  }
}
