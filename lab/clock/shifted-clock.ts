import { renameSync, writeFileSync } from 'node:fs';
import { builtFile } from '../built-file.ts';

/** The wall clock of one process, which the lab can set wrong. The machine's own is never touched. */
export class ShiftedClock {
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
    this.shift(0);
  }

  /** For the process that is to go by this clock. */
  get variables(): Record<string, string> {
    const preload = JSON.stringify(builtFile('lab-clock'));
    return { NODE_OPTIONS: `--require ${preload}`, LAB_CLOCK_FILE: this.#file };
  }

  /** Puts it this far ahead of the true time. */
  shift(ms: number): void {
    writeFileSync(`${this.#file}.next`, String(ms));
    renameSync(`${this.#file}.next`, this.#file);
  }
}
