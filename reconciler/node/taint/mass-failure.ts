import { SECOND } from '../../../model/time.ts';

const FEWEST_NODES = 16;
const LONGEST_GAP_MS = SECOND / 2;
const LONGEST_WAIT_MS = 10 * SECOND;

/**
 * When many nodes fail in a row, each gets its rules before any more holds are stored. A hold costs
 * the API server more than a rule, and keeps no pod away.
 */
export class MassFailure {
  readonly #tainted = new Set<string>();
  readonly #waiting = new Set<string>();
  readonly #resume: (node: string) => void;
  #startedAt = 0;
  #ending: NodeJS.Timeout | undefined;

  constructor(resume: (node: string) => void) {
    this.#resume = resume;
  }

  /** Whether the node's holds wait. It is resumed when they no longer do. */
  postpones(node: string): boolean {
    return this.#waiting.has(node);
  }

  /** Call it when a node is about to get early rules. */
  add(node: string): void {
    const now = performance.now();
    if (this.#tainted.size === 0) this.#startedAt = now;
    this.#tainted.add(node);
    if (this.#tainted.size > FEWEST_NODES) this.#waiting.add(node);
    clearTimeout(this.#ending);
    const leftMs = Math.min(LONGEST_GAP_MS, this.#startedAt + LONGEST_WAIT_MS - now);
    if (leftMs > 0) this.#ending = setTimeout(() => this.#end(), leftMs).unref();
    else this.#end();
  }

  #end(): void {
    for (const node of this.#waiting) this.#resume(node);
    this.#waiting.clear();
    this.#tainted.clear();
  }
}
