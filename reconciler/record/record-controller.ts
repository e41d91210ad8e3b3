import type { Logger } from 'pino';
import type { WorkQueue, WorkQueueOptions } from '../../adapters/background/work-queue.ts';
import { HOUR, SECOND } from '../../model/time.ts';
import type { Context } from '../node/context.ts';
import { Recorder } from './recorder.ts';
import { pruneIncidents } from './retention.ts';

/** No incident has this name. */
const PRUNE = 'prune';
const PRUNE_INTERVAL_MS = HOUR;

interface RecordOptions {
  context: Pick<Context, 'view' | 'settings' | 'client' | 'events'>;
  log: Logger;
  /** Whether taints are being written. */
  isBusy: () => boolean;
  queue(name: string, concurrency: number, reconcile: WorkQueueOptions['reconcile']): WorkQueue;
}

/** Keeps the record: writes incidents, and deletes old ones. */
export class RecordController {
  readonly recorder: Recorder;
  readonly queue: WorkQueue;
  readonly #options: RecordOptions;
  #pruneAt = 0;

  constructor(options: RecordOptions) {
    const { context, log, isBusy } = options;
    this.#options = options;
    this.queue = options.queue('incidents', 4, async (name, requeueAfter) => {
      if (name !== PRUNE) return this.recorder.write(name, requeueAfter);
      if (isBusy() || (await pruneIncidents(context.client))) return requeueAfter(SECOND);
      this.#pruneAt = performance.now() + PRUNE_INTERVAL_MS;
    });
    const queue = (name: string) => this.queue.add(name, 'requeue');
    this.recorder = new Recorder({ ...context, log, isBusy, queue });
  }

  resync(): void {
    this.recorder.resync();
    const isDue = performance.now() >= this.#pruneAt;
    if (isDue && this.#options.context.view.openIncidents.isFresh) this.queue.add(PRUNE, 'resync');
  }
}
