import type { KubeObject, ResourceKind } from '../../model/resources/metadata.ts';
import type { Unreadable } from '../../model/unreadable.ts';
import type { KubeClient, Scope } from './client.ts';
import { NotServedError } from './errors.ts';

/** A kind that the cluster lacks has no objects. */
export async function listIfServed<T extends KubeObject>(
  client: KubeClient,
  kind: ResourceKind<T>,
  scope?: Scope,
  onUnreadable?: (object: Unreadable) => void,
): Promise<T[]> {
  try {
    return await client.list(kind, scope, onUnreadable);
  } catch (error) {
    if (error instanceof NotServedError) return [];
    throw error;
  }
}
