// Any device plugin can be given any resource name, so the devices say which resources are GPUs.
import { extendedResources, type Node, type ResourceKinds } from '../../model/resources/core.ts';

/**
 * `listed` says of each resource that the kubelet listed whether it has GPUs. It lists no
 * unhealthy device and none of a plugin that is away, and then the last answer stands.
 */
export function sortResources(
  node: Node,
  listed: Map<string, boolean>,
  last: ResourceKinds | undefined,
  isGpuName: (resource: string) => boolean,
): Required<ResourceKinds> {
  const kinds = { gpuResources: [] as string[], otherResources: [] as string[] };
  for (const [name, amount] of extendedResources(node)) {
    const isGpu = listed.get(name) ?? (last?.gpuResources?.includes(name) || isGpuName(name));
    if (isGpu) kinds.gpuResources.push(name);
    else if (listed.has(name) || amount !== '0' || last?.otherResources?.includes(name))
      kinds.otherResources.push(name);
  }
  return kinds;
}
