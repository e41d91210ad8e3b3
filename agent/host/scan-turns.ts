/** A partial scan takes one in this many of the older processes. */
export const TURNS = 60;
/** A program opens its GPUs soon after its start, so a new process is in this many scans in a row. */
export const SCANS_WHILE_NEW = 4;

/** Chooses the processes of each partial scan, and knows how old the oldest answer is. */
export class ScanTurns {
  /** The number of the scan that first listed each process. */
  #firstListedIn = new Map<number, number>();
  #scans = 0;
  #turn = 0;
  readonly #searchedAt: number[] = [];

  /** Every process has been searched since then. Nothing before the first full scan. */
  get completeAt(): number | undefined {
    return this.#searchedAt.length > 0 ? Math.min(...this.#searchedAt) : undefined;
  }

  noteFullScan(pids: number[], now: number): void {
    this.#noteListing(pids);
    for (let turn = 0; turn < TURNS; turn++) this.#searchedAt[turn] = now;
  }

  /** The new processes, and those whose turn it is. */
  takeTurn(pids: number[], now: number): number[] {
    this.#noteListing(pids);
    this.#turn = (this.#turn + 1) % TURNS;
    this.#searchedAt[this.#turn] = now;
    const isNew = (pid: number) =>
      this.#scans - (this.#firstListedIn.get(pid) ?? 0) < SCANS_WHILE_NEW;
    return pids.filter((pid) => pid % TURNS === this.#turn || isNew(pid));
  }

  #noteListing(pids: number[]): void {
    // What ran before the agent did is not new.
    const scan = this.#scans++ === 0 ? -Infinity : this.#scans;
    this.#firstListedIn = new Map(pids.map((pid) => [pid, this.#firstListedIn.get(pid) ?? scan]));
  }
}
