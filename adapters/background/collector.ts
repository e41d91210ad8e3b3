import type { Logger } from 'pino';
import { errorFields } from '../error-report.ts';
import { pause } from '../timing.ts';
import { clock } from '../../model/clock.ts';
import type { CollectorStats } from '../../model/snapshots.ts';

/** One source that is read in the background, with a record of how that goes. */
export class Collector {
  readonly stats: CollectorStats;
  readonly #collect: () => Promise<boolean>;
  readonly #log: Logger;
  #hasStarted = false;

  /** `collect` returns whether it got its reading. */
  constructor(name: string, log: Logger, collect: () => Promise<boolean>) {
    this.stats = { name, attempts: 0, failures: 0 };
    this.#collect = collect;
    this.#log = log;
  }

  async once(): Promise<boolean> {
    this.#hasStarted = true;
    const startedAt = performance.now();
    const succeeded = await this.#collect().catch((error) => {
      this.#log.warn({ collector: this.stats.name, ...errorFields(error) }, 'collection failed');
      return false;
    });
    this.stats.attempts++;
    this.stats.lastDurationSeconds = (performance.now() - startedAt) / 1000;
    if (succeeded) this.stats.lastSuccessSeconds = clock.now() / 1000;
    else this.stats.failures++;
    return succeeded;
  }

  async repeat(intervalMs: () => number, signal: AbortSignal): Promise<void> {
    if (this.#hasStarted) await pause(intervalMs(), signal);
    while (!signal.aborted) {
      await this.once();
      await pause(intervalMs(), signal);
    }
  }
}
