import { readFile } from 'node:fs/promises';
import type { IncomingHttpHeaders } from 'node:http';
import { messageOf } from '../../model/errors.ts';
import { plainLine } from '../../model/text.ts';
import { jsonOrNothing, readBody, send } from '../http.ts';
import { FabricError } from './fabric.ts';

const MAX_REPLY_BYTES = 32 * 1024 * 1024;
const READ_TIMEOUT_MS = 30_000;

export interface EndpointOptions {
  caFile?: string;
  changeTimeoutMs: number;
  /** Runs just before each change, and stops it by throwing. */
  guardChange: () => void;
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

  constructor(origin: string, options: EndpointOptions) {
    this.#origin = origin;
    this.#options = options;
  }

  async request(request: FabricRequest): Promise<FabricReply> {
    const { method, path, body, isChange = false, isSlow } = request;
    const { caFile, changeTimeoutMs, guardChange } = this.#options;
    const isForm = body instanceof URLSearchParams;
    const contentType = isForm ? 'application/x-www-form-urlencoded' : 'application/json';
    try {
      if (isChange) guardChange();
    } catch (error) {
      throw new FabricError('NotSent', messageOf(error));
    }

    const readTimeoutMs = Math.max(READ_TIMEOUT_MS, isSlow ? changeTimeoutMs : 0);
    let connected = false;
    try {
      const response = await send(this.#urlOf(path), {
        method,
        headers: { accept: 'application/json', 'content-type': contentType, ...request.headers },
        body: isForm ? body.toString() : body && JSON.stringify(body),
        deadlineMs: isChange ? changeTimeoutMs : readTimeoutMs,
        // Read each time, so that a rotated bundle needs no restart.
        ca: caFile ? await readFile(caFile) : undefined,
        rejectUnauthorized: true,
        // A connection of its own: a reused one that breaks would leave the outcome unclear.
        agent: false,
        onConnected: () => (connected = true),
      });
      const { statusCode: status = 0, headers } = response;
      const text = await readBody(response, MAX_REPLY_BYTES);
      return { status, headers, text, json: jsonOrNothing(text), wasChange: isChange };
    } catch (error) {
      const what = connected ? 'no reply from' : 'cannot reach';
      const message = `${what} the fabric manager at ${this.#origin}: ${plainLine(messageOf(error))}`;
      throw new FabricError(connected && isChange ? 'Unclear' : 'NotSent', message);
    }
  }

  // Paths also come from the fabric's replies, and must not lead our credentials to another host.
  #urlOf(path: string): URL {
    const { pathname, search } = new URL(path, this.#origin);
    return Object.assign(new URL(this.#origin), { pathname, search });
  }
}
