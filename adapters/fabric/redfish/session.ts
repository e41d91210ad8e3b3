import type { Logger } from 'pino';
import * as z from 'zod';
import { LIMITS } from '../../../model/limits.ts';
import type { CredentialReader } from '../credentials.ts';
import type { Endpoint, FabricReply, FabricRequest } from '../endpoint.ts';
import { FabricError } from '../fabric.ts';
import { parseReply, refusal } from '../replies.ts';
import { SharedToken, type Grant } from '../shared-token.ts';
import { collectionSchema, reasonIn, rootSchema } from './schemas.ts';

const ROOT = '/redfish/v1/';
const BASIC = 'Basic ';

const etagSchema = z.object({ '@odata.etag': z.string() });

export type Fetched<T> = T & { uri: string; etag: string | undefined };

/** Calls to a Redfish service, in one session. Without credentials it does not log in. */
export class RedfishSession {
  readonly #endpoint: Endpoint;
  readonly #token: SharedToken | undefined;
  readonly #log: Logger;
  #logOut: FabricRequest | undefined;

  constructor(endpoint: Endpoint, credentials: CredentialReader | undefined, log: Logger) {
    this.#endpoint = endpoint;
    this.#token = credentials && new SharedToken(() => this.#logIn(credentials));
    this.#log = log;
  }

  request(request: FabricRequest): Promise<FabricReply> {
    const send = (authorization: Record<string, string>) =>
      this.#endpoint.request({ ...request, headers: { ...request.headers, ...authorization } });
    return this.#token ? this.#token.use((token) => send(headerFor(token))) : send({});
  }

  /** Needs no login. */
  async root(): Promise<z.infer<typeof rootSchema>> {
    const reply = await this.#endpoint.request({ method: 'GET', path: ROOT });
    return parseReply(rootSchema, requireSuccess(reply), ROOT);
  }

  async get<T>(schema: z.ZodType<T>, uri: string): Promise<Fetched<T>> {
    return fetched(schema, uri, await this.request({ method: 'GET', path: uri }));
  }

  /** Returns the error if the service answers, but not with such a resource. Throws if it does not answer. */
  async tryGet<T>(schema: z.ZodType<T>, uri: string): Promise<Fetched<T> | FabricError> {
    const reply = await this.request({ method: 'GET', path: uri });
    try {
      return fetched(schema, uri, reply);
    } catch (error) {
      if (error instanceof FabricError) return error;
      throw error;
    }
  }

  async members(collection: string): Promise<string[]> {
    const members: string[] = [];
    let next: string | null | undefined = collection;
    for (let pages = 0; next; pages++) {
      if (pages === LIMITS.fabricPages)
        throw new FabricError('NotSent', `${collection} has more than ${LIMITS.fabricPages} pages`);
      const page: z.infer<typeof collectionSchema> = await this.get(collectionSchema, next);
      for (const member of page.Members) members.push(member);
      next = page['Members@odata.nextLink'];
    }
    // There is always a system, and a block that it is made of.
    if (members.length === 0) throw new FabricError('NotSent', `${collection} lists nothing`);
    return members;
  }

  /** A service allows only so many sessions. */
  async close(): Promise<void> {
    if (this.#logOut) await this.#endpoint.request(this.#logOut);
  }

  async #logIn(credentials: CredentialReader): Promise<Grant> {
    const { username, password } = await credentials(['username', 'password']);
    const sessions = (await this.root()).Links?.Sessions;
    if (!sessions) {
      const token = BASIC + Buffer.from(`${username}:${password}`).toString('base64');
      return { token, renewAt: Infinity };
    }
    const body = { UserName: username, Password: password };
    const reply = await this.#endpoint.request({
      method: 'POST',
      path: sessions,
      body,
      isLogin: true,
    });
    const token = reply.headers['x-auth-token'];
    if (reply.status >= 300 || typeof token !== 'string') {
      // A service may quote the property that it rejects.
      const reason = reasonIn(reply.json)?.replaceAll(password, '…') ?? 'no token in the reply';
      throw refusal(reply, `cannot log in: ${reason}`);
    }
    const path = reply.headers.location;
    this.#logOut = path ? { method: 'DELETE', path, headers: headerFor(token) } : undefined;
    this.#log.info('renewed the fabric token');
    // A session ends when it is idle, which the probe never lets it be.
    return { token, renewAt: Infinity };
  }
}

function headerFor(token: string): Record<string, string> {
  return token.startsWith(BASIC) ? { authorization: token } : { 'x-auth-token': token };
}

export function requireSuccess(reply: FabricReply): FabricReply {
  if (reply.status < 300) return reply;
  // An ETag has gone stale between our read and our change.
  const isStale = [412, 428].includes(reply.status);
  throw refusal(reply, reasonIn(reply.json), isStale ? 'Busy' : undefined);
}

export function fetched<T>(schema: z.ZodType<T>, uri: string, reply: FabricReply): Fetched<T> {
  const content = parseReply(schema, requireSuccess(reply), uri);
  const etag = reply.headers.etag ?? etagSchema.safeParse(reply.json).data?.['@odata.etag'];
  return { ...content, uri, etag };
}
