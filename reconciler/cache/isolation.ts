import type { CordonCause, Isolation } from '../../model/isolation.ts';
import { offersPluginGpus, pluginResources } from '../../model/resources/core.ts';
import type { ClusterView } from './cluster-view.ts';
import type { Sources } from './sources.ts';

/** The resources under which a device plugin offers a node's GPUs, or has done. */
export function gpuResourcesOn(view: ClusterView, node: string): string[] {
  const known = view.gpuNodes.get(node)?.status?.podResources;
  return pluginResources(view.nodes.get(node), known, view.vendorOf(node).isPluginResource).map(
    ([name]) => name,
  );
}

export function hasPluginGpus(view: ClusterView, node: string): boolean {
  const known = view.gpuNodes.get(node)?.status?.podResources;
  return offersPluginGpus(view.nodes.get(node), known, view.vendorOf(node).isPluginResource);
}

/** A plugin that is restarting offers nothing, so only a slice shows that DRA has taken over. */
export function usesDevicePlugin(
  context: Pick<Sources, 'view' | 'settings'>,
  node: string,
): boolean {
  const { view, settings } = context;
  if (hasPluginGpus(view, node) || !view.slices.isServed) return true;
  if (view.slicesOn(node).length > 0) return false;
  const gpus = view.gpusOn(node);
  if (gpus.some(({ isolation }) => isolation?.cause === 'DevicePlugin')) return true;
  const hadSlices = gpus.some(({ devices }) => devices.length > 0);
  return settings.deviceResourceType === 'DEVICE_PLUGIN' && !hadSlices;
}

/** How holds keep pods off a node's GPUs. */
export function isolationOf(context: Pick<Sources, 'view' | 'settings'>, node: string): Isolation {
  const cause = findCordonCause(context, node);
  return cause ? { mode: 'Cordon', cause } : { mode: 'DeviceTaint' };
}

function findCordonCause(
  context: Pick<Sources, 'view' | 'settings'>,
  node: string,
): CordonCause | undefined {
  const { view, settings } = context;
  if (usesDevicePlugin(context, node)) return 'DevicePlugin';
  const isChosen = settings.cordoning(view.nodes.get(node)?.metadata.labels);
  return view.whyNoTaints ?? (isChosen ? 'Setting' : undefined);
}
