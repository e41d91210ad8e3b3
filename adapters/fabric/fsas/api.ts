import type { Logger } from 'pino';
import * as z from 'zod';
import type { CredentialReader } from '../credentials.ts';
import type { Endpoint, FabricReply } from '../endpoint.ts';
import { FabricError } from '../fabric.ts';
import { refusal } from '../replies.ts';
import { SharedToken } from '../shared-token.ts';
import { requestToken } from './tokens.ts';

export const MACHINE_ID = /^[\w-]+$/;

const errorSchema = z.object({
  detail: z.object({ code: z.unknown().optional(), message: z.unknown().optional() }),
});

/** Authenticated calls to the host that serves both Fsas managers. */
export class FsasApi {
  readonly #endpoint: Endpoint;
  readonly #token: SharedToken;

  constructor(endpoint: Endpoint, credentials: CredentialReader, log: Logger) {
    this.#endpoint = endpoint;
    this.#token = new SharedToken(() => requestToken(endpoint, credentials, log));
  }

  /** A call with a body is a change. Throws for anything but a success. */
  async call(method: string, path: string, body?: object): Promise<FabricReply> {
    const isMachineRead = method === 'GET' && /\/machines\/[\w-]+(\?|$)/.test(path);
    const reply = await this.#token.use((token) =>
      this.#endpoint.request({
        method,
        path,
        headers: { authorization: `Bearer ${token}` },
        body,
        isChange: body !== undefined,
        isSlow: isMachineRead,
      }),
    );
    if (reply.status < 300) return reply;
    const detail = errorSchema.safeParse(reply.json).data?.detail;
    const said = detail && [detail.code, detail.message].map(asText).join(' ');
    const isMachineUnknown = isMachineRead && said && reply.status === 404;
    throw refusal(reply, said, isMachineUnknown ? 'NoSuchMachine' : undefined);
  }
}

function asText(value: unknown = ''): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function machinePath(machine: string): string {
  if (!MACHINE_ID.test(machine))
    throw new FabricError('NotSent', `"${machine}" is not a machine id`);
  return `/machines/${machine}`;
}
