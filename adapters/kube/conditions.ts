// Conditions of Nodes and pods, where others write to the same list.
import { clock } from '../../model/clock.ts';
import { findNodeCondition, type Node, type NodeCondition } from '../../model/resources/core.ts';
import type { KubeObject, ResourceKind } from '../../model/resources/metadata.ts';
import { isoTime } from '../../model/time.ts';
import { objectPath, type KubeClient } from './client.ts';

export type ConditionChange =
  | (NodeCondition & { lastTransitionTime?: string; lastHeartbeatTime?: string })
  | { type: string; $patch: 'delete' };

export interface StatusChanges {
  conditions: ConditionChange[];
  /** A `uid` or a `resourceVersion` is a precondition. The same write can set a Node's labels. */
  metadata?: { uid?: string; resourceVersion?: string; labels?: Record<string, string | null> };
}

/** Changes these conditions, and leaves all others. */
export async function patchConditions<T extends KubeObject>(
  client: KubeClient,
  resource: ResourceKind<T>,
  { metadata: { name, namespace } }: T,
  { conditions, metadata }: StatusChanges,
): Promise<T> {
  const written = await client.transport.json({
    method: 'PATCH',
    path: objectPath(resource, 'v1', { name, namespace, subresource: 'status' }),
    contentType: 'application/strategic-merge-patch+json',
    body: { metadata, status: conditions.length > 0 ? { conditions } : undefined },
  });
  return resource.schema.parse(written);
}

export function removalOf({ type }: { type: string }): ConditionChange {
  return { type, $patch: 'delete' };
}

/** Nothing if the Node says so already. The transition time moves only with the status. */
export function changeTo(node: Node, wanted: NodeCondition): ConditionChange | undefined {
  const { type, status, reason, message } = wanted;
  const stored = findNodeCondition(node, type);
  if (stored?.status === status && stored.reason === reason && stored.message === message)
    return undefined;
  const now = isoTime(clock.now());
  const lastTransitionTime = stored?.status === status ? undefined : now;
  return { ...wanted, lastHeartbeatTime: now, lastTransitionTime };
}
