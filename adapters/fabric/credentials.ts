import { CREDENTIALS_SECRET } from '../../model/permissions.ts';
import { SECRETS } from '../../model/resources/core.ts';
import type { KubeClient } from '../kube/client.ts';

const KEYS = ['username', 'password', 'client_id', 'client_secret', 'realm'] as const;

export type FsasCredentials = Record<(typeof KEYS)[number], string>;

export async function readFsasCredentials(
  client: KubeClient,
  namespace: string,
): Promise<FsasCredentials> {
  const name = `the Secret ${namespace}/${CREDENTIALS_SECRET}`;
  const secret = await client.get(SECRETS, { namespace, name: CREDENTIALS_SECRET });
  if (!secret)
    throw new Error(`${name} does not exist; create it with the keys ${KEYS.join(', ')}`);

  const data = secret.data ?? {};
  const missing = KEYS.filter((key) => data[key] === undefined);
  if (missing.length > 0) throw new Error(`${name} lacks the keys ${missing.join(', ')}`);

  // A value made with `echo` or from a file ends in a line break that nobody meant.
  const decode = (value = '') =>
    Buffer.from(value, 'base64')
      .toString()
      .replace(/\r?\n$/, '');
  return Object.fromEntries(KEYS.map((key) => [key, decode(data[key])])) as FsasCredentials;
}
