import type { KubeClient } from '../../adapters/kube/client.ts';
import { countIncidents } from '../../adapters/kube/incident-coverage.ts';
import { clock } from '../../model/clock.ts';
import { ENDED_LABEL, expiredSelector } from '../../model/resources/incident-labels.ts';
import { GPU_INCIDENTS, INCIDENT_LIFE_MS, MOST_INCIDENTS } from '../../model/resources/incident.ts';
import { bareSchema, type ResourceKind } from '../../model/resources/metadata.ts';
import { msSince } from '../../model/time.ts';

const BATCH = 200;

/** One that this release cannot read is deleted in its turn too. */
const INCIDENTS: ResourceKind = { ...GPU_INCIDENTS, schema: bareSchema };

/**
 * Deletes some ended incidents that are too old or too many, and says whether more may be left.
 * An open one is never deleted.
 */
export async function pruneIncidents(client: KubeClient, most = MOST_INCIDENTS): Promise<boolean> {
  const now = clock.now();
  const expired = await client.firstPage(INCIDENTS, { labelSelector: expiredSelector(now) }, BATCH);
  // The selector also finds a day in the future.
  const old = expired.items.filter(
    ({ metadata }) => msSince(metadata.labels?.[ENDED_LABEL] ?? '', now) > INCIDENT_LIFE_MS,
  );
  for (const { metadata } of old) await client.delete(INCIDENTS, metadata);
  if (old.length === BATCH) return true;

  const excess = (await countIncidents(client)) - most;
  if (excess <= 0) return false;
  const batch = Math.min(excess, BATCH);
  const oldest = await client.firstPage(INCIDENTS, { labelSelector: ENDED_LABEL }, batch);
  for (const { metadata } of oldest.items) await client.delete(INCIDENTS, metadata);
  return excess > batch && oldest.items.length > 0;
}
