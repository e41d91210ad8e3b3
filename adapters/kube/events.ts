import { hash, randomBytes } from 'node:crypto';
import PQueue from 'p-queue';
import type { Logger } from 'pino';
import { clock } from '../../model/clock.ts';
import type { Notice } from '../../model/notice.ts';
import { EVENTS } from '../../model/resources/core.ts';
import type { KubeObject, ResourceKind } from '../../model/resources/metadata.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import { errorFields } from '../error-report.ts';
import { pause } from '../timing.ts';
import { apiVersionOf, type KubeClient } from './client.ts';
import { isConflict } from './errors.ts';

const MAX_WAITING = 5000;
const LONGEST_DELAY_MS = 30_000;
const BUSY_POLL_MS = 10;

interface Subject {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
  uid: string;
}

/** Logs a notice and writes it as an Event. Events are history, so no decision waits for one. */
export class EventRecorder {
  readonly #queue = new PQueue({ concurrency: 2 });
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #isBusy: () => boolean;

  /** Events give way for a while when `isBusy` holds, since the API server's time is shared. */
  constructor(client: KubeClient, log: Logger, isBusy: () => boolean) {
    this.#isBusy = isBusy;
    this.#client = client;
    this.#log = log;
  }

  record(resource: ResourceKind, { metadata }: KubeObject, notice: Notice): void {
    const { name, namespace, uid } = metadata;
    this.recordOn(
      { apiVersion: apiVersionOf(resource), kind: resource.kind, name, namespace, uid },
      notice,
    );
  }

  /** An object gets one Event for each `occasion`, even from another controller. */
  recordOn(involvedObject: Subject, { type, reason, message }: Notice, occasion?: string): void {
    const { kind, name, namespace } = involvedObject;
    this.#log[type === 'Warning' ? 'warn' : 'info']({ kind, name, namespace, reason }, message);
    if (this.#queue.size >= MAX_WAITING) return;

    const now = clock.now();
    const suffix = occasion
      ? hash('sha256', `${involvedObject.uid} ${occasion}`).slice(0, 17)
      : now.toString(16) + randomBytes(3).toString('hex');
    const event = {
      metadata: {
        name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${suffix}`,
        namespace: namespace ?? 'default',
      },
      involvedObject,
      type,
      reason,
      message: plainLine(message, 1000),
      source: { component: 'gpuwarden' },
      firstTimestamp: isoTime(now),
      lastTimestamp: isoTime(now),
      count: 1,
    };
    const dueAt = performance.now() + LONGEST_DELAY_MS;
    this.#queue
      .add(async () => {
        while (this.#isBusy() && performance.now() < dueAt) await pause(BUSY_POLL_MS);
        await this.#client.create(EVENTS, event);
      })
      .catch((error) => {
        if (!isConflict(error))
          this.#log.warn({ ...errorFields(error), reason }, 'cannot write an Event');
      });
  }
}
