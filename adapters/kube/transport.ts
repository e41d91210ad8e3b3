import type { IncomingMessage } from 'node:http';
import { codeOf, ExpectedError, messageOf } from '../../model/errors.ts';
import { plainLine } from '../../model/text.ts';
import { jsonOrNothing, readBody, send } from '../http.ts';
import { pause } from '../timing.ts';
import type { ClusterAccess } from './cluster-access.ts';
import { ApiError } from './errors.ts';

const DEFAULT_DEADLINE_MS = 15_000;
const MAX_ATTEMPTS = 4;
const MAX_RETRY_AFTER_SECONDS = 30;

export interface Call {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  deadlineMs?: number;
  signal?: AbortSignal;
  /** For an eviction a 429 is the answer, not a sign of overload. */
  throttleIsFinal?: boolean;
}

/** Raw JSON to and from the API server, with a deadline on every call. */
export class Transport {
  readonly #access: ClusterAccess;
  readonly #guardWrite: () => void;

  /** The guard runs just before each attempt at a write, and stops it by throwing. */
  constructor(access: ClusterAccess, guardWrite: () => void = () => undefined) {
    this.#access = access;
    this.#guardWrite = guardWrite;
  }

  async json(call: Call): Promise<unknown> {
    return JSON.parse(await readBody(await this.open(call)));
  }

  /** Resolves with a successful reply whose body is still to be read. */
  async open(call: Call): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      const askedAt = performance.now();
      const response = await this.#send(call);
      const status = response.statusCode ?? 0;
      if (status < 300) {
        // An error may come from a load balancer, whose clock is its own.
        this.#access.clock?.hear(response.headers.date, askedAt);
        return response;
      }

      const error = apiError(status, await readBody(response));
      if (status === 401 && attempt === 1) {
        this.#access.reload();
      } else if (status === 429 && !call.throttleIsFinal && attempt < MAX_ATTEMPTS) {
        const seconds = Number(response.headers['retry-after']) || 1;
        await pause(Math.min(seconds, MAX_RETRY_AFTER_SECONDS) * 1000, call.signal);
      } else {
        throw error;
      }
    }
  }

  async #send(call: Call, mayResend = call.method === 'GET'): Promise<IncomingMessage> {
    const url = new URL(this.#access.server + call.path);
    for (const [key, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(key, value);
    }
    const options = await this.#access.requestOptions();
    const guard = call.method === 'GET' ? undefined : this.#guardWrite;
    guard?.();
    try {
      return await send(url, {
        ...options,
        method: call.method,
        headers: {
          ...options.headers,
          accept: 'application/json',
          'content-type': call.contentType ?? 'application/json',
          'user-agent': 'gpuwarden',
        },
        body: call.body === undefined ? undefined : JSON.stringify(call.body),
        deadlineMs: call.deadlineMs ?? DEFAULT_DEADLINE_MS,
        signal: call.signal,
        // A process can be frozen while it connects, and wake when another leads.
        onConnected: guard,
      });
    } catch (error) {
      // The server may close a pooled connection just as it is reused.
      if (mayResend && codeOf(error) === 'ECONNRESET') return this.#send(call, false);
      const way = this.#access.proxy ? ` through the proxy ${this.#access.proxy}` : '';
      throw new ExpectedError(
        `cannot reach the API server at ${url.origin}${way}: ${messageOf(error)}`,
        {
          cause: error,
        },
      );
    }
  }
}

function apiError(status: number, body: string): ApiError {
  const reply = jsonOrNothing(body) as
    { message?: string; details?: { name?: string; causes?: { message?: string }[] } } | undefined;
  const parts = [reply?.message ?? `HTTP ${status} ${body}`];
  // Only the cause names the PodDisruptionBudget that refuses an eviction.
  if (status === 429) parts.push(reply?.details?.causes?.[0]?.message ?? '');
  if (status === 403) parts.push('(`gpuwarden rbac` prints the permissions that are needed)');
  return new ApiError(status, plainLine(parts.join(' '), 1000), reply?.details?.name);
}
