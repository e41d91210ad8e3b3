import type { Logger } from 'pino';
import * as z from 'zod';
import { clock } from '../../../model/clock.ts';
import { ExpectedError } from '../../../model/errors.ts';
import { plainLine } from '../../../model/text.ts';
import { isoTime, SECOND } from '../../../model/time.ts';
import { jsonOrNothing } from '../../http.ts';
import type { CredentialReader } from '../credentials.ts';
import type { Endpoint } from '../endpoint.ts';
import type { Grant } from '../shared-token.ts';

const RENEW_EARLY_MS = 30 * SECOND;
const DEFAULT_LIFE_SECONDS = 60;

const grantSchema = z.object({
  access_token: z.string().min(1),
  expires_in: z.number().optional(),
});
const refusalSchema = z.object({ error: z.string(), error_description: z.string().optional() });
const claimsSchema = z.object({ exp: z.number() });

/** Gets a bearer token from the Fsas token service. */
export async function requestToken(
  endpoint: Endpoint,
  credentials: CredentialReader,
  log: Logger,
): Promise<Grant> {
  const { realm, ...login } = await credentials([
    'username',
    'password',
    'client_id',
    'client_secret',
    'realm',
  ]);
  const { status, json } = await endpoint.request({
    method: 'POST',
    isLogin: true,
    path: `/id_manager/realms/${encodeURIComponent(realm)}/protocol/openid-connect/token`,
    body: new URLSearchParams({
      grant_type: 'password',
      scope: 'openid',
      response_type: 'id_token token',
      ...login,
    }),
  });
  const grant = grantSchema.safeParse(json).data;
  if (status !== 200 || !grant) {
    const refusal = refusalSchema.safeParse(json).data;
    const why = refusal
      ? `${refusal.error} ${refusal.error_description ?? ''}`
      : 'no token in the reply';
    throw new ExpectedError(
      `the fabric's token service answered HTTP ${status}: ${plainLine(why)}`,
    );
  }

  const after = (seconds = DEFAULT_LIFE_SECONDS) => clock.now() + seconds * SECOND;
  const expiresAt = [expiryOf(grant.access_token), after(grant.expires_in)].find(isDate) ?? after();
  log.info({ expiresAt: isoTime(expiresAt) }, 'renewed the fabric token');
  return { token: grant.access_token, renewAt: expiresAt - RENEW_EARLY_MS };
}

function expiryOf(token: string): number | undefined {
  const payload = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  const claims = claimsSchema.safeParse(jsonOrNothing(payload)).data;
  return claims && claims.exp * SECOND;
}

/** A time beyond what a Date can hold is no use. */
function isDate(epochMs: number | undefined): boolean {
  return Boolean(epochMs && new Date(epochMs).getTime());
}
