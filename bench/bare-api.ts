// The floor: plain HTTPS and JSON, with nothing of gpuwarden's in between.
import { EventEmitter, once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const WAIT_LIMIT_MS = 300_000;

export const PATHS = {
  nodes: '/api/v1/nodes',
  pods: '/api/v1/namespaces/default/pods',
  gpuNodes: '/apis/gpuwarden.dev/v1alpha1/gpunodes',
  gpus: '/apis/gpuwarden.dev/v1alpha1/gpus',
  checks: '/apis/gpuwarden.dev/v1alpha1/activechecks',
  incidents: '/apis/gpuwarden.dev/v1alpha1/gpuincidents',
  leases: '/apis/coordination.k8s.io/v1/namespaces/gpuwarden/leases',
  slices: '/apis/resource.k8s.io/v1/resourceslices',
  claims: '/apis/resource.k8s.io/v1/namespaces/default/resourceclaims',
  rules: '/apis/resource.k8s.io/v1alpha3/devicetaintrules',
  requests: '/apis/cro.hpsys.ibm.ie.com/v1alpha1/composabilityrequests',
};

export interface Site {
  server: string;
  ca: string;
  token: string;
}

export interface BareObject<Spec = unknown, Status = unknown> {
  metadata: {
    name: string;
    uid: string;
    resourceVersion: string;
    labels?: Record<string, string>;
    ownerReferences?: object[];
  };
  spec?: Spec;
  status?: Status;
}

export interface Page<T = BareObject> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

export interface WatchEvent<T = BareObject> {
  type: string;
  object: T;
}

export class BareApi {
  readonly site: Site;
  readonly #agent: Agent;

  constructor(site: Site) {
    this.site = site;
    this.#agent = new Agent({ keepAlive: true, ca: site.ca });
  }

  async call<T = BareObject>(method: string, path: string, body?: object): Promise<T> {
    return JSON.parse(await text(await this.open(method, path, body))) as T;
  }

  async open(method: string, path: string, body?: object): Promise<IncomingMessage> {
    const headers = {
      authorization: `Bearer ${this.site.token}`,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
    };
    const outgoing = request(this.site.server + path, { method, headers, agent: this.#agent });
    outgoing.end(body && JSON.stringify(body));
    const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
    if ((response.statusCode ?? 0) < 300) return response;
    throw new Error(`${method} ${path}: ${await text(response)}`);
  }

  /** From now on. */
  async watch<T = BareObject>(path: string): Promise<Watch<T>> {
    const { metadata } = await this.call<Page>('GET', `${path}?limit=1`);
    const watch = new Watch<T>((version) =>
      this.open('GET', `${path}?watch=true&resourceVersion=${version}`),
    );
    await watch.follow(metadata.resourceVersion);
    return watch;
  }
}

export class Watch<T = BareObject> {
  readonly #open: (version: string) => Promise<IncomingMessage>;
  readonly #events = new EventEmitter<{ event: [WatchEvent<T>] }>().setMaxListeners(0);
  #response: IncomingMessage | undefined;
  #isClosed = false;

  constructor(open: (version: string) => Promise<IncomingMessage>) {
    this.#open = open;
  }

  /** Takes up again where it was, since a busy API server ends a watch that falls behind. */
  async follow(version: string): Promise<void> {
    const response = await this.#open(version);
    this.#response = response;
    if (this.#isClosed) return this.close();
    createInterface({ input: response })
      .on('line', (line) => {
        const event = JSON.parse(line) as WatchEvent<T & BareObject>;
        if (event.type === 'ERROR') throw new Error(`a watch has failed: ${line}`);
        version = event.object.metadata.resourceVersion;
        this.#events.emit('event', event);
      })
      .on('error', () => undefined);
    response.on('end', () => void (this.#isClosed || this.follow(version)));
  }

  onEvent(listener: (event: WatchEvent<T>) => void): void {
    this.#events.on('event', listener);
  }

  /** Resolves with the time at which it has seen that many events of a sort. */
  until(matches: (event: WatchEvent<T>) => unknown, amount = 1): Promise<number> {
    return new Promise((resolve, reject) => {
      let seen = 0;
      const giveUp = () => reject(new Error(`a watch brought only ${seen} of ${amount} events`));
      const limit = setTimeout(giveUp, WAIT_LIMIT_MS).unref();
      const listener = (event: WatchEvent<T>) => {
        if (!matches(event) || ++seen < amount) return;
        clearTimeout(limit);
        this.#events.off('event', listener);
        resolve(performance.now());
      };
      this.#events.on('event', listener);
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#response?.destroy();
  }
}

export const isAdded = ({ type }: WatchEvent<unknown>) => type === 'ADDED';
export const isDeleted = ({ type }: WatchEvent<unknown>) => type === 'DELETED';

/** The same as one of gpuwarden's, with names of the same length. */
export function bareRule(uuid: string, node: string, device: string): object {
  const gpu = uuid.toLowerCase();
  return {
    metadata: {
      name: `${gpu}-unhealthy-0123456789`,
      labels: { 'app.kubernetes.io/managed-by': 'baseline', 'gpuwarden.dev/gpu': gpu },
      annotations: { 'gpuwarden.dev/node': node },
    },
    spec: {
      deviceSelector: { driver: 'gpu.nvidia.com', pool: node, device },
      taint: { key: 'gpuwarden.dev/unhealthy', value: 'RemapPending', effect: 'NoSchedule' },
    },
  };
}
