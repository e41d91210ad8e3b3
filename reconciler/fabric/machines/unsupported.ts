import type { ClusterView } from '../../cache/cluster-view.ts';

/** Why gpuwarden moves no GPU of this model, or none to or from this node. */
export function whyUnsupported(
  view: ClusterView,
  { target_node: node, model }: { target_node?: string; model: string },
): string | undefined {
  const refusal = (name: string) => `gpuwarden does not attach or detach ${name} GPUs`;
  const maker = view.vendors.find(({ canAttach, makesModel }) => !canAttach && makesModel?.(model));
  if (maker) return `${refusal(maker.name)}, and ${model} is one; use the fabric's own tools`;
  const vendor = node ? view.vendorOf(node) : undefined;
  if (!vendor || vendor.canAttach) return undefined;
  return `${refusal(vendor.name)}, or any on a node that has them, as ${node} does; use the fabric's own tools`;
}
