import { PODS, type Pod } from '../../model/resources/core.ts';
import { usesDevicePlugin } from './isolation.ts';
import type { Sources } from './sources.ts';

/** For messages: whichever plugin offers a node's GPUs to the kubelet. */
export function pluginOn(context: Pick<Sources, 'view' | 'settings'>, node: string): string {
  const kind = usesDevicePlugin(context, node) ? 'device' : 'DRA';
  return `${context.view.vendorOf(node).name}'s ${kind} plugin`;
}

export async function listPluginPods(
  context: Pick<Sources, 'view' | 'settings' | 'reader'>,
  node: string,
): Promise<Pod[]> {
  const {
    isDevicePlugin,
    isDraPlugin,
    draPluginSelector: labelSelector,
  } = context.view.vendorOf(node).pods;
  const fieldSelector = `spec.nodeName=${node}`;
  if (usesDevicePlugin(context, node))
    return (await context.reader.list(PODS, { fieldSelector })).filter(isDevicePlugin);
  return (await context.reader.list(PODS, { fieldSelector, labelSelector })).filter(isDraPlugin);
}
