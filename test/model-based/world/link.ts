import { LEADER_LEASE } from '../../../adapters/kube/leader-election.ts';
import { answer, parseCall, selectorOf } from './api-server.ts';

const LATENCY_MS = 5;

/** The caches that can be made to lag or to break. */
export const CACHES = [
  'gpus',
  'gpunodes',
  'resourceclaims',
  'resourceslices',
  'devicetaintrules',
  'composableresources',
  'nodes',
];

/** What lies between one replica and the API server, where requests and replies get lost. */
export class Link {
  #world;
  #replica;
  #watched = new Set();
  #watches = new Set();

  constructor(world, replica) {
    this.#world = world;
    this.#replica = replica;
  }

  /** Whether the replica has yet to start a watch, or has been told that one is broken. */
  get hasStaleCache() {
    return CACHES.some((plural) => !this.#watched.has(plural));
  }

  /** Stands in for `http.request`. */
  request(url, { method }, onResponse) {
    const request = new Request(onResponse);
    request.end = (body) => {
      const call = parseCall(method, url, body && JSON.parse(body));
      const { hasStaleCache } = this;
      const serve = () =>
        call.query.watch ? this.#watch(call, request) : this.#serve(call, request, hasStaleCache);
      this.#world.clock.after(LATENCY_MS, serve);
    };
    return request;
  }

  breakWatch(plural) {
    for (const watch of this.#watches) {
      if (watch.plural === plural) watch.close(new Error('connection reset'));
    }
  }

  #deliver(run, ms = LATENCY_MS) {
    this.#world.clock.after(ms, run, this.#replica);
  }

  #serve(call, request, hasStaleCache) {
    const world = this.#world;
    const isWrite = call.method !== 'GET';
    const isDecision = isWrite && !['leases', 'events'].includes(call.plural);
    const mishap = isDecision ? world.takeApiMishap(call.plural) : undefined;
    const lose = () => this.#deliver(() => request.destroy(new Error('connection lost')));
    if (mishap?.startsWith('crash')) this.#replica.crash();
    if (mishap === 'request lost' || mishap === 'crash before a write') return lose();

    const { hasLostElection, settings } = this.#replica;
    const author = { hasStaleCache, hasLostElection, mode: settings.mode };
    const { status, body } = answer(world, call, author);
    if (isWrite && status === 200 && body.metadata.name === LEADER_LEASE)
      world.noteLeader(this.#replica);
    if (mishap) return lose();
    this.#deliver(() => {
      const response = request.respond(status);
      response.push(asJson(body));
      response.finish();
    });
  }

  #watch({ plural, query }, request) {
    const { store, clock, lagMs, unwatchableUntil } = this.#world;
    // Other people's rules have a cache of their own, which may be stale.
    const cache = query.labelSelector?.includes('!=') ? `other ${plural}` : plural;
    if (unwatchableUntil[plural] > clock.now) {
      return this.#deliver(() => {
        this.#watched.delete(cache);
        request.destroy(new Error('connection refused'));
      });
    }

    // However the lag changes, what is sent arrives in order.
    const underWay = [];
    let arrivesAt = 0;
    const send = (arrive, ms = lagMs[plural] ?? LATENCY_MS) => {
      underWay.push(arrive);
      arrivesAt = Math.max(arrivesAt, clock.now + ms);
      this.#deliver(() => underWay.shift()(), arrivesAt - clock.now);
    };
    const matches = selectorOf(query);
    const sendChange = ({ object, before, isGone }) => {
      const hasLeft = query.fieldSelector && before && matches(before) && !matches(object);
      if (this.#replica.isDead || !(hasLeft || matches(object))) return;
      const type = isGone || hasLeft ? 'DELETED' : 'MODIFIED';
      send(() => request.response.push(`{"type":"${type}","object":${asJson(object)}}\n`));
    };

    send(() => {
      this.#watched.add(cache);
      request.respond(200);
    }, LATENCY_MS);
    store.changesSince(plural, Number(query.resourceVersion)).forEach(sendChange);
    const unsubscribe = store.subscribe(plural, sendChange);
    const close = (error?) => {
      if (!this.#watches.delete(watch)) return;
      unsubscribe();
      send(() => {
        if (error) this.#watched.delete(cache);
        request.response.finish(error);
      }, LATENCY_MS);
    };
    const watch = { plural, close };
    this.#watches.add(watch);
    clock.after(query.timeoutSeconds * 1000, close);
  }
}

let last = {};

/** What is written goes out in a reply and in each replica's watch, at about the same time. */
function asJson(object) {
  if (object !== last.object) last = { object, text: JSON.stringify(object) };
  return last.text;
}

class Request {
  response;
  end;
  #onResponse;
  #listeners = { close: undefined, error: undefined, socket: undefined };

  constructor(onResponse) {
    this.#onResponse = onResponse;
  }

  on(event, listener) {
    this.#listeners[event] = listener;
  }

  setHeader() {}

  respond(status) {
    this.response = new Response(status, this.#listeners.close);
    this.#onResponse(this.response);
    return this.response;
  }

  destroy(error) {
    this.#listeners.error(error);
    this.#listeners.close();
  }
}

/** Far cheaper than a stream, and made of promises alone, as the clock needs. */
class Response {
  statusCode;
  headers = {};
  #onClose;
  #chunks = [];
  #isText = false;
  #ending;
  #wake;

  constructor(statusCode, onClose) {
    this.statusCode = statusCode;
    this.#onClose = onClose;
  }

  setEncoding() {
    this.#isText = true;
    return this;
  }

  push(text) {
    this.#chunks.push(text);
    this.#wakeReader();
  }

  finish(error?) {
    this.#ending ??= { error };
    this.#onClose();
    this.#wakeReader();
  }

  destroy(error) {
    this.finish(error);
  }

  [Symbol.asyncIterator]() {
    return this;
  }

  next() {
    const text = this.#chunks.shift();
    if (text !== undefined) return { done: false, value: this.#isText ? text : Buffer.from(text) };
    if (!this.#ending)
      return new Promise((resolve) => (this.#wake = resolve)).then(() => this.next());
    if (this.#ending.error) throw this.#ending.error;
    return { done: true, value: undefined };
  }

  #wakeReader() {
    this.#wake?.();
    this.#wake = undefined;
  }
}
