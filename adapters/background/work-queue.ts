import type { Logger } from 'pino';
import { isConflict } from '../kube/errors.ts';
import { backoffMs } from '../timing.ts';
import { messageOf } from '../../model/errors.ts';

/** Asks to be run again after this long, unless something happens sooner. */
export type Revisit = (afterMs: number) => void;

/** Why a key is queued, most urgent first: something changed, its last run left work, or just in case. */
const LANES = ['news', 'revisit', 'routine'] as const;
export type Lane = (typeof LANES)[number];

export interface WorkQueueOptions {
  name: string;
  concurrency: number;
  /** A run that takes longer gives up its place, so that slow ones cannot hold up all the rest. */
  placeKeptMs?: number;
  log: Logger;
  reconcile: (key: string, revisit: Revisit) => Promise<void>;
}

/** Reconciles keys: duplicates collapse, one key never runs twice at once, and errors back off. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #waiting: Record<Lane, Set<string>> = {
    news: new Set(),
    revisit: new Set(),
    routine: new Set(),
  };
  readonly #running = new Map<string, Promise<void>>();
  /** The running keys that count against the concurrency. */
  readonly #places = new Map<string, Lane>();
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
    const depth = LANES.reduce((sum, lane) => sum + this.#waiting[lane].size, 0);
    return { name: this.#options.name, depth, failures: this.#totalFailures };
  }

  /** Whether news waits for a place. */
  get isBehind(): boolean {
    return this.#nextIn('news') !== undefined;
  }

  get isOnNews(): boolean {
    return this.isBehind || [...this.#places.values()].includes('news');
  }

  add(key: string, lane: Lane = 'news'): void {
    const known = LANES.find((other) => this.#waiting[other].has(key));
    if (known && LANES.indexOf(known) <= LANES.indexOf(lane)) return;
    if (known) this.#waiting[known].delete(key);
    this.#waiting[lane].add(key);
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
    while (!this.#isStopped && this.#places.size < this.#options.concurrency) {
      const lane = LANES.find((lane) => this.#nextIn(lane) !== undefined);
      const key = lane && this.#nextIn(lane);
      if (!lane || key === undefined) return;
      this.#waiting[lane].delete(key);
      this.#places.set(key, lane);
      this.#running.set(key, this.#run(key));
      if (lane !== 'news') return this.#continueNextTurn();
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

  #nextIn(lane: Lane): string | undefined {
    for (const key of this.#waiting[lane]) if (!this.#running.has(key)) return key;
    return undefined;
  }

  async #run(key: string): Promise<void> {
    const { placeKeptMs } = this.#options;
    const givePlace = () => {
      this.#places.delete(key);
      this.#continueNextTurn();
    };
    const overdue = placeKeptMs === undefined ? undefined : setTimeout(givePlace, placeKeptMs);
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);

    const revisitMs = await this.#reconcile(key);
    if (revisitMs < Infinity) this.#schedule(key, revisitMs);
    clearTimeout(overdue);
    this.#running.delete(key);
    givePlace();
  }

  /** Returns how soon the key has to be run again. */
  async #reconcile(key: string): Promise<number> {
    let revisitMs = Infinity;
    try {
      await this.#options.reconcile(key, (afterMs) => (revisitMs = Math.min(revisitMs, afterMs)));
      this.#failures.delete(key);
      return revisitMs;
    } catch (error) {
      return Math.min(revisitMs, this.#recordFailure(key, error));
    }
  }

  #schedule(key: string, afterMs: number): void {
    const longestTimer = 2 ** 31 - 1;
    this.#timers.set(
      key,
      setTimeout(() => this.add(key, 'revisit'), Math.min(Math.max(afterMs, 10), longestTimer)),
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
