import { createHash } from 'node:crypto';

/** Random choices that a seed repeats. */
export class Random {
  readonly #seed: string;
  #draws = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** For work that runs alongside, whose timing then cannot change this one's choices. */
  fork(): Random {
    return new Random(`${this.#seed}/${this.#draws++}`);
  }

  between(least: number, most: number): number {
    const hash = createHash('sha256').update(`${this.#seed}#${this.#draws++}`).digest();
    return least + (hash.readUInt32BE() % (most - least + 1));
  }

  oneIn(count: number): boolean {
    return this.between(1, count) === 1;
  }

  pick<T>(choices: readonly T[]): T {
    if (choices.length === 0) throw new Error('there is nothing to choose from');
    return choices[this.between(0, choices.length - 1)] as T;
  }

  shuffle<T>(cards: readonly T[]): T[] {
    const shuffled: T[] = [];
    for (const card of cards) shuffled.splice(this.between(0, shuffled.length), 0, card);
    return shuffled;
  }
}
