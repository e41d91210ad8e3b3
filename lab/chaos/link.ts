import type { IncomingMessage, ServerResponse } from 'node:http';
import { jsonOrNothing } from '../../adapters/http.ts';
import { LEADER_LEASE } from '../../adapters/kube/leader-election.ts';
import { MINUTE } from '../../model/time.ts';
import type { ApiProxy, Reply } from '../cluster/api-proxy.ts';
import type { Author, Journal, SentWrite } from './journal.ts';

/** An informer that has heard nothing for this long calls itself stale. */
const STALENESS_BOUND_MS = MINUTE;
const OBJECT_PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+)?\/([^/]+)(?:\/([^/]+))?/;
const EXPIRED = { type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired' } };

type WithMetadata = { metadata?: { name?: string; resourceVersion?: string } } | undefined;

const pathOf = (url: string) => url.split('?')[0] ?? '';

/** One process's way to the API server: what goes wrong on it, and what the process must know by it. */
export class Link {
  /** While this is set, it says which calls get a 429. */
  throttles?: () => boolean;
  expiresWatches = false;
  /** What else its writes are recorded with. */
  circumstances: () => Partial<Author> = () => ({});
  /** Counts the calls and watches that an injection has truly hit. */
  readonly hits = { throttled: 0, expired: 0, muted: 0 };
  /** Gets each write but those of Leases and Events, just before it is passed on. */
  readonly writeListeners = new Set<() => void>();
  readonly #name: string;
  readonly #proxy: ApiProxy;
  readonly #journal: Journal;
  /** Of the leader's Lease. Absent for an agent. */
  readonly #leaseMs: number | undefined;
  /** By collection: since when the process has had neither a list nor a working watch. */
  readonly #deafSince = new Map<string, number>();
  #mutedPath: string | undefined;
  #leaseWrittenAt = -Infinity;

  constructor(name: string, proxy: ApiProxy, journal: Journal, leaseMs: number | undefined) {
    this.#name = name;
    this.#proxy = proxy;
    this.#journal = journal;
    this.#leaseMs = leaseMs;
    proxy.intercept = (request, response) => this.#intercept(request, response);
    proxy.onWriting = (request, body, reply) => void this.#record(request, body, reply);
    proxy.onWatching = (url) => {
      if (this.#mutedPath !== undefined && url.includes(this.#mutedPath)) this.#mute(pathOf(url));
      else this.#deafSince.delete(pathOf(url));
    };
  }

  get holdsLease(): boolean {
    return performance.now() - this.#leaseWrittenAt < (this.#leaseMs ?? 0);
  }

  get hasMuteWatches(): boolean {
    return this.#deafSince.size > 0;
  }

  /** The process as it stands now. An agent has no Lease to lose, and reads afresh before it acts. */
  get author(): Author {
    const deafForMs = performance.now() - Math.min(...this.#deafSince.values());
    const isElected = this.#leaseMs !== undefined;
    return {
      ...this.circumstances(),
      name: this.#name,
      hasLostElection: isElected && !this.holdsLease,
      hasStaleCache: isElected && deafForMs > STALENESS_BOUND_MS,
    };
  }

  /** A new process inherits neither the Lease nor the caches. */
  forgetProcess(): void {
    this.#leaseWrittenAt = -Infinity;
    this.#deafSince.clear();
  }

  /** Those that are open, and those that are opened before `stopMuting`. */
  muteWatches(pathPart: string): void {
    this.#mutedPath = pathPart;
    for (const url of this.#proxy.watches) if (url.includes(pathPart)) this.#mute(pathOf(url));
  }

  /** Those that are mute stay so, until they are cut or the process gives them up. */
  stopMuting(): void {
    this.#mutedPath = undefined;
  }

  cutWatches(pathPart = ''): void {
    this.#proxy.cutWatches(pathPart);
  }

  #mute(path: string): void {
    this.#proxy.muteWatches(`${path}?`);
    this.hits.muted++;
    if (!this.#deafSince.has(path)) this.#deafSince.set(path, performance.now());
  }

  #intercept({ method, url = '' }: IncomingMessage, response: ServerResponse): boolean {
    const isWatch = url.includes('watch=true');
    if (this.throttles?.()) {
      this.hits.throttled++;
      response.writeHead(429, { 'retry-after': '1' }).end('{"message":"too many requests"}');
      return true;
    }
    if (isWatch && this.expiresWatches) {
      this.hits.expired++;
      response.writeHead(200).end(`${JSON.stringify(EXPIRED)}\n`);
      return true;
    }
    if (method === 'GET' && !isWatch && this.#deafSince.has(pathOf(url)))
      this.#deafSince.set(pathOf(url), performance.now());
    return false;
  }

  async #record(request: IncomingMessage, body: string, replied: Promise<Reply | undefined>) {
    const sentAt = performance.now();
    const [, plural = '', nameInPath] = OBJECT_PATH.exec(pathOf(request.url ?? '')) ?? [];
    const name = nameInPath ?? (jsonOrNothing(body) as WithMetadata)?.metadata?.name ?? '';
    const write: SentWrite = { author: this.author, at: Date.now(), plural, name };
    if (!['leases', 'events'].includes(plural)) {
      this.#journal.writes.push(write);
      for (const listener of this.writeListeners) listener();
    }

    const reply = await replied;
    write.status = reply?.status;
    if (!reply || reply.status >= 300) return;
    if (name === LEADER_LEASE) this.#leaseWrittenAt = sentAt;
    const version = (jsonOrNothing(reply.body) as WithMetadata)?.metadata?.resourceVersion;
    if (!version) return;
    this.#journal.noteRevision(Number(version));
    // The reply to a deletion can carry the version before it.
    if (request.method !== 'DELETE') write.revision = Number(version);
  }
}
