import type { Logger } from 'pino';
import { ExpectedError } from '../../model/errors.ts';
import {
  objectKey,
  type KubeObject,
  type ObjectRef,
  type ResourceKind,
} from '../../model/resources/metadata.ts';
import { unreadableOf, type Unreadable } from '../../model/unreadable.ts';
import { errorFields } from '../error-report.ts';
import { LineSplitter } from '../text/lines.ts';
import { backoffMs, pause } from '../timing.ts';
import type { KubeClient, Scope } from './client.ts';
import { ApiError, hasStatus, NotServedError } from './errors.ts';
import { intern } from './intern.ts';
import { parseObject } from './parse-object.ts';
import { isSameVersion, Store } from './store.ts';

const MAX_EVENT_LENGTH = 16 * 1024 * 1024;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 10_000;
/** Objects that were stored before their kind was switched off act again the moment it is back. */
const UNSERVED_RETRY_MS = 2000;
const HEALTHY_WATCH_MS = 500;
/** A watch that resumes counts as fresh just before it has caught up, so a longer gap takes a list. */
const LONGEST_RESUMED_GAP_MS = 5000;

export interface InformerOptions extends Scope {
  /** A cluster may lack this kind; it then counts as empty. */
  optional?: boolean;
  /** The server is asked to end each watch after about this long, which proves that it lives. */
  watchSeconds?: number;
  /** Lists after any break of the watch, and not only after a long one. */
  listsAfterGap?: boolean;
  /** Tells a second cache of one kind from the first, in metrics and logs. */
  cacheName?: string;
  /** Runs before each watch of a kind that is served. The cache is not fresh until it has. */
  beforeWatch?: (wasInterrupted: boolean) => Promise<void>;
}

interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: KubeObject & { code?: number; message?: string };
}

/** Keeps a store in sync with the cluster, retries for ever, and knows when it is stale. */
export class Informer<T extends KubeObject> extends Store<T> {
  readonly resource: ResourceKind<T>;
  readonly name: string;
  /** Called when the cache has become usable again, or has found its kind gone. */
  onFresh: () => void = () => undefined;
  /** By key. Such an object keeps its last good copy, if there is one: it must not look deleted. */
  readonly unreadable = new Map<string, Unreadable>();
  /** Called when an object can no longer be read, or that has ended. */
  onUnreadableChange: () => void = () => undefined;
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #scope: Scope;
  readonly #optional: boolean;
  readonly #listsAfterGap: boolean;
  readonly #watchSeconds: number;
  readonly #beforeWatch: InformerOptions['beforeWatch'];
  /** The UIDs of deleted objects, until the watch says so too. It may tell of their lives first. */
  readonly #forgotten = new Set<string>();
  #state: 'stale' | 'watching' | 'unserved' = 'stale';
  #position: string | undefined;
  #lastContact: number | undefined;
  #writtenWhileListing: T[] | undefined;
  #freshSince = 0;
  #staleSince = 0;

  constructor(
    client: KubeClient,
    resource: ResourceKind<T>,
    log: Logger,
    options: InformerOptions = {},
  ) {
    super();
    const {
      optional = false,
      watchSeconds = 30,
      cacheName,
      beforeWatch,
      listsAfterGap = false,
      ...scope
    } = options;
    this.#listsAfterGap = listsAfterGap;
    this.#beforeWatch = beforeWatch;
    this.resource = resource;
    this.name = cacheName ?? resource.plural;
    this.#client = client;
    this.#log = log.child({ resource: this.name });
    this.#scope = scope;
    this.#optional = optional;
    this.#watchSeconds = watchSeconds;
  }

  get isFresh(): boolean {
    if (this.#state === 'unserved') return true;
    // The age matters when this process was frozen, and its timers have yet to fire.
    return this.#state === 'watching' && (this.ageSeconds ?? 0) < 2 * this.#watchSeconds;
  }

  get isServed(): boolean {
    return this.#state !== 'unserved';
  }

  get freshForMs(): number {
    return this.isFresh ? performance.now() - this.#freshSince : 0;
  }

  get ageSeconds(): number | undefined {
    return this.#lastContact === undefined
      ? undefined
      : (performance.now() - this.#lastContact) / 1000;
  }

  /** Takes in the reply to a write, so that the next decision does not wait for the watch. */
  remember(object: T): T {
    this.#writtenWhileListing?.push(object);
    // If the watch is past this version it has told us already, and perhaps of a deletion since.
    if (isNewer(object.metadata.resourceVersion, this.#position)) this.#store(object);
    return object;
  }

  /** Drops an object that we have deleted. */
  forget({ metadata }: T): void {
    const key = objectKey(metadata);
    if (this.get(key)?.metadata.uid !== metadata.uid) return;
    this.#forgotten.add(metadata.uid);
    this.set(key, undefined);
  }

  /** Asks the API server for one object. Only for one that the cache's selectors take. */
  async readBack(reference: ObjectRef): Promise<void> {
    const cached = this.get(objectKey(reference));
    const stored = await this.#client.get(this.resource, reference);
    if (stored) this.remember(stored);
    else if (cached) this.forget(cached);
  }

  async run(signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      try {
        // An upgrade may have changed what is served without breaking our route.
        if (this.#optional) await this.#client.discover(this.resource);
        await this.#beforeWatch?.(this.#state !== 'watching');
        const gapMs = this.#state === 'stale' ? performance.now() - this.#staleSince : 0;
        if (this.#position === undefined || gapMs > LONGEST_RESUMED_GAP_MS) await this.#relist();
        await this.#watch(signal, () => (failures = 0));
      } catch (error) {
        if (signal.aborted) return;
        this.#recordFailure(error);
        const longestMs = this.isServed ? LONGEST_RETRY_MS : UNSERVED_RETRY_MS;
        await pause(backoffMs(++failures, FIRST_RETRY_MS, longestMs), signal);
      }
    }
  }

  async #relist(): Promise<void> {
    const written: T[] = [];
    this.#writtenWhileListing = written;
    try {
      const gone = new Set(this.unreadable.keys());
      const parse = (raw: unknown) => {
        gone.delete(objectKey((raw as KubeObject).metadata));
        return this.#parse(raw as KubeObject);
      };
      const { items, resourceVersion } = await this.#client.listAll(
        this.resource,
        this.#scope,
        parse,
      );
      this.#forgotten.clear();
      this.replaceAll(items.filter((item) => item !== undefined));
      for (const key of gone) this.#forgetUnreadable(key);
      this.#position = resourceVersion;
      this.#staleSince = performance.now();
    } finally {
      this.#writtenWhileListing = undefined;
    }
    for (const object of written) this.remember(object);
  }

  async #watch(signal: AbortSignal, onHealthy: () => void): Promise<void> {
    const timeoutSeconds = Math.floor(this.#watchSeconds * (1 + Math.random() / 2));
    const response = await this.#client.watch(this.resource, this.#scope, {
      query: { resourceVersion: this.#position, timeoutSeconds: String(timeoutSeconds) },
      deadlineMs: timeoutSeconds * 1100 + 1000,
      signal,
    });
    const openedAt = performance.now();
    this.#enter('watching');

    const splitter = new LineSplitter(MAX_EVENT_LENGTH);
    const hasLasted = () => performance.now() - openedAt >= HEALTHY_WATCH_MS;
    try {
      for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
        for (const line of splitter.push(chunk)) this.#handle(JSON.parse(line) as WatchEvent);
      }
    } catch (error) {
      // It was mute, and the next may be too. Only a list makes sure that the cache catches up.
      if (performance.now() - openedAt > timeoutSeconds * 1000) this.#position = undefined;
      throw error;
    } finally {
      // However it ended, a watch that lasted resets the backoff.
      if (hasLasted()) onHealthy();
    }
    if (!hasLasted()) throw new ExpectedError('the watch ended at once');
  }

  #handle({ type, object }: WatchEvent): void {
    if (type === 'ERROR') throw new ApiError(object.code ?? 500, object.message ?? 'watch error');
    this.#lastContact = performance.now();
    const { metadata } = object;
    if (type === 'DELETED' || metadata.deletionTimestamp) this.#forgotten.delete(metadata.uid);
    if (type === 'DELETED') {
      const cached = this.get(objectKey(metadata))?.metadata;
      const hasSuccessor = cached && isNewer(cached.resourceVersion, metadata.resourceVersion);
      if (!hasSuccessor) this.set(objectKey(metadata), undefined);
      this.#forgetUnreadable(objectKey(metadata));
    } else if (type !== 'BOOKMARK' && !this.#forgotten.has(metadata.uid)) {
      const parsed = this.#parse(object);
      if (parsed) this.#store(parsed);
    }
    this.#position = metadata.resourceVersion;
  }

  #store(object: T): void {
    const key = objectKey(object.metadata);
    if (isNewer(object.metadata.resourceVersion, this.get(key)?.metadata.resourceVersion)) {
      this.set(key, object);
    }
  }

  #parse(raw: KubeObject): T | undefined {
    const name = objectKey(raw.metadata);
    const cached = this.get(name);
    // Our own write coming back, or nearly all of a second list.
    if (cached && isSameVersion(cached, raw) && !this.unreadable.has(name)) return cached;
    const { data, error } = parseObject(this.resource, raw);
    if (!error) {
      this.#forgetUnreadable(name);
      return intern(data);
    }
    const object = unreadableOf(this.resource, raw, error);
    const isNews = !this.unreadable.has(name);
    this.unreadable.set(name, object);
    if (isNews) {
      this.#log.error({ name, error: object.problem }, 'cannot read an object');
      this.onUnreadableChange();
    }
    return cached;
  }

  #forgetUnreadable(key: string): void {
    if (this.unreadable.delete(key)) this.onUnreadableChange();
  }

  #enter(state: 'watching' | 'unserved'): void {
    const isNews = this.#state !== state || !this.isFresh;
    this.#state = state;
    this.#lastContact = performance.now();
    if (!isNews) return;
    this.#freshSince = performance.now();
    this.onFresh();
  }

  #recordFailure(error: unknown): void {
    const isUnserved = error instanceof NotServedError;
    // 504 is the answer to a position ahead of the server's, as after a restore of etcd.
    const isPositionLost = isUnserved || error instanceof SyntaxError || hasStatus(error, 410, 504);
    if (isPositionLost || this.#listsAfterGap) this.#position = undefined;
    if (isUnserved && this.#optional) {
      if (this.#state !== 'unserved') this.#log.warn(error.message);
      this.replaceAll([]);
      this.unreadable.clear();
      this.#enter('unserved');
      return;
    }
    if (this.#state !== 'stale') this.#staleSince = performance.now();
    this.#state = 'stale';
    const level = hasStatus(error, 410) ? 'debug' : 'warn';
    this.#log[level](errorFields(error), 'watch interrupted; retrying');
  }
}

function isNewer(version: string, than: string | undefined): boolean {
  return than === undefined || BigInt(version) > BigInt(than);
}
