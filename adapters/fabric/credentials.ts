import { ExpectedError } from '../../model/errors.ts';
import { SECRETS } from '../../model/resources/core.ts';
import type { ObjectRef } from '../../model/resources/metadata.ts';
import type { KubeClient } from '../kube/client.ts';

/** Reads the given keys of the fabric's Secret. */
export type CredentialReader = <Key extends string>(keys: Key[]) => Promise<Record<Key, string>>;

export async function readCredentials<Key extends string>(
  client: KubeClient,
  place: Required<ObjectRef>,
  keys: Key[],
): Promise<Record<Key, string>> {
  const name = `the Secret ${place.namespace}/${place.name}`;
  const secret = await client.get(SECRETS, place);
  if (!secret)
    throw new ExpectedError(`${name} does not exist; create it with the keys ${keys.join(', ')}`);

  const data = secret.data ?? {};
  const missing = keys.filter((key) => data[key] === undefined);
  if (missing.length > 0) throw new ExpectedError(`${name} lacks the keys ${missing.join(', ')}`);

  // A value made with `echo` or from a file ends in a line break that nobody meant.
  const decode = (value = '') =>
    Buffer.from(value, 'base64')
      .toString()
      .replace(/\r?\n$/, '');
  return Object.fromEntries(keys.map((key) => [key, decode(data[key])])) as Record<Key, string>;
}
