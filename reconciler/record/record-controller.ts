import type { WorkQueue } from '../../adapters/background/work-queue.ts';
import type { Lemon } from '../../model/lemons.ts';
import { HOUR, SECOND } from '../../model/time.ts';
import { LemonController } from './lemons/lemon-controller.ts';
import type { RecordOptions } from './options.ts';
import { Recorder } from './recorder.ts';
import { pruneIncidents } from './retention.ts';

/** No incident has this name. */
const PRUNE = 'prune';
const PRUNE_INTERVAL_MS = HOUR;

/** Keeps the record: writes incidents, deletes old ones, and finds the lemons in them. */
export class RecordController {
  readonly recorder: Recorder;
  readonly #queue: WorkQueue;
  readonly #lemons: LemonController;
  readonly #options: RecordOptions;
  #pruneAt = 0;

  constructor(options: RecordOptions) {
    const { context, log, isBusy } = options;
    this.#options = options;
    this.#queue = options.queue('incidents', 4, async (name, requeueAfter) => {
      if (name !== PRUNE) return this.recorder.write(name, requeueAfter);
      if (isBusy() || (await pruneIncidents(context.client))) return requeueAfter(SECOND);
      this.#pruneAt = performance.now() + PRUNE_INTERVAL_MS;
    });
    const queue = (name: string) => this.#queue.add(name, 'requeue');
    this.#lemons = new LemonController(options);
    this.recorder = new Recorder({
      ...{ ...context, log, isBusy, queue },
      onChange: (incident) => this.#lemons.note(incident),
    });
  }

  get lemons(): Lemon[] | undefined {
    return this.#lemons.lemons;
  }

  resync(): void {
    this.recorder.resync();
    this.#lemons.resync();
    const isDue = performance.now() >= this.#pruneAt;
    if (isDue && this.#options.context.view.openIncidents.isFresh) this.#queue.add(PRUNE, 'resync');
  }
}
