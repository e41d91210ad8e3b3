import type { Logger } from 'pino';
import type { WorkQueue, WorkQueueOptions } from '../../adapters/background/work-queue.ts';
import type { Context } from '../node/context.ts';

export interface RecordOptions {
  context: Pick<Context, 'view' | 'settings' | 'client' | 'events'>;
  log: Logger;
  /** Whether taints are being written. */
  isBusy: () => boolean;
  queue(name: string, concurrency: number, reconcile: WorkQueueOptions['reconcile']): WorkQueue;
}
