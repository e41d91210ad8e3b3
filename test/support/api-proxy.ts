import { once } from 'node:events';
import { createServer, request as forward } from 'node:https';
import { Transform } from 'node:stream';
import { onTestFinished } from 'vitest';

/** Stands between a client and the real API server, to make the network misbehave. */
export class ApiProxy {
  requests = [];
  connections = 0;
  /** Gets each request first, and returns true if it has dealt with it. */
  intercept = () => false;
  /** Gets each write that the API server has accepted, with its body, before the client hears of it. */
  onWritten = () => {};
  /** Serves the real `v1alpha3` under this name, as a newer cluster would. */
  rulesVersion = 'v1alpha3';
  #watches = new Set();
  #server;
  #cluster;

  static async start(lab) {
    const proxy = new ApiProxy();
    const { cert, key } = lab.cluster.certificate;
    proxy.#cluster = lab.cluster;
    proxy.#server = createServer({ cert, key }, (request, response) =>
      proxy.#handle(request, response),
    );
    proxy.#server.on('secureConnection', () => proxy.connections++).listen(0, '127.0.0.1');
    await once(proxy.#server, 'listening');
    onTestFinished(() => void proxy.#server.close().closeAllConnections());
    return proxy;
  }

  get url() {
    return `https://127.0.0.1:${this.#server.address().port}`;
  }

  /** For one of gpuwarden's two roles, through this proxy. */
  kubeconfigFor(role, node = undefined) {
    return this.#cluster.kubeconfigFor('gpuwarden', `gpuwarden-${role}`, {
      server: this.url,
      node,
    });
  }

  /** Open watches stay open, and deliver nothing more. */
  muteWatches(pathPart = '') {
    for (const { upstream, url } of this.#watches) if (url.includes(pathPart)) upstream.unpipe();
  }

  cutWatches(pathPart = '') {
    for (const { response, url } of this.#watches) if (url.includes(pathPart)) response.destroy();
  }

  async #handle(request, response) {
    this.requests.push({ method: request.method, url: request.url });
    if (this.intercept(request, response)) return;

    const isRenamed = this.rulesVersion !== 'v1alpha3';
    if (isRenamed && request.url.includes('/v1alpha3'))
      return void response.writeHead(404).end('404 page not found');
    const [newName, oldName] = [`resource.k8s.io/${this.rulesVersion}`, 'resource.k8s.io/v1alpha3'];
    const isOnRules = isRenamed && request.url.startsWith(`/apis/${newName}/devicetaintrules`);
    if (isRenamed && request.url === `/apis/${newName}`) return this.#discovery(response);
    const toOld = (text) => (isOnRules ? text.replaceAll(newName, oldName) : text);

    const body = toOld(Buffer.concat(await request.toArray().catch(() => [])).toString());
    const headers = { ...request.headers, 'content-length': Buffer.byteLength(body) };
    const options = { method: request.method, headers, ca: this.#cluster.certificate.cert };
    const outgoing = forward(this.#cluster.server + toOld(request.url), options, (upstream) => {
      if (request.method !== 'GET' && upstream.statusCode < 300) this.onWritten(request, body);
      delete upstream.headers['content-length'];
      response.writeHead(upstream.statusCode, upstream.headers).flushHeaders();
      const rename = new Transform({
        transform: (chunk, _, done) =>
          done(null, isOnRules ? chunk.toString().replaceAll(oldName, newName) : chunk),
      });
      upstream.on('error', () => response.destroy());
      upstream.pipe(rename).pipe(response);
      const watch = { upstream, response, url: request.url };
      if (request.url.includes('watch=true')) this.#watches.add(watch);
      response.on('close', () => this.#watches.delete(watch));
    });
    outgoing.on('error', () => response.destroy()).end(body);
    response.on('close', () => response.writableFinished || outgoing.destroy());
  }

  async #discovery(response) {
    const read = (version) =>
      this.#cluster.client.transport
        .json({ method: 'GET', path: `/apis/resource.k8s.io/${version}` })
        .catch(() => ({ resources: [] }));
    const lists = await Promise.all([read(this.rulesVersion), read('v1alpha3')]);
    response.end(JSON.stringify({ resources: lists.flatMap(({ resources }) => resources) }));
  }
}
