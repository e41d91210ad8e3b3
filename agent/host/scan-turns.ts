import { MINUTE } from '../../model/time.ts';

/** A partial scan takes one in this many of the older processes. */
export const TURNS = 60;
/** However long the time between scans, no process is left out for longer. */
const LONGEST_ROUND_MS = 30 * MINUTE;
/** A program opens its GPUs soon after its start, so for this long a process is in every scan. */
const NEW_FOR_MS = 2 * MINUTE;

/** Chooses the processes of each partial scan, and knows how old the oldest answer is. */
export class ScanTurns {
  #firstListedAt: Map<number, number> | undefined;
  #turn = 0;
  readonly #searchedAt: number[] = [];

  /** Every process has been searched since then. Nothing before the first full scan. */
  get completeAt(): number | undefined {
    return this.#searchedAt.length > 0 ? Math.min(...this.#searchedAt) : undefined;
  }

  noteFullScan(pids: number[], now: number): void {
    this.#noteListing(pids, now);
    for (let turn = 0; turn < TURNS; turn++) this.#searchedAt[turn] = now;
  }

  /** The new processes, and those whose turn it is. */
  takeTurn(pids: number[], now: number): number[] {
    const listedAt = this.#noteListing(pids, now);
    this.#turn = (this.#turn + 1) % TURNS;
    const isDue = this.#searchedAt.map(
      (time, turn) => turn === this.#turn || now - time >= LONGEST_ROUND_MS,
    );
    for (const [turn, due] of isDue.entries()) if (due) this.#searchedAt[turn] = now;
    return pids.filter(
      (pid) => isDue[pid % TURNS] === true || now - (listedAt.get(pid) ?? now) < NEW_FOR_MS,
    );
  }

  #noteListing(pids: number[], now: number): Map<number, number> {
    const known = this.#firstListedAt;
    // What ran before the agent did is not new.
    const timeOf = (pid: number) => (known ? (known.get(pid) ?? now) : -Infinity);
    return (this.#firstListedAt = new Map(pids.map((pid) => [pid, timeOf(pid)])));
  }
}
