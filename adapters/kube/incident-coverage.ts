// How far back the stored incidents can reach.
import { GPU_INCIDENTS, MOST_INCIDENTS } from '../../model/resources/incident.ts';
import { bareSchema, crdName, CRDS } from '../../model/resources/metadata.ts';
import type { KubeClient } from './client.ts';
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

/** Those that this release cannot read count too. */
export async function countIncidents(client: KubeClient): Promise<number> {
  const { items, remaining } = await client.firstPage(
    { ...GPU_INCIDENTS, schema: bareSchema },
    {},
    1,
  );
  return items.length + remaining;
}

export async function holdsMostIncidents(client: KubeClient): Promise<boolean> {
  return (await countIncidents(client)) >= MOST_INCIDENTS;
}
