// With no controller, a pod that takes a placeholder would wait for it again and again.
import type { KubeClient } from '../../adapters/kube/client.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { RESOURCE_CLAIMS } from '../../model/resources/dra.ts';
import { MANAGED_BY_LABEL, MANAGER, objectKey } from '../../model/resources/metadata.ts';
import { isOffer, POOL_OFFERS } from '../../model/resources/pool-offer.ts';
import { writeAfresh, type Leftover } from '../node/leftovers.ts';
import type { Signal } from './facts.ts';
import { needsSignal, signalClaim } from './signal-claim.ts';

const UNINSTALLED: Signal = {
  type: 'GpuAttachFailed',
  cause: 'NotOffered',
  message: 'gpuwarden has been uninstalled, so no GPU is attached on demand',
};

export async function findOffers(client: KubeClient): Promise<Leftover[]> {
  const labelSelector = `${MANAGED_BY_LABEL}=${MANAGER}`;
  const slices = await listIfServed(client, POOL_OFFERS, { labelSelector });
  return slices.filter(isOffer).map(({ metadata }) => ({
    what: `the offer ${metadata.name}, a ResourceSlice`,
    remove: () => client.delete(POOL_OFFERS, metadata),
  }));
}

/** Deleting an offer clears no allocation. */
export async function findPlaceholders(client: KubeClient): Promise<Leftover[]> {
  const claims = await listIfServed(client, RESOURCE_CLAIMS, {}, () => undefined);
  return claims.filter(needsSignal).map(({ metadata }) => ({
    what: `the placeholders of the ResourceClaim ${objectKey(metadata)}, so that its pod is scheduled again`,
    remove: () =>
      writeAfresh(client, RESOURCE_CLAIMS, metadata, (claim) =>
        needsSignal(claim) ? signalClaim(client, claim, UNINSTALLED) : undefined,
      ),
  }));
}
