import type { Finding } from '../../model/finding.ts';
import { MINUTE, msSince } from '../../model/time.ts';
import type { LogFinding } from './events.ts';

const WINDOW_MINUTES = 10;
/** A job that crashes logs hundreds of lines, but within a second or two. */
const BUSY_MINUTES = 5;
const LINES = 50;

export const STORM_WINDOW_MS = WINDOW_MINUTES * MINUTE;

export const XID_STORM: LogFinding = {
  reason: 'XidStorm',
  describe: () => ({
    check: 'kernel-log',
    reason: 'XidStorm',
    message: `${LINES} or more harmless Xids came in ${WINDOW_MINUTES} minutes, spread over at least ${BUSY_MINUTES} of them`,
  }),
};

export function isPastStorm({ reason, since, lastSeen = since }: Finding, now: number): boolean {
  return reason === 'XidStorm' && msSince(lastSeen, now) > STORM_WINDOW_MS;
}

/** Counts one GPU's harmless Xids by the minute. */
export class XidRate {
  #minutes: { minute: number; lines: number }[] = [];

  /** Returns whether the line is part of a storm. */
  add(loggedAt: number): boolean {
    const minute = Math.floor(loggedAt / MINUTE);
    let current = this.#minutes.at(-1);
    if (current?.minute !== minute) {
      const isRecent = (past: number) => past < minute && minute - past < WINDOW_MINUTES;
      current = { minute, lines: 0 };
      this.#minutes = [...this.#minutes.filter((past) => isRecent(past.minute)), current];
    }
    current.lines++;
    if (this.#minutes.length < BUSY_MINUTES) return false;
    return this.#minutes.reduce((sum, { lines }) => sum + lines, 0) >= LINES;
  }
}
