import { PODS, type Pod } from '../../../model/resources/core.ts';
import { usesDevicePlugin } from '../../cache/isolation.ts';
import type { Context } from '../context.ts';

/**
 * Deletes those of the pods that have these UIDs, and returns whether that is enough to go on.
 * The kubelet fails a pod that is bound while a device plugin ends, so that has to be awaited.
 */
export async function stopPluginPods(
  context: Pick<Context, 'view' | 'settings' | 'client'>,
  node: string,
  pods: Pod[],
  uids: string[],
): Promise<boolean> {
  const left = pods.map(({ metadata }) => metadata).filter(({ uid }) => uids.includes(uid));
  for (const metadata of left.filter(({ deletionTimestamp }) => !deletionTimestamp))
    await context.client.delete(PODS, metadata);
  return left.length === 0 || !usesDevicePlugin(context, node);
}
