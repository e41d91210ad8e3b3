import type { KubeObject, ResourceKind } from '../../model/resources/metadata.ts';
import { MINUTE } from '../../model/time.ts';
import { unreadableOf, type Unreadable } from '../../model/unreadable.ts';
import { objectPath, type KubeClient } from './client.ts';
import { hasStatus, NotServedError } from './errors.ts';
import { forEachItem } from './list-items.ts';

interface Listing<T, Kept> {
  labelSelector?: string;
  /** What to keep of an object, if anything. */
  keep: (object: T) => Kept | undefined;
  onUnreadable: (object: Unreadable) => void;
}

/**
 * Lists one of our own kinds from the API server's cache, which can lag, so no decision may rest
 * on it. For a paged list, many clusters decode every object from etcd, however few are selected.
 */
export async function listFromCache<T extends KubeObject, Kept>(
  { transport }: KubeClient,
  resource: ResourceKind<T>,
  { labelSelector, keep, onUnreadable }: Listing<T, Kept>,
): Promise<Kept[]> {
  const path = objectPath(resource, resource.versions[0], {});
  const query = { labelSelector, resourceVersion: '0' };
  const body = await transport
    .open({ method: 'GET', path, query, deadlineMs: MINUTE })
    .catch((error) => {
      throw hasStatus(error, 404) ? new NotServedError(resource) : error;
    });
  const all: Kept[] = [];
  await forEachItem(body, (raw) => {
    const { data, error } = resource.schema.safeParse(raw);
    if (error) return onUnreadable(unreadableOf(resource, raw as KubeObject, error));
    const kept = keep(data);
    if (kept !== undefined) all.push(kept);
  });
  return all;
}
