import type { IncomingMessage } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import type { KubeObject, ObjectRef, ResourceKind } from '../../model/resources/metadata.ts';
import { unreadableOf, type Unreadable } from '../../model/unreadable.ts';
import { ApiError, hasStatus, NotServedError, UnreadableError } from './errors.ts';
import { parseObject } from './parse-object.ts';
import type { Call, Transport } from './transport.ts';

const PAGE_SIZE = 500;
const STRICT = { fieldValidation: 'Strict' };

export interface Scope {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

interface Body {
  metadata: ObjectRef & Record<string, unknown>;
  [field: string]: unknown;
}

interface RawPage {
  items: unknown[] | null;
  metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
}

type Target = Partial<ObjectRef> & { subresource?: string };

/** Reads and writes objects through whichever version of their kind is served. */
export class KubeClient {
  readonly transport: Transport;
  /** Runs after a write that may or may not have landed, before its caller hears of the failure. */
  onUnanswered: (resource: ResourceKind, object: ObjectRef) => Promise<void> | undefined = () =>
    undefined;
  readonly #versions: Map<ResourceKind, string>;

  constructor(transport: Transport, versions = new Map<ResourceKind, string>()) {
    this.transport = transport;
    this.#versions = versions;
  }

  /** Shares what is known of the served versions, so that a first write need not wait to ask. */
  withTransport(transport: Transport): KubeClient {
    return new KubeClient(transport, this.#versions);
  }

  /** Asks for the resource itself: a group's preferred version may well lack it. */
  async discover(resource: ResourceKind): Promise<string> {
    for (const version of resource.versions) {
      const path = versionPath(resource, version);
      const served = (await orMissing(this.transport.json({ method: 'GET', path }))) as
        { resources: { name: string }[] } | undefined;
      if (served?.resources.some(({ name }) => name === resource.plural)) {
        this.#versions.set(resource, version);
        return version;
      }
    }
    throw new NotServedError(resource);
  }

  async get<T extends KubeObject>(resource: ResourceKind<T>, { name, namespace }: ObjectRef) {
    return orMissing(this.#object(resource, { name, namespace }, { method: 'GET' }));
  }

  /** An object that cannot be read fails the list, unless `onUnreadable` takes it. */
  async list<T extends KubeObject>(
    resource: ResourceKind<T>,
    scope: Scope = {},
    onUnreadable?: (object: Unreadable) => void,
  ): Promise<T[]> {
    const { items } = await this.listAll(resource, scope, (raw) => {
      if (!onUnreadable) return read(resource, raw);
      const { data, error } = parseObject(resource, raw);
      if (error) onUnreadable(unreadableOf(resource, raw as KubeObject, error));
      return data;
    });
    return items.filter((item) => item !== undefined);
  }

  /** The first objects by name. The server counts the others only if there is no selector. */
  async firstPage<T extends KubeObject>(
    resource: ResourceKind<T>,
    { namespace, ...selectors }: Scope,
    limit: number,
  ): Promise<{ items: T[]; remaining: number }> {
    const query = { ...selectors, limit: String(limit) };
    const page = (await this.#json(resource, { namespace }, { method: 'GET', query })) as RawPage;
    return {
      items: (page.items ?? []).map((raw) => read(resource, raw)),
      remaining: page.metadata.remainingItemCount ?? 0,
    };
  }

  /** Pages through a collection, and starts over if its snapshot expires on the way. */
  async listAll<T>(
    resource: ResourceKind,
    scope: Scope,
    parse: (raw: unknown) => T,
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const { namespace, ...selectors } = scope;
    const readPage = (token?: string) => {
      const query = { ...selectors, limit: String(PAGE_SIZE), continue: token };
      return this.#json(resource, { namespace }, { method: 'GET', query }) as Promise<RawPage>;
    };
    let items: T[] = [];
    // It empties the page, whose raw objects would outlive the wait for the next, and be dear to collect.
    const keep = (page: RawPage) => items.push(...(page.items ?? []).splice(0).map(parse));
    let page = await readPage();
    while (page.metadata.continue) {
      const next = readPage(page.metadata.continue);
      next.catch(() => undefined);
      // Once that request has left, the server prepares its page while this one is parsed.
      await setImmediate();
      keep(page);
      page = await next.catch((error) => {
        if (!hasStatus(error, 410)) throw error;
        items = [];
        return readPage();
      });
    }
    keep(page);
    return { items, resourceVersion: page.metadata.resourceVersion };
  }

  watch(
    resource: ResourceKind,
    scope: Scope,
    call: Pick<Call, 'query' | 'deadlineMs' | 'signal'>,
  ): Promise<IncomingMessage> {
    const { namespace, ...selectors } = scope;
    const query = { ...selectors, ...call.query, watch: 'true', allowWatchBookmarks: 'true' };
    return this.#through(resource, { namespace }, (path) =>
      this.transport.open({ ...call, method: 'GET', path, query }),
    );
  }

  create<T extends KubeObject>(resource: ResourceKind<T>, body: Body): Promise<T> {
    const { namespace } = body.metadata;
    return this.#object(resource, { namespace }, { method: 'POST', body, query: STRICT });
  }

  /** Only for objects that are wholly ours: what was read holds just the fields we know. */
  replace<T extends KubeObject>(
    resource: ResourceKind<T>,
    body: Body,
    deadlineMs?: number,
  ): Promise<T> {
    const { name, namespace } = body.metadata;
    const call = { method: 'PUT', body, query: STRICT, deadlineMs } as const;
    return this.#object(resource, { name, namespace }, call);
  }

  /** Writes a custom resource's status, unless the object has changed since it was read. */
  replaceStatus<T extends KubeObject & { status?: unknown }>(
    resource: ResourceKind<T>,
    { metadata: { name, uid, resourceVersion } }: T,
    status: T['status'],
  ): Promise<T> {
    const body = { metadata: { name, uid, resourceVersion }, status };
    return this.#object(
      resource,
      { name, subresource: 'status' },
      { method: 'PUT', body, query: STRICT },
    );
  }

  /** A merge patch that fails with a conflict if the object has changed since it was read. */
  patch<T extends KubeObject>(
    resource: ResourceKind<T>,
    { metadata: { name, namespace, resourceVersion } }: KubeObject,
    changes: { metadata?: object; spec?: object; status?: object },
  ): Promise<T> {
    const body = { ...changes, metadata: { ...changes.metadata, resourceVersion } };
    const contentType = 'application/merge-patch+json';
    return this.#object(
      resource,
      { name, namespace, subresource: changes.status && 'status' },
      { method: 'PATCH', body, contentType, query: STRICT },
    );
  }

  /** Server-side apply: creates the object or takes over the given fields. */
  apply<T extends KubeObject>(resource: ResourceKind<T>, body: Body): Promise<T> {
    const { name, namespace } = body.metadata;
    const query = { ...STRICT, fieldManager: 'gpuwarden', force: 'true' };
    const contentType = 'application/apply-patch+yaml';
    return this.#object(
      resource,
      { name, namespace },
      { method: 'PATCH', body, contentType, query },
    );
  }

  /** Deletes this very object. One that is gone, or has a successor by its name, is left at that. */
  async delete(
    resource: ResourceKind,
    { name, namespace, uid }: ObjectRef & { uid: string },
  ): Promise<void> {
    // A Job would otherwise leave its pods running.
    const body = {
      preconditions: { uid },
      propagationPolicy: resource.kind === 'Job' ? 'Background' : undefined,
    };
    try {
      await this.#through(resource, { name, namespace }, (path) =>
        this.transport.json({ method: 'DELETE', path, body }),
      );
    } catch (error) {
      if (!hasStatus(error, 404, 409)) await this.#failWrite(error, resource, { name, namespace });
    }
  }

  async #failWrite(error: unknown, resource: ResourceKind, object: ObjectRef): Promise<never> {
    const isRefusal = error instanceof ApiError && error.status < 500;
    if (!isRefusal) await this.onUnanswered(resource, object)?.catch(() => undefined);
    throw error;
  }

  async #object<T extends KubeObject>(
    resource: ResourceKind<T>,
    target: Target,
    call: Omit<Call, 'path'>,
  ): Promise<T> {
    try {
      return read(resource, await this.#json(resource, target, call));
    } catch (error) {
      if (call.method === 'GET') throw error;
      const { name = (call.body as Body).metadata.name, namespace } = target;
      return this.#failWrite(error, resource, { name, namespace });
    }
  }

  #json(resource: ResourceKind, target: Target, call: Omit<Call, 'path'>): Promise<unknown> {
    return this.#through(resource, target, (path, apiVersion) => {
      const body = call.body ? { apiVersion, kind: resource.kind, ...call.body } : undefined;
      return this.transport.json({ ...call, path, body });
    });
  }

  async #through<R>(
    resource: ResourceKind,
    target: Target,
    request: (path: string, apiVersion: string) => Promise<R>,
  ): Promise<R> {
    const attempt = (version: string) =>
      request(objectPath(resource, version, target), apiVersionOf(resource, version));
    const known =
      resource.versions.length === 1 ? resource.versions[0] : this.#versions.get(resource);
    try {
      return await attempt(known ?? (await this.discover(resource)));
    } catch (error) {
      if (!hasStatus(error, 404) || error.objectName) throw error;
      // The route is gone, as after a cluster upgrade.
      this.#versions.delete(resource);
      const version = await this.discover(resource);
      if (version === known) throw new NotServedError(resource);
      return attempt(version);
    }
  }
}

function read<T extends KubeObject>(resource: ResourceKind<T>, raw: unknown): T {
  const { data, error } = parseObject(resource, raw);
  if (error) throw new UnreadableError(unreadableOf(resource, raw as KubeObject, error));
  return data;
}

export function apiVersionOf({ group, versions }: ResourceKind, version = versions[0]): string {
  return group ? `${group}/${version}` : version;
}

function versionPath(resource: ResourceKind, version: string): string {
  return `/${resource.group ? 'apis' : 'api'}/${apiVersionOf(resource, version)}`;
}

export function objectPath(resource: ResourceKind, version: string, target: Target): string {
  const scope = target.namespace ? ['namespaces', target.namespace] : [];
  const segments = [...scope, resource.plural, target.name, target.subresource];
  const given = segments.filter((segment) => segment !== undefined);
  return [versionPath(resource, version), ...given.map(encodeURIComponent)].join('/');
}

async function orMissing<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

/** For code that must not write. */
export type KubeReader = Pick<KubeClient, 'get' | 'list'>;
