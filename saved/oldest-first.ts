import { LIMITS } from '../model/limits.ts';

/**
 * Passes a log's lines on in the order in which they were logged. Loki, Grafana and
 * `journalctl -r` print the newest first, and an old recovery would then end a new fault.
 */
export class OldestFirst<Line> {
  /** Whether a log that is newest first had too many lines to be turned round. */
  isOverfull = false;
  readonly #take: (line: Line) => void;
  /** A line without a date stays behind the one that it follows. */
  #held: { date: number; lines: Line[] }[] = [];
  #heldLines = 0;
  #isInOrder = false;

  constructor(take: (line: Line) => void) {
    this.#take = take;
  }

  add(line: Line, date: number | undefined): void {
    const last = this.#held.at(-1);
    if (date !== undefined && last && date > last.date) this.#release(false);
    if (this.#isInOrder || (date === undefined && !last)) return this.#take(line);

    // A slice of a string would keep the whole chunk of the file in memory.
    const copy = structuredClone(line);
    if (date === undefined) last?.lines.push(copy);
    else this.#held.push({ date, lines: [copy] });
    if (++this.#heldLines <= LIMITS.savedReversedLines) return;
    this.isOverfull ||= this.#isNewestFirst;
    this.#release(this.#isNewestFirst);
  }

  /** The next line begins another log. */
  end(): void {
    this.#release(this.#isNewestFirst);
    this.#isInOrder = false;
  }

  get #isNewestFirst(): boolean {
    return (this.#held[0]?.date ?? 0) > (this.#held.at(-1)?.date ?? 0);
  }

  #release(isReversed: boolean): void {
    const held = isReversed ? this.#held.toReversed() : this.#held;
    this.#held = [];
    this.#heldLines = 0;
    this.#isInOrder = true;
    for (const { lines } of held) for (const line of lines) this.#take(line);
  }
}
