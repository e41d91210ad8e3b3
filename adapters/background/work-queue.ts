import type { Logger } from 'pino';
import { errorFields } from '../error-report.ts';
import { isConflict } from '../kube/errors.ts';
import { backoffMs } from '../timing.ts';

/** Asks to be run again after this long, unless something happens sooner. */
export type RequeueAfter = (afterMs: number) => void;

/** Why a key is queued, most urgent first: something changed, its last run left work, or just in case. */
const PRIORITIES = ['change', 'requeue', 'resync'] as const;
export type Priority = (typeof PRIORITIES)[number];

export interface WorkQueueOptions {
  name: string;
  concurrency: number;
  /** A run that takes longer frees its worker, so that slow ones cannot hold up all the rest. */
  slowRunMs?: number;
  log: Logger;
  reconcile: (key: string, requeueAfter: RequeueAfter) => Promise<void>;
}

/** Reconciles keys: duplicates collapse, one key never runs twice at once, and errors back off. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #waiting: Record<Priority, Set<string>> = {
    change: new Set(),
    requeue: new Set(),
    resync: new Set(),
  };
  readonly #running = new Map<string, Promise<void>>();
  /** The running keys that count against the concurrency. */
  readonly #workers = new Map<string, Priority>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #totalFailures = 0;
  #isTurnDue = false;
  #isStartDue = false;
  #isStopped = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
  }

  get stats() {
    const depth = PRIORITIES.reduce((sum, priority) => sum + this.#waiting[priority].size, 0);
    return { name: this.#options.name, depth, failures: this.#totalFailures };
  }

  /** Whether a change waits for a free worker. */
  get isBehind(): boolean {
    return this.#nextIn('change') !== undefined;
  }

  get hasChanges(): boolean {
    return this.isBehind || [...this.#workers.values()].includes('change');
  }

  add(key: string, priority: Priority = 'change'): void {
    const known = PRIORITIES.find((other) => this.#waiting[other].has(key));
    if (known && PRIORITIES.indexOf(known) <= PRIORITIES.indexOf(priority)) return;
    if (known) this.#waiting[known].delete(key);
    this.#waiting[priority].add(key);
    if (this.#isStartDue) return;
    // Not at once: the change that queued this key may be one of several made in one step.
    this.#isStartDue = true;
    queueMicrotask(() => {
      this.#isStartDue = false;
      this.#startRuns();
    });
  }

  /** Starts nothing more, and resolves when the work under way has ended. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all(this.#running.values());
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #startRuns(): void {
    while (!this.#isStopped && this.#workers.size < this.#options.concurrency) {
      const priority = PRIORITIES.find((priority) => this.#nextIn(priority) !== undefined);
      const key = priority && this.#nextIn(priority);
      if (!priority || key === undefined) return;
      this.#waiting[priority].delete(key);
      this.#workers.set(key, priority);
      this.#running.set(key, this.#run(key));
      if (priority !== 'change') return this.#continueNextTurn();
    }
  }

  /** Most runs wait for nothing. Thousands in a row would keep watches and the leader's Lease waiting. */
  #continueNextTurn(): void {
    if (this.#isTurnDue) return;
    this.#isTurnDue = true;
    setImmediate(() => {
      this.#isTurnDue = false;
      this.#startRuns();
    });
  }

  #nextIn(priority: Priority): string | undefined {
    for (const key of this.#waiting[priority]) if (!this.#running.has(key)) return key;
    return undefined;
  }

  async #run(key: string): Promise<void> {
    const { slowRunMs } = this.#options;
    const freeWorker = () => {
      this.#workers.delete(key);
      this.#continueNextTurn();
    };
    const overdue = slowRunMs === undefined ? undefined : setTimeout(freeWorker, slowRunMs);
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);

    const requeueMs = await this.#reconcile(key);
    if (requeueMs < Infinity) this.#schedule(key, requeueMs);
    clearTimeout(overdue);
    this.#running.delete(key);
    freeWorker();
  }

  /** Returns how soon the key has to be run again. */
  async #reconcile(key: string): Promise<number> {
    let requeueMs = Infinity;
    try {
      await this.#options.reconcile(key, (afterMs) => (requeueMs = Math.min(requeueMs, afterMs)));
      this.#failures.delete(key);
      return requeueMs;
    } catch (error) {
      return Math.min(requeueMs, this.#recordFailure(key, error));
    }
  }

  #schedule(key: string, afterMs: number): void {
    const longestTimer = 2 ** 31 - 1;
    this.#timers.set(
      key,
      setTimeout(() => this.add(key, 'requeue'), Math.min(Math.max(afterMs, 10), longestTimer)),
    );
  }

  #recordFailure(key: string, error: unknown): number {
    const { name, log } = this.#options;
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    // A conflict only means that the cache was a moment behind.
    if (!isConflict(error)) {
      this.#totalFailures++;
      log.warn({ queue: name, key, ...errorFields(error) }, 'reconcile failed; retrying');
    }
    return backoffMs(failures, 50, 15_000);
  }
}
