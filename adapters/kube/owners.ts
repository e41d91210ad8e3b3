import type { Pod } from '../../model/resources/core.ts';
import type { Owner } from '../../model/resources/incident.ts';
import type { KubeClient } from './client.ts';
import { ApiError } from './errors.ts';

const LONGEST_CHAIN = 6;

type References = (Owner & { controller?: boolean })[] | undefined;

interface Discovery {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

function controllerIn(references: References): Owner | undefined {
  const reference = references?.find(({ controller }) => controller) ?? references?.[0];
  if (!reference) return undefined;
  const { apiVersion, kind, name, uid } = reference;
  return { apiVersion, kind, name, uid };
}

/**
 * A pod's owner, that one's owner, and so on, of any kinds. The chain ends early at one that is gone
 * or may not be read.
 */
export async function ownersOf(client: KubeClient, { metadata }: Pod): Promise<Owner[]> {
  const owners: Owner[] = [];
  let owner = controllerIn(metadata.ownerReferences);
  while (owner && owners.push(owner) < LONGEST_CHAIN)
    owner = await ownerOf(client, owner, metadata.namespace ?? '');
  return owners;
}

async function ownerOf(client: KubeClient, object: Owner, namespace: string) {
  const version = object.apiVersion.split('/').map(encodeURIComponent);
  const base = `/${version.length > 1 ? 'apis' : 'api'}/${version.join('/')}`;
  try {
    const { resources } = (await client.transport.json({ method: 'GET', path: base })) as Discovery;
    const served = resources.find(({ kind, name }) => kind === object.kind && !name.includes('/'));
    if (!served) return undefined;
    const segments = [...(served.namespaced ? ['namespaces', namespace] : []), served.name];
    const path = [base, ...[...segments, object.name].map(encodeURIComponent)].join('/');
    const { metadata } = (await client.transport.json({ method: 'GET', path })) as {
      metadata?: { uid: string; ownerReferences: References };
    };
    return metadata?.uid === object.uid ? controllerIn(metadata.ownerReferences) : undefined;
  } catch (error) {
    // Even a server's error can last, as while the kind's webhook is down.
    if (error instanceof ApiError && error.status !== 429) return undefined;
    throw error;
  }
}
