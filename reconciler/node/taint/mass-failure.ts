import type { Logger } from 'pino';
import { SECOND } from '../../../model/time.ts';

/** Fewer than the nodes' workers, or those would all be storing holds before one more began. */
const FEW_NODES = 8;
const LONGEST_GAP_MS = SECOND / 2;
const LONGEST_WAIT_MS = 10 * SECOND;

/**
 * When many nodes fail in a row, each gets its rules before any more holds are stored. A hold costs
 * the API server more than a rule, and keeps no pod away.
 */
export class MassFailure {
  readonly #tainted = new Set<string>();
  readonly #resume: (node: string) => void;
  readonly #log: Logger;
  #startedAt = 0;
  #ending: NodeJS.Timeout | undefined;

  constructor(resume: (node: string) => void, log: Logger) {
    this.#log = log;
    this.#resume = resume;
  }

  /** Whether the node's holds wait. It is resumed when they no longer do. */
  postpones(node: string): boolean {
    return this.#tainted.size > FEW_NODES && this.#tainted.has(node);
  }

  /** Call it before each early rule. */
  add(node: string): void {
    const now = performance.now();
    if (this.#tainted.size === 0) this.#startedAt = now;
    if (this.#tainted.size === FEW_NODES && !this.#tainted.has(node))
      this.#log.warn('many nodes fail at once; their taints are written before their holds');
    this.#tainted.add(node);
    clearTimeout(this.#ending);
    const leftMs = Math.min(LONGEST_GAP_MS, this.#startedAt + LONGEST_WAIT_MS - now);
    if (leftMs > 0) this.#ending = setTimeout(() => this.#end(), leftMs).unref();
    else this.#end();
  }

  #end(): void {
    for (const node of this.#tainted) if (this.postpones(node)) this.#resume(node);
    this.#tainted.clear();
  }
}
