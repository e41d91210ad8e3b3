import { renameSync, writeFileSync } from 'node:fs';
import { builtFile } from '../built-file.ts';

/** The wall clock of one process, which the lab can set wrong. The machine's own is never touched. */
export class ShiftedClock {
  readonly #file: string;
  #skewMs = 0;
  #shiftMs = 0;

  constructor(file: string) {
    this.#file = file;
    this.shift(0);
  }

  /** For the process that is to go by this clock. */
  get variables(): Record<string, string> {
    const preload = JSON.stringify(builtFile('lab-clock'));
    return { NODE_OPTIONS: `--require ${preload}`, LAB_CLOCK_FILE: this.#file };
  }

  get isSkewed(): boolean {
    return this.#skewMs !== 0;
  }

  /** A lasting error, which a shift adds to. */
  skew(ms: number): void {
    this.#skewMs = ms;
    this.shift(this.#shiftMs);
  }

  /** Puts it this far ahead of the true time. */
  shift(ms: number): void {
    this.#shiftMs = ms;
    writeFileSync(`${this.#file}.next`, String(this.#skewMs + ms));
    renameSync(`${this.#file}.next`, this.#file);
  }
}
