import PQueue from 'p-queue';
import type { Logger } from 'pino';
import { isConflict } from '../adapters/kube/errors.ts';
import { backoffMs } from '../adapters/timing.ts';
import { messageOf } from '../model/errors.ts';

/** Asks to be run again after this long, unless something happens sooner. */
export type Revisit = (afterMs: number) => void;

export interface WorkQueueOptions {
  name: string;
  concurrency: number;
  log: Logger;
  reconcile: (key: string, revisit: Revisit) => Promise<void>;
}

/** Reconciles keys: duplicates collapse, one key never runs twice at once, and errors back off. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #queue: PQueue;
  readonly #waiting = new Set<string>();
  readonly #running = new Set<string>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #totalFailures = 0;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
    this.#queue = new PQueue({ concurrency: options.concurrency });
  }

  get stats() {
    return { name: this.#options.name, depth: this.#waiting.size, failures: this.#totalFailures };
  }

  add(key: string): void {
    if (this.#waiting.has(key)) return;
    this.#waiting.add(key);
    // Not at once: the change that queued this key may be one of several made in one step.
    if (!this.#running.has(key)) queueMicrotask(() => void this.#queue.add(() => this.#run(key)));
  }

  /** Starts nothing more, and resolves when the work under way has ended. */
  async stop(): Promise<void> {
    this.#queue.pause();
    await this.#queue.onPendingZero();
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  async #run(key: string): Promise<void> {
    this.#waiting.delete(key);
    this.#running.add(key);
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);

    let revisitMs = Infinity;
    try {
      await this.#options.reconcile(key, (afterMs) => (revisitMs = Math.min(revisitMs, afterMs)));
      this.#failures.delete(key);
    } catch (error) {
      revisitMs = Math.min(revisitMs, this.#recordFailure(key, error));
    }

    this.#running.delete(key);
    if (this.#waiting.delete(key)) this.add(key);
    else if (revisitMs < Infinity) this.#schedule(key, revisitMs);
  }

  #schedule(key: string, afterMs: number): void {
    const longestTimer = 2 ** 31 - 1;
    this.#timers.set(
      key,
      setTimeout(() => this.add(key), Math.min(Math.max(afterMs, 10), longestTimer)),
    );
  }

  #recordFailure(key: string, error: unknown): number {
    const { name, log } = this.#options;
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    // A conflict only means that the cache was a moment behind.
    if (!isConflict(error)) {
      this.#totalFailures++;
      log.warn({ queue: name, key, error: messageOf(error) }, 'reconcile failed; retrying');
    }
    return backoffMs(failures, 50, 15_000);
  }
}
