// How far back the stored incidents can reach.
import { GPU_INCIDENTS, MOST_INCIDENTS } from '../../model/resources/incident.ts';
import { crdName, CRDS } from '../../model/resources/metadata.ts';
import { objectPath, type KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

/** Nothing for someone who may not read the CRD. */
export async function recordedSince(client: KubeClient): Promise<number | undefined> {
  try {
    const crd = await client.get(CRDS, { name: crdName(GPU_INCIDENTS) });
    return crd && Date.parse(crd.metadata.creationTimestamp);
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}

export async function holdsMostIncidents({ transport }: KubeClient): Promise<boolean> {
  const path = objectPath(GPU_INCIDENTS, GPU_INCIDENTS.versions[0], {});
  const { metadata } = (await transport.json({ method: 'GET', path, query: { limit: '1' } })) as {
    metadata: { remainingItemCount?: number };
  };
  return 1 + (metadata.remainingItemCount ?? 0) >= MOST_INCIDENTS;
}
