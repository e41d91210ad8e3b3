import {
  isCordonOurs,
  isReady,
  MAINTENANCE_ANNOTATION,
  type Node,
} from '../../../model/resources/core.ts';
import { MANAGED_BY_LABEL } from '../../../model/resources/metadata.ts';
import { isOnDemand } from '../../../model/resources/pool-offer.ts';
import { usesDevicePlugin } from '../../cache/isolation.ts';
import { isObserving } from '../../cache/settings-of.ts';
import type { Sources } from '../../cache/sources.ts';
import type { FabricNode } from '../facts.ts';
import { lastingHoldsOn } from './lasting-holds.ts';

export const HOSTNAME_LABEL = 'kubernetes.io/hostname';

type Context = Pick<Sources, 'view' | 'settings'>;

export function gatherNodes(context: Context, pools: Map<string, string>): Map<string, FabricNode> {
  const nodes = new Map<string, FabricNode>();
  for (const [name, pool] of pools) {
    const node = context.view.nodes.get(name);
    if (!node) continue;
    const { labels = {} } = node.metadata;
    const hostname = labels[HOSTNAME_LABEL] ?? '';
    const whyClosed = hostname ? findObstacle(context, node) : `has no label ${HOSTNAME_LABEL}`;
    nodes.set(name, { name, hostname, labels, pool, whyClosed });
  }
  return nodes;
}

function findObstacle(context: Context, node: Node): string | undefined {
  const { view, settings } = context;
  const { name, annotations } = node.metadata;
  const vendor = view.vendorOf(name);
  if (isObserving(context, name)) return 'is in observe mode';
  if (!vendor.canAttach) return `has ${vendor.name} GPUs`;
  if (usesDevicePlugin(context, name)) return 'hands out its GPUs through a device plugin';
  if (!isReady(node)) return 'is not Ready';
  if (!view.isReporting(name)) return 'has no agent that reports';
  if (view.hasUnreadableGpu(name)) return 'has a GPU whose objects cannot be read';
  const deleted = view.resourcesByNode
    .get(name)
    .map(({ metadata }) => view.requests.get(metadata.labels?.[MANAGED_BY_LABEL] ?? ''))
    .find((request) => request?.metadata.deletionTimestamp && isOnDemand(request));
  if (deleted) return `has the request ${deleted.metadata.name}, which is being deleted`;

  // A new GPU would be held at once, and the next one after it.
  const isDrained =
    annotations?.[MAINTENANCE_ANNOTATION] !== undefined ||
    node.status?.conditions?.some(
      ({ type, status }) => status === 'True' && settings.maintenanceConditions.includes(type),
    );
  if (isDrained) return 'is drained';
  const ofNode = lastingHoldsOn(context, name).find(({ owner }) => owner === 'NodeCheck');
  if (ofNode) return `is held for ${ofNode.reason}`;
  return node.spec.unschedulable && !hasBriefCordon(context, node) ? 'is cordoned' : undefined;
}

/** Our own cordon for an attach ends with it. */
export function hasBriefCordon(context: Context, node: Node): boolean {
  return isCordonOurs(node) && lastingHoldsOn(context, node.metadata.name).length === 0;
}
