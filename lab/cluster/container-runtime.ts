import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import type { Certificate } from '../certificate.ts';
import { LOOPBACK } from '../processes/ports.ts';
import type { Container } from './lab-pod.ts';

export interface Ending {
  exitCode: number;
  output: string;
}

/** What a container of some image does with its GPUs. A pod of any other image runs for ever. */
export type Image = (run: { container: Container; uuids: string[] }) => Ending | Promise<Ending>;

/** The lab's images, and the kubelet's port from which the API server fetches their logs. */
export class ContainerRuntime {
  readonly images = new Map<string, Image | 'unpullable'>();
  /** By namespace/name. */
  readonly logs = new Map<string, string>();
  readonly port: number;
  readonly #server: Server;

  constructor({ cert, key }: Certificate, port: number) {
    this.port = port;
    this.#server = createServer({ cert, key }, ({ url = '' }, response) => {
      const log = this.logs.get(/^\/containerLogs\/([^/]+\/[^/]+)\//.exec(url)?.[1] ?? '');
      if (log === undefined) response.writeHead(404).end('no such container');
      else response.end(askedPart(log, new URLSearchParams(url.split('?')[1])));
    });
  }

  async start(): Promise<void> {
    await once(this.#server.listen(this.port, LOOPBACK), 'listening');
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }
}

/** As the kubelet does, it takes the last lines first, and then cuts those short. */
function askedPart(log: string, query: URLSearchParams): Buffer {
  const lines = log.split(/(?<=\n)/).slice(-Number(query.get('tailLines') ?? Infinity));
  return Buffer.from(lines.join('')).subarray(0, Number(query.get('limitBytes') ?? Infinity));
}
