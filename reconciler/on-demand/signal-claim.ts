import type { KubeClient } from '../../adapters/kube/client.ts';
import { clock } from '../../model/clock.ts';
import { RESOURCE_CLAIMS, type ResourceClaim } from '../../model/resources/dra.ts';
import { failureOf, OFFER_PREFIX, placeholdersOf } from '../../model/resources/pool-offer.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import type { Signal } from './facts.ts';

export function needsSignal(claim: ResourceClaim): boolean {
  return placeholdersOf(claim).length > 0 && !failureOf(claim);
}

/**
 * Makes the scheduler drop a claim's allocation, and put the message into the pod's Events. It stops
 * at the first placeholder that has no condition, so each gets one.
 */
export function signalClaim(
  client: KubeClient,
  claim: ResourceClaim,
  { type, cause, message }: Signal,
): Promise<ResourceClaim> {
  const condition = {
    ...{ type, status: 'True', reason: cause, message: plainLine(message) },
    lastTransitionTime: isoTime(clock.now()),
  };
  const others = claim.status?.devices?.filter(({ pool }) => !pool.startsWith(OFFER_PREFIX)) ?? [];
  const own = placeholdersOf(claim).map(({ driver, pool, device }) => ({
    ...{ driver, pool, device },
    conditions: [condition],
  }));
  return client.patch(RESOURCE_CLAIMS, claim, { status: { devices: [...others, ...own] } });
}
