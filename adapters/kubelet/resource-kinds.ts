// Any device plugin can be given any resource name, so the devices say which resources are GPUs.
import { extendedResources, type Node, type ResourceKinds } from '../../model/resources/core.ts';

/** As NVIDIA's plugin names GPUs and MIG devices, and GKE's names device files. */
const GPU_ID = /^((GPU|MIG)-(GPU-)?[0-9a-f]{8}-|nvidia\d+($|\/|::))/i;
/** The plugin's own names. Ids that cannot be placed under these are a doubt, and no all-clear. */
const GPU_RESOURCE = /^nvidia\.com\/(gpu(\.shared)?$|mig-\d)/;

export function namesGpus(resource: string, ids: string[]): boolean {
  return GPU_RESOURCE.test(resource) || ids.some((id) => GPU_ID.test(id));
}

/**
 * `listed` says of each resource that the kubelet listed whether it has GPUs. It lists no
 * unhealthy device and none of a plugin that is away, and then the last answer stands.
 */
export function sortResources(
  node: Node,
  listed: Map<string, boolean>,
  last: ResourceKinds | undefined,
): Required<ResourceKinds> {
  const kinds = { gpuResources: [] as string[], otherResources: [] as string[] };
  for (const [name, amount] of extendedResources(node)) {
    const isGpu = listed.get(name) ?? (last?.gpuResources?.includes(name) || namesGpus(name, []));
    if (isGpu) kinds.gpuResources.push(name);
    else if (listed.has(name) || amount !== '0' || last?.otherResources?.includes(name))
      kinds.otherResources.push(name);
  }
  return kinds;
}
