import type { EventRecorder } from '../../adapters/kube/events.ts';
import { clock } from '../../model/clock.ts';
import { ATTACHING_EVENT, NO_GPU_EVENT, type PodWait } from '../../model/on-demand.ts';
import { MINUTE, SECOND } from '../../model/time.ts';

/** Kubernetes keeps an Event for an hour. */
const REPEAT_MS = 30 * MINUTE;
/** A new message for the same cause waits this long, since most steps of an attach are brief. */
const UPDATE_MS = 10 * SECOND;

interface Entry {
  wait: PodWait;
  changedAt: number;
  told?: { wait: PodWait; at: number };
}

/** Keeps what each pod waits for, and tells it in the pod's own Events. */
export class PodWaits {
  readonly #events: EventRecorder;
  #entries = new Map<string, Entry>();

  constructor(events: EventRecorder) {
    this.#events = events;
  }

  all(): PodWait[] {
    return [...this.#entries.values()].map(({ wait }) => wait);
  }

  /** Between two tries of the scheduler a pod has no wait in the plan, and keeps its last. */
  update(waits: PodWait[], pendingUids: string[]): void {
    const now = clock.now();
    const planned = new Map(waits.map((wait) => [wait.uid, wait]));
    const entries = new Map<string, Entry>();
    for (const uid of new Set(pendingUids)) {
      const known = this.#entries.get(uid);
      const wait = planned.get(uid) ?? known?.wait;
      if (!wait) continue;
      const changedAt = known?.wait.cause === wait.cause ? known.changedAt : now;
      const entry = { wait, changedAt, told: known?.told };
      if (isNews(entry, now)) entry.told = this.#tell(wait, now);
      entries.set(uid, entry);
    }
    this.#entries = entries;
  }

  #tell(wait: PodWait, at: number) {
    const { namespace, name, uid, cause, message } = wait;
    const notice =
      cause === 'Attaching' || cause === 'Rescheduling'
        ? ({ type: 'Normal', reason: ATTACHING_EVENT, message } as const)
        : ({ type: 'Warning', reason: NO_GPU_EVENT, message: `${cause}: ${message}` } as const);
    this.#events.recordOn({ apiVersion: 'v1', kind: 'Pod', namespace, name, uid }, notice);
    return { wait, at };
  }
}

function isNews({ wait, changedAt, told }: Entry, now: number): boolean {
  // The scheduler needs a moment to see a new offer.
  if (wait.cause === 'NotTaken' && now - changedAt < UPDATE_MS) return false;
  if (told?.wait.cause !== wait.cause) return true;
  return now - told.at >= (told.wait.message === wait.message ? REPEAT_MS : UPDATE_MS);
}
