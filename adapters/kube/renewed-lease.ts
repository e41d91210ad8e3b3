import { isLeaseLive, LEASES, type Lease } from '../../model/resources/core.ts';
import { pause } from '../timing.ts';
import type { KubeReader, Scope } from './client.ts';

const POLL_MS = 500;

/**
 * Waits until one of these Leases is renewed, or all have run out. A holder that was killed, or
 * lost its rights first, cannot give its Lease up, so only a renewal shows life.
 */
export async function findRenewedLease(
  client: KubeReader,
  scope: Scope,
): Promise<Lease | undefined> {
  const listLive = async () => (await client.list(LEASES, scope)).filter(isLeaseLive);
  let live = await listLive();
  const firstSeen = new Map(live.map(({ metadata, spec }) => [metadata.uid, spec.renewTime]));
  while (live.length > 0) {
    await pause(POLL_MS);
    live = await listLive();
    const renewed = live.find(
      ({ metadata, spec }) => firstSeen.get(metadata.uid) !== spec.renewTime,
    );
    if (renewed) return renewed;
  }
  return undefined;
}
