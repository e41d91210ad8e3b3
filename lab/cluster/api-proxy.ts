import { once } from 'node:events';
import type { ClientRequest, IncomingMessage, ServerResponse } from 'node:http';
import { createServer, request as forward, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { Transform } from 'node:stream';
import { LOOPBACK } from '../processes/ports.ts';
import type { ControlPlane } from './control-plane.ts';

const REAL_RULES = 'resource.k8s.io/v1alpha3';

export interface Reply {
  status: number;
  body: string;
}

interface Watch {
  url: string;
  upstream: IncomingMessage;
  response: ServerResponse;
}

/** Stands between a client and the real API server, to make the network misbehave. */
export class ApiProxy {
  readonly requests: { method: string; url: string }[] = [];
  connections = 0;
  /** Gets each request first, and returns true if it has dealt with it. */
  intercept: (request: IncomingMessage, response: ServerResponse) => boolean = () => false;
  /** Gets each write as it is passed on. Its reply is missing if the connection breaks. */
  onWriting?: (request: IncomingMessage, body: string, reply: Promise<Reply | undefined>) => void;
  /** Gets each write that the API server has accepted, with its body, before the client hears of it. */
  onWritten?: (request: IncomingMessage, body: string) => void;
  /** Gets each watch that the API server has accepted, before its first event. */
  onWatching?: (url: string) => void;
  /** Serves the real `v1alpha3` under this name, as a newer cluster would. */
  rulesVersion = 'v1alpha3';
  readonly #watches = new Set<Watch>();
  readonly #server: Server;
  readonly #cluster: ControlPlane;

  static async start(cluster: ControlPlane): Promise<ApiProxy> {
    const proxy = new ApiProxy(cluster);
    await once(proxy.#server.listen(0, LOOPBACK), 'listening');
    return proxy;
  }

  private constructor(cluster: ControlPlane) {
    const { cert, key } = cluster.certificate;
    this.#cluster = cluster;
    this.#server = createServer(
      { cert, key },
      (request, response) => void this.#handle(request, response),
    ).on('secureConnection', () => this.connections++);
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  get url(): string {
    return `https://${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
  }

  /** The URLs of the open watches. */
  get watches(): string[] {
    return [...this.#watches].map(({ url }) => url);
  }

  /** For one of gpuwarden's two roles, through this proxy. */
  kubeconfigFor(role: 'agent' | 'controller', node?: string): Promise<string> {
    return this.#cluster.kubeconfigFor('gpuwarden', `gpuwarden-${role}`, {
      server: this.url,
      node,
    });
  }

  /** Open watches stay open, and deliver nothing more. */
  muteWatches(pathPart = ''): void {
    for (const { upstream, url } of this.#watches) if (url.includes(pathPart)) upstream.unpipe();
  }

  cutWatches(pathPart = ''): void {
    for (const { response, url } of this.#watches) if (url.includes(pathPart)) response.destroy();
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url = '' } = request;
    this.requests.push({ method, url });
    if (this.intercept(request, response)) return;

    const servedRules = `resource.k8s.io/${this.rulesVersion}`;
    const isRenamed = servedRules !== REAL_RULES;
    if (isRenamed && url.includes('/v1alpha3'))
      return void response.writeHead(404).end('404 page not found');
    if (isRenamed && url === `/apis/${servedRules}`) return this.#discovery(response);
    const isOnRules = isRenamed && url.startsWith(`/apis/${servedRules}/devicetaintrules`);
    const toReal = (text: string) => (isOnRules ? text.replaceAll(servedRules, REAL_RULES) : text);

    const chunks = (await request.toArray().catch(() => undefined)) as Buffer[] | undefined;
    if (!chunks) return void response.destroy();
    const body = toReal(Buffer.concat(chunks).toString());
    const headers = { ...request.headers, 'content-length': Buffer.byteLength(body) };
    const options = { method, headers, ca: this.#cluster.certificate.cert };
    const outgoing = forward(this.#cluster.server + toReal(url), options, (upstream) => {
      if (method !== 'GET' && isAccepted(upstream)) this.onWritten?.(request, body);
      this.#relay({ url, upstream, response }, isOnRules ? servedRules : undefined);
    });
    if (method !== 'GET') this.onWriting?.(request, body, overhear(outgoing));
    outgoing.on('error', () => response.destroy()).end(body);
    response.on('close', () => response.writableFinished || outgoing.destroy());
  }

  #relay(exchange: Watch, servedRules: string | undefined): void {
    const { url, upstream, response } = exchange;
    delete upstream.headers['content-length'];
    response.writeHead(upstream.statusCode ?? 502, upstream.headers).flushHeaders();
    const rename = new Transform({
      transform: (chunk: Buffer, _, done) =>
        done(null, servedRules ? chunk.toString().replaceAll(REAL_RULES, servedRules) : chunk),
    });
    upstream.on('error', () => response.destroy());
    upstream.pipe(rename).pipe(response);
    if (!url.includes('watch=true') || !isAccepted(upstream)) return;
    this.#watches.add(exchange);
    response.on('close', () => this.#watches.delete(exchange));
    this.onWatching?.(url);
  }

  async #discovery(response: ServerResponse): Promise<void> {
    const read = async (version: string) => {
      const list = (await this.#cluster.client.transport
        .json({ method: 'GET', path: `/apis/resource.k8s.io/${version}` })
        .catch(() => ({ resources: [] }))) as { resources: unknown[] };
      return list.resources;
    };
    const lists = await Promise.all([read(this.rulesVersion), read('v1alpha3')]);
    response.end(JSON.stringify({ resources: lists.flat() }));
  }
}

function isAccepted({ statusCode = 0 }: IncomingMessage): boolean {
  return statusCode < 300;
}

/** Reads along, and takes nothing from the client. */
function overhear(outgoing: ClientRequest): Promise<Reply | undefined> {
  return new Promise((resolve) => {
    outgoing.on('error', () => resolve(undefined));
    outgoing.on('response', (upstream) => {
      const chunks: Buffer[] = [];
      upstream.on('data', (chunk: Buffer) => chunks.push(chunk));
      upstream.on('end', () =>
        resolve({ status: upstream.statusCode ?? 0, body: Buffer.concat(chunks).toString() }),
      );
      upstream.on('close', () => resolve(undefined));
    });
  });
}
