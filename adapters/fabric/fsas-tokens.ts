import type { Logger } from 'pino';
import { z } from 'zod';
import { plainLine } from '../../model/text.ts';
import { isoTime, SECOND } from '../../model/time.ts';
import { jsonOrNothing } from '../http.ts';
import type { FsasCredentials } from './credentials.ts';
import type { HttpsEndpoint } from './https-endpoint.ts';

const RENEW_EARLY_MS = 30 * SECOND;

const grantSchema = z.object({
  access_token: z.string().min(1),
  expires_in: z.number().optional(),
});
const refusalSchema = z.object({ error: z.string(), error_description: z.string().optional() });
const claimsSchema = z.object({ exp: z.number() });

/** Bearer tokens from the Fsas token service. Callers share one token, and one renewal. */
export class FsasTokens {
  readonly #endpoint: HttpsEndpoint;
  readonly #readCredentials: () => Promise<FsasCredentials>;
  readonly #log: Logger;
  #cached: { token: string; renewAt: number } | undefined;
  #renewal: Promise<string> | undefined;

  constructor(
    endpoint: HttpsEndpoint,
    readCredentials: () => Promise<FsasCredentials>,
    log: Logger,
  ) {
    this.#endpoint = endpoint;
    this.#readCredentials = readCredentials;
    this.#log = log;
  }

  async current(): Promise<string> {
    if (this.#cached && Date.now() < this.#cached.renewAt) return this.#cached.token;
    this.#renewal ??= this.#renew().finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }

  discard(token: string): void {
    if (this.#cached?.token === token) this.#cached = undefined;
  }

  async #renew(): Promise<string> {
    const { realm, ...login } = await this.#readCredentials();
    const form = {
      grant_type: 'password',
      scope: 'openid',
      response_type: 'id_token token',
      ...login,
    };
    const { status, json } = await this.#endpoint.request({
      method: 'POST',
      path: `/id_manager/realms/${encodeURIComponent(realm)}/protocol/openid-connect/token`,
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body: new URLSearchParams(form).toString(),
    });
    const grant = grantSchema.safeParse(json).data;
    if (status !== 200 || !grant) {
      const refusal = refusalSchema.safeParse(json).data;
      const why = refusal
        ? `${refusal.error} ${refusal.error_description ?? ''}`
        : 'no token in the reply';
      throw new Error(`the fabric's token service answered HTTP ${status}: ${plainLine(why)}`);
    }

    const expiresAt =
      expiryOf(grant.access_token) ?? Date.now() + (grant.expires_in ?? 60) * SECOND;
    this.#cached = { token: grant.access_token, renewAt: expiresAt - RENEW_EARLY_MS };
    this.#log.info({ expiresAt: isoTime(expiresAt) }, 'renewed the fabric token');
    return grant.access_token;
  }
}

function expiryOf(token: string): number | undefined {
  const payload = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  const claims = claimsSchema.safeParse(jsonOrNothing(payload)).data;
  return claims && claims.exp * SECOND;
}
