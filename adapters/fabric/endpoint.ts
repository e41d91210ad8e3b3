import { readFileSync } from 'node:fs';
import http, { type IncomingHttpHeaders } from 'node:http';
import https from 'node:https';
import { codeOf, messageOf } from '../../model/errors.ts';
import { LIMITS, limitText } from '../../model/limits.ts';
import { plainLine } from '../../model/text.ts';
import { SECOND } from '../../model/time.ts';
import type { FabricTraffic, RequestKind } from '../../model/totals.ts';
import { jsonOrNothing, readBody, ReplyTooLarge, send, type HttpRequest } from '../http.ts';
import { FabricError } from './fabric.ts';

const READ_TIMEOUT_MS = 30_000;
const IDLE_CONNECTIONS = 64;
/** A firewall may drop an idle connection without a word. */
const IDLE_MS = 4000;

export interface EndpointOptions {
  caFile?: string;
  changeTimeoutMs: number;
  /** Runs just before each change, and stops it by throwing. */
  guardChange: () => void;
  traffic: FabricTraffic;
}

export interface FabricRequest {
  method: string;
  path: string;
  headers?: Record<string, string>;
  /** Sent as JSON, unless it is a form. */
  body?: object;
  /** Whether it can move a device. */
  isChange?: boolean;
  /** A read that may have to queue behind a change. */
  isSlow?: boolean;
  isLogin?: boolean;
}

export interface FabricReply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
  json: unknown;
  wasChange: boolean;
}

/** A fabric manager's host. Over HTTPS its certificate is always verified. */
export class Endpoint {
  readonly #origin: string;
  readonly #options: EndpointOptions;
  readonly #pool: http.Agent;

  constructor(origin: string, options: EndpointOptions) {
    this.#origin = origin;
    this.#options = options;
    const { Agent } = origin.startsWith('https:') ? https : http;
    this.#pool = new Agent({ keepAlive: true, timeout: IDLE_MS, maxFreeSockets: IDLE_CONNECTIONS });
  }

  async request(request: FabricRequest): Promise<FabricReply> {
    try {
      if (request.isChange) this.#options.guardChange();
    } catch (error) {
      throw new FabricError('NotSent', messageOf(error));
    }

    const startedAt = performance.now();
    let reply: FabricReply | undefined;
    try {
      return (reply = await this.#exchange(request));
    } finally {
      this.#count(kindOf(request), reply, (performance.now() - startedAt) / SECOND);
    }
  }

  #count(kind: RequestKind, reply: FabricReply | undefined, seconds: number): void {
    const { requests, errors, tokenRenewals } = this.#options.traffic;
    if (!reply) return errors.inc({ kind, cause: 'NoReply' });
    requests.observe({ kind }, seconds);
    if (reply.status >= 400) errors.inc({ kind, cause: 'Refused' });
    else if (kind === 'login') tokenRenewals.inc();
  }

  async #exchange(request: FabricRequest): Promise<FabricReply> {
    const { method, isChange = false } = request;
    let connected = false;
    const onConnected = () => {
      // A process can be frozen while it connects, and wake when another leads.
      if (isChange) this.#options.guardChange();
      connected = true;
    };
    // A connection that is reused can break just then, which would leave a change's outcome unclear.
    const alone = () => this.#send(request, { agent: false, onConnected });
    try {
      if (method !== 'GET') return await alone();
      return await this.#send(request, { agent: this.#pool }).catch((error) => {
        if (codeOf(error) !== 'ECONNRESET') throw error;
        return alone();
      });
    } catch (error) {
      const what = connected ? 'no reply from' : 'cannot reach';
      const message =
        error instanceof ReplyTooLarge
          ? `the reply of the fabric manager at ${this.#origin} is larger than the limit of ${limitText('fabricReplySize')}`
          : `${what} the fabric manager at ${this.#origin}: ${plainLine(messageOf(error))}`;
      throw new FabricError(connected && isChange ? 'Unclear' : 'NotSent', message);
    }
  }

  async #send(
    { method, path, headers, body, isChange = false, isSlow }: FabricRequest,
    connection: Pick<HttpRequest, 'agent' | 'onConnected'>,
  ): Promise<FabricReply> {
    const { caFile, changeTimeoutMs } = this.#options;
    const isForm = body instanceof URLSearchParams;
    const contentType = isForm ? 'application/x-www-form-urlencoded' : 'application/json';
    const readTimeoutMs = Math.max(READ_TIMEOUT_MS, isSlow ? changeTimeoutMs : 0);
    const response = await send(this.#urlOf(path), {
      ...connection,
      method,
      headers: { accept: 'application/json', 'content-type': contentType, ...headers },
      body: isForm ? body.toString() : body && JSON.stringify(body),
      deadlineMs: isChange ? changeTimeoutMs : readTimeoutMs,
      // Read each time, so that a rotated bundle needs no restart.
      ca: caFile ? readFileSync(caFile) : undefined,
      rejectUnauthorized: true,
    });
    const text = await readBody(response, LIMITS.fabricReplySize);
    return {
      status: response.statusCode ?? 0,
      headers: response.headers,
      text,
      json: jsonOrNothing(text),
      wasChange: isChange,
    };
  }

  // Paths also come from the fabric's replies, and must not lead our credentials to another host.
  #urlOf(path: string): URL {
    const { pathname, search } = new URL(path, this.#origin);
    return Object.assign(new URL(this.#origin), { pathname, search });
  }
}

function kindOf({ isChange, isLogin }: FabricRequest): RequestKind {
  if (isLogin) return 'login';
  return isChange ? 'change' : 'read';
}
