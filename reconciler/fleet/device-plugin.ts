import type { Node } from '../../model/resources/core.ts';

/** The resource, if any, under which a device plugin hands out this node's GPUs without claims. */
export function devicePluginResource(node: Node | undefined): string | undefined {
  return Object.entries(node?.status?.capacity ?? {}).find(
    ([name, amount]) => name.startsWith('nvidia.com/') && amount !== '0',
  )?.[0];
}
