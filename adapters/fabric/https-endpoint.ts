import { readFile } from 'node:fs/promises';
import { messageOf } from '../../model/errors.ts';
import { plainLine } from '../../model/text.ts';
import { jsonOrNothing, readBody, send } from '../http.ts';
import { FabricError } from './fabric.ts';

const MAX_REPLY_BYTES = 32 * 1024 * 1024;

export interface FabricRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string;
  deadlineMs?: number;
}

export interface FabricReply {
  status: number;
  json: unknown;
}

/** A fabric manager's host. Its certificate is always verified. */
export class HttpsEndpoint {
  readonly #origin: string;
  readonly #caFile: string | undefined;

  constructor(origin: string, caFile: string | undefined) {
    this.#origin = origin;
    this.#caFile = caFile;
  }

  async request({ path, deadlineMs = 30_000, ...request }: FabricRequest): Promise<FabricReply> {
    let connected = false;
    try {
      const response = await send(new URL(path, this.#origin), {
        ...request,
        deadlineMs,
        // Read each time, so that a rotated bundle needs no restart.
        ca: this.#caFile ? await readFile(this.#caFile) : undefined,
        rejectUnauthorized: true,
        // A connection of its own: a reused one that breaks would leave the outcome unclear.
        agent: false,
        onConnected: () => (connected = true),
      });
      const text = await readBody(response, MAX_REPLY_BYTES);
      return { status: response.statusCode ?? 0, json: jsonOrNothing(text) };
    } catch (error) {
      const what = connected ? 'no reply from' : 'cannot reach';
      const message = `${what} the fabric manager at ${this.#origin}: ${plainLine(messageOf(error))}`;
      throw new FabricError(connected ? 'Unclear' : 'NotSent', message);
    }
  }
}
