import type { Index, Store } from '../adapters/kube/store.ts';
import {
  findNodeCondition,
  HEALTH_CONDITION,
  HEALTH_LABEL,
  type Node,
} from '../model/resources/core.ts';
import type { KubeObject } from '../model/resources/metadata.ts';
import { sameJson } from '../model/same-json.ts';
import type { ClusterView } from './cache/cluster-view.ts';

export interface Triggers {
  node(name: string): void;
  request(name: string): void;
  pool(name: string): void;
}

/**
 * Says which node, request or pool has to be looked at when something changes. `ownWrites` is for
 * what only the controller should write, so that its own writes do not delay other changes.
 */
export function connectTriggers(view: ClusterView, triggers: Triggers, ownWrites: Triggers): void {
  const onIndexedChange = <T extends KubeObject>(
    store: Store<T>,
    index: Index<T>,
    trigger: (key: string) => void,
  ) =>
    store.onChange((current, previous) => {
      for (const key of [...index.keysOf(current), ...index.keysOf(previous)]) trigger(key);
    });
  const node = (name: string | undefined) => {
    if (name !== undefined) triggers.node(name);
  };

  view.gpus.onChange((current, previous) => {
    const isOwnWrite = sameJson(current?.spec, previous?.spec);
    for (const gpu of [current, previous]) {
      if (gpu?.status) (isOwnWrite ? ownWrites : triggers).node(gpu.status.node);
    }
    // A GPU's new node waits until the old one has lost it.
    for (const { metadata } of view.gpuNodesByGpu.each(current?.status?.uuid ?? ''))
      if (metadata.name !== current?.status?.node) node(metadata.name);
  });
  for (const { informer, byNode } of view.slices.all) onIndexedChange(informer, byNode, node);
  onIndexedChange(view.rules, view.rulesByNode, (name) => ownWrites.node(name));
  onIndexedChange(view.resources, view.resourcesByNode, node);
  onIndexedChange(view.resources, view.resourcesByRequest, (name) => triggers.request(name));
  const device = (key: string) => {
    for (const { status } of view.gpusByDevice.get(key)) node(status?.node);
  };
  onIndexedChange(view.claims, view.claimsByDevice, device);
  onIndexedChange(view.prepareFailures, view.prepareFailuresByPod, (uid) => {
    for (const claim of view.claimsByPod.get(uid))
      view.claimsByDevice.keysOf(claim).forEach(device);
  });
  onIndexedChange(view.checkJobs, view.runsByGpu, (uuid) => node(view.gpu(uuid)?.status?.node));
  view.agents.onChange = node;
  view.gpuNodes.onChange((current, previous) => node((current ?? previous)?.metadata.name));
  view.requests.onChange((current, previous) =>
    triggers.request((current ?? previous)?.metadata.name ?? ''),
  );
  // Pools are few, and each can overlap any other.
  view.agentPools.onChange(() => triggerPools(view, triggers));
  view.daemonSets.onChange(() => triggerPools(view, triggers));
  view.nodes.onChange((current, previous) => {
    const name = (current ?? previous)?.metadata.name ?? '';
    const [now, before] = [partsOf(current), partsOf(previous)];
    if (!sameJson(now?.labels, before?.labels)) triggerPools(view, triggers);
    if (!sameJson([now?.labels, now?.rest], [before?.labels, before?.rest])) triggers.node(name);
    else if (!sameJson(now?.health, before?.health)) ownWrites.node(name);
  });
}

/** A fleet's first health labels are thousands of writes of our own, and no news to a pool. */
function partsOf(node: Node | undefined) {
  if (!node) return undefined;
  const { [HEALTH_LABEL]: label, ...labels } = node.metadata.labels ?? {};
  const conditions = node.status?.conditions?.filter(({ type }) => type !== HEALTH_CONDITION) ?? [];
  return {
    labels,
    health: [label, findNodeCondition(node, HEALTH_CONDITION)],
    rest: [node.metadata.annotations, node.spec, node.status?.capacity, conditions],
  };
}

/** With those that are gone, and that some object still names. */
export function allNodeNames(view: ClusterView): string[] {
  const known = [...view.nodes.all(), ...view.gpuNodes.all()].map(({ metadata }) => metadata.name);
  const others = [view.gpusByNode, view.rulesByNode, view.resourcesByNode].flatMap((index) =>
    index.keys(),
  );
  return [...new Set([...known, ...others])];
}

/** Catches whatever the triggers missed, and whatever was skipped while a cache was stale. */
export function triggerEverything(view: ClusterView, triggers: Triggers, nodes: string[]): void {
  for (const node of nodes) triggers.node(node);
  for (const { metadata } of view.requests.all()) triggers.request(metadata.name);
  triggerPools(view, triggers);
}

function triggerPools(view: ClusterView, triggers: Triggers): void {
  for (const { metadata } of view.agentPools.all()) triggers.pool(metadata.name);
}
