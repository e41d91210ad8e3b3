// Every viewer asks again every two seconds, and a list of incidents can take the API server longer.
import PQueue from 'p-queue';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import { SECOND } from '../../model/time.ts';

const MOST_ANSWERS = 32;
const UNWATCHED_MS = 30 * SECOND;
/** A reader who has an earlier answer waits only this long for the next. */
const BRIEFLY_MS = SECOND / 2;
/** How long an answer is kept: at least, and as a multiple of the time that it took. */
const LIFE = { ms: 2 * SECOND, times: 50 };
const LIFE_IF_OUTDATED = { ms: 0, times: 10 };

/** It has neither a value nor a problem while it is first being read. */
export interface Answer<T> {
  value?: T;
  readAt?: number;
  /** Why the last read failed. */
  problem?: string;
}

export interface Question<T> {
  key: string;
  /** It changes when the answer is known to have changed. */
  version: string;
  /** How long the first read is waited for. It goes on after that. */
  patienceMs: number;
  read: () => Promise<T>;
}

interface Entry {
  answer: Answer<unknown>;
  last?: { version: string; endedAt: number; tookMs: number };
  wait?: Promise<unknown>;
  expiry?: NodeJS.Timeout;
}

export class SharedAnswers {
  /** The least recently asked first. */
  readonly #entries = new Map<string, Entry>();
  readonly #reads = new PQueue({ concurrency: 2 });

  async get<T>(question: Question<T>): Promise<Answer<T>> {
    const entry = this.#touch(question.key);
    if (!entry.wait && isDue(entry, question.version)) {
      const read = this.#reads.add(() => this.#read(entry, question));
      const patienceMs = entry.last ? BRIEFLY_MS : question.patienceMs;
      entry.wait = new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, patienceMs).unref();
        void read.finally(() => {
          clearTimeout(timer);
          entry.wait = undefined;
          resolve();
        });
      });
    }
    await entry.wait;
    return entry.answer as Answer<T>;
  }

  #touch(key: string): Entry {
    const entry = this.#entries.get(key) ?? { answer: {} };
    this.#forget(key);
    this.#entries.set(key, entry);
    entry.expiry = setTimeout(() => this.#forget(key), UNWATCHED_MS).unref();
    const [oldest = key] = this.#entries.keys();
    if (this.#entries.size > MOST_ANSWERS) this.#forget(oldest);
    return entry;
  }

  #forget(key: string): void {
    clearTimeout(this.#entries.get(key)?.expiry);
    this.#entries.delete(key);
  }

  async #read(entry: Entry, { key, version, read }: Question<unknown>): Promise<void> {
    if (this.#entries.get(key) !== entry) return;
    const [startedAt, readAt] = [performance.now(), clock.now()];
    let tookMs = 0;
    try {
      entry.answer = { value: await read(), readAt };
      tookMs = performance.now() - startedAt;
    } catch (error) {
      entry.answer = { ...entry.answer, problem: messageOf(error) };
    }
    entry.last = { version, endedAt: performance.now(), tookMs };
  }
}

function isDue({ last }: Entry, version: string): boolean {
  if (!last) return true;
  const { ms, times } = last.version === version ? LIFE : LIFE_IF_OUTDATED;
  return performance.now() - last.endedAt >= Math.max(ms, times * last.tookMs);
}
