import type { KubeClient } from '../../../adapters/kube/client.ts';
import { hasStatus } from '../../../adapters/kube/errors.ts';
import type { Informer } from '../../../adapters/kube/informer.ts';
import { COHDI_FINALIZER } from '../../../model/resources/composability.ts';
import type { KubeObject } from '../../../model/resources/metadata.ts';

export function hasFinalizer({ metadata }: KubeObject): boolean {
  return metadata.finalizers?.includes(COHDI_FINALIZER) ?? false;
}

export async function addFinalizer<T extends KubeObject>(
  client: KubeClient,
  cache: Informer<T>,
  object: T,
): Promise<T> {
  const finalizers = [...(object.metadata.finalizers ?? []), COHDI_FINALIZER];
  return cache.remember(await client.patch(cache.resource, object, { metadata: { finalizers } }));
}

export async function removeFinalizer<T extends KubeObject>(
  client: KubeClient,
  cache: Informer<T>,
  object: T,
): Promise<void> {
  const finalizers = object.metadata.finalizers?.filter(
    (finalizer) => finalizer !== COHDI_FINALIZER,
  );
  try {
    await client.patch(cache.resource, object, { metadata: { finalizers } });
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
}
