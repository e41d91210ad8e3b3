import { PODS, type Pod } from '../../model/resources/core.ts';
import type { Context } from '../context.ts';
import { usesDevicePlugin } from './isolation.ts';

/** For messages: whichever plugin offers a node's GPUs to the kubelet. */
export function pluginOn(context: Context, node: string): string {
  const kind = usesDevicePlugin(context, node) ? 'device' : 'DRA';
  return `${context.view.vendor.name}'s ${kind} plugin`;
}

export async function listPluginPods(context: Context, node: string): Promise<Pod[]> {
  const {
    isDevicePlugin,
    isDraPlugin,
    draPluginSelector: labelSelector,
  } = context.view.vendor.pods;
  const fieldSelector = `spec.nodeName=${node}`;
  if (usesDevicePlugin(context, node))
    return (await context.client.list(PODS, { fieldSelector })).filter(isDevicePlugin);
  return (await context.client.list(PODS, { fieldSelector, labelSelector })).filter(isDraPlugin);
}

/**
 * Deletes those of the pods that have these UIDs, and returns whether that is enough to go on.
 * The kubelet fails a pod that is bound while a device plugin ends, so that has to be awaited.
 */
export async function stopPluginPods(
  context: Context,
  node: string,
  pods: Pod[],
  uids: string[],
): Promise<boolean> {
  const left = pods.map(({ metadata }) => metadata).filter(({ uid }) => uids.includes(uid));
  for (const metadata of left.filter(({ deletionTimestamp }) => !deletionTimestamp))
    await context.client.delete(PODS, metadata);
  return left.length === 0 || !usesDevicePlugin(context, node);
}
