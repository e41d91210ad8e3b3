import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import type { FabricReply } from './endpoint.ts';
import { FabricError } from './fabric.ts';

export interface Grant {
  token: string;
  renewAt: number;
}

/** One token for all callers, and one renewal at a time. */
export class SharedToken {
  readonly #renew: () => Promise<Grant>;
  #grant: Grant | undefined;
  #renewal: Promise<Grant> | undefined;

  constructor(renew: () => Promise<Grant>) {
    this.#renew = renew;
  }

  /** Makes a call. A 401 has changed nothing, so the call is repeated once with a new token. */
  async use(call: (token: string) => Promise<FabricReply>): Promise<FabricReply> {
    const reply = await this.#attempt(call);
    return reply.status === 401 ? this.#attempt(call) : reply;
  }

  async #attempt(call: (token: string) => Promise<FabricReply>): Promise<FabricReply> {
    const grant = await this.#current();
    const reply = await call(grant.token);
    if (reply.status === 401 && this.#grant === grant) this.#grant = undefined;
    return reply;
  }

  async #current(): Promise<Grant> {
    if (this.#grant && clock.now() < this.#grant.renewAt) return this.#grant;
    this.#renewal ??= this.#renew().finally(() => (this.#renewal = undefined));
    try {
      this.#grant = await this.#renewal;
      return this.#grant;
    } catch (error) {
      throw new FabricError('NotSent', messageOf(error));
    }
  }
}
