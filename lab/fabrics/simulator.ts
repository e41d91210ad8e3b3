import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import express, { type Express, type Request, type Response } from 'express';
import { pause } from '../../adapters/timing.ts';
import type { Certificate } from '../certificate.ts';
import type { Manifest } from '../cluster/manifests.ts';
import { LOOPBACK } from '../processes/ports.ts';
import { waitFor } from '../wait-for.ts';
import { FabricPool } from './pool.ts';

/** What goes wrong with one change. With a lost reply or a gateway error, it still takes effect. */
export type Mishap = 'requestLost' | 'replyLost' | 'gatewayError' | 'changeFails';

export interface Change {
  kind: 'attach' | 'detach';
  machine: string;
}

/** One change that has reached the fabric. */
export interface Exchange {
  isDoomed: boolean;
  reply(status: number, body?: object, headers?: Record<string, string>): void;
}

/** How a Node is recognised as one of the fabric's machines. */
export interface NodeIdentity {
  providerID?: string;
  systemUUID?: string;
  annotations?: Record<string, string>;
  manifests?: Manifest[];
}

export interface Site {
  certificate: Certificate;
  ports: [number, number];
}

/** What every simulated fabric manager has: a pool, real sockets, and ways to go wrong. */
export abstract class FabricSimulator {
  readonly pool = new FabricPool();
  readonly credentials = {
    realm: 'lab',
    username: 'gpuwarden',
    password: randomBytes(12).toString('hex'),
    client_id: 'cdi',
    client_secret: randomBytes(12).toString('hex'),
  };
  /** Bearer or session tokens that are good now. */
  readonly tokens = new Set<string>();
  /** Each change that was asked for, in order. */
  readonly changes: Change[] = [];
  /** Used up by the next changes, one each. */
  readonly mishaps: Mishap[] = [];
  changeTimeMs = 300;
  /** Gets each request first, and returns true if it has dealt with it. */
  intercept: (request: Request, response: Response) => boolean = () => false;

  protected readonly site: Site;
  /** Changes under way, by machine. */
  protected readonly working = new Map<string, Change['kind']>();
  #servers: http.Server[] = [];

  constructor(site: Site) {
    this.site = site;
  }

  /** The variables that point gpuwarden here. Where CoHDI's operator has them, they are its own. */
  abstract get variables(): Record<string, string>;

  abstract identityOf(node: string, machine: string): NodeIdentity;

  /** Its services, one for each port that it uses. */
  protected abstract services(): Express[];

  protected get usesTls(): boolean {
    return true;
  }

  protected get address(): string {
    return `${LOOPBACK}:${this.site.ports[0]}`;
  }

  async start(): Promise<void> {
    const { cert, key } = this.site.certificate;
    this.#servers = this.services().map((service, index) => {
      const app = express()
        .disable('etag')
        .use(express.json(), express.urlencoded())
        .use((request, response, next) => this.intercept(request, response) || next())
        .use(service.disable('etag'));
      const server = this.usesTls ? https.createServer({ cert, key }, app) : http.createServer(app);
      return server.listen(this.site.ports[index], LOOPBACK);
    });
    await Promise.all(this.#servers.map((server) => once(server, 'listening')));
  }

  async stop(): Promise<void> {
    const servers = this.#servers.splice(0);
    for (const server of servers) server.close().closeAllConnections();
    await Promise.all(servers.map((server) => once(server, 'close')));
    await waitFor('changes under way to end', () => this.working.size === 0);
  }

  /** Nothing if the request is lost on its way. */
  protected receive(change: Change, response: Response): Exchange | undefined {
    this.changes.push(change);
    const mishap = this.mishaps.shift();
    const hangUp = () => void response.socket?.destroy();
    if (mishap === 'requestLost') {
      hangUp();
      return undefined;
    }
    if (mishap === 'gatewayError') response.status(502).type('html').send('<h1>Bad Gateway</h1>');
    return {
      isDoomed: mishap === 'changeFails',
      reply: (status, body, headers = {}) => {
        if (mishap === 'replyLost') hangUp();
        else if (!response.headersSent) response.status(status).set(headers).json(body);
      },
    };
  }

  /** A change goes on whether or not anyone is still listening. */
  protected async work<T>({ kind, machine }: Change, effect: () => T): Promise<T> {
    this.working.set(machine, kind);
    await pause(this.changeTimeMs);
    this.working.delete(machine);
    return effect();
  }
}
