// Monitoring pods keep every GPU of their node open. They are stopped for as long as an order takes.
import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import { isOfDaemonSet, NODES, PODS, type Node, type Pod } from '../../../model/resources/core.ts';
import { podsOfClaim } from '../../../model/resources/dra.ts';
import {
  describeOrder,
  hasWorkloadIn,
  outstandingOrder,
  type Order,
} from '../../../model/resources/gpu-node.ts';
import { holdsInForce } from '../../../model/resources/gpu.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import { listSome } from '../../../model/text.ts';
import { msSince, SECOND } from '../../../model/time.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { Context } from '../context.ts';
import { takesGpuAway } from './obstacles.ts';
import { patchOf, pausesFor, resumptionsFor, type NodeChange } from './pause-daemon-sets.ts';

/** What the kubelet gets, after a pod's grace period, to kill it and release its claim. */
const RELEASE_MS = 5 * SECOND;

/** Stops the pods that an order names, and brings the node's monitors back once there is no order. */
export async function syncMonitoringPods(
  context: Pick<Context, 'view' | 'settings' | 'client' | 'events'>,
  name: string,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { view, settings } = context;
  const node = view.nodes.get(name);
  if (!node) return;
  const order = view.agents.isAlive(name) ? outstandingOrder(view.gpuNodes.get(name)) : undefined;
  // An order that follows another names no pod, since they are still stopped, and must stay so.
  if (!order || !takesGpuAway(order.action)) return resume(context, node);
  if (order.monitorPods && settings.mode === 'enforce')
    await stopPods(context, node, order, requeueAfter);
}

/** For a new order. Naming them keeps a pod's successor from being stopped as well. */
export function monitorPodsOn(view: ClusterView, node: string, uuid: string): string[] {
  const holding = view.holdersOf(node, uuid).filter(view.vendorOf(node).isMonitorInPod);
  const everywhere = view.liveReport(node)?.gpus.flatMap(({ holders = [] }) => holders) ?? [];
  // A pod that claims all GPUs may be at work on another.
  const claiming = view
    .adminClaimsOn(view.gpuOn(node, uuid)?.devices ?? [])
    .flatMap(podsOfClaim)
    .filter((pod) => !hasWorkloadIn(everywhere, pod));
  return [
    ...new Set([
      ...holding.flatMap(({ podUid }) => podUid ?? []),
      ...claiming.map(({ uid }) => uid),
    ]),
  ];
}

async function stopPods(
  context: Pick<Context, 'view' | 'client' | 'events'>,
  node: Node,
  order: Order,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { client, view, events } = context;
  const { pods } = view.vendorOf(node.metadata.name);
  const { isDraPlugin } = pods;
  const all = await client.list(PODS, { fieldSelector: `spec.nodeName=${node.metadata.name}` });
  const named = all.filter(
    (pod) => order.monitorPods?.includes(pod.metadata.uid) && isOfDaemonSet(pod),
  );
  // The DRA plugin goes last, since the kubelet cannot release a claim without it.
  const isPluginNeeded = named.some(isDraPlugin) && named.some((pod) => hasClaim(view, pod));
  if (isPluginNeeded) requeueAfter(SECOND);
  const leaving = named.filter((pod) => !(isPluginNeeded && isDraPlugin(pod)));
  const staying = all.filter((pod) => !leaving.includes(pod));

  await change(context, node, pausesFor(node, leaving, staying, pods));
  for (const { metadata } of leaving.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    await client.delete(PODS, metadata);
    const message = `Stopped pod ${objectKey(metadata)} for the ${describeOrder(order)}`;
    events.record(NODES, node, { type: 'Normal', reason: 'MonitoringPaused', message });
  }
}

/** One that is stuck in its termination is not waited for. Its claim goes when the plugin is back. */
function hasClaim(view: ClusterView, { metadata: { uid, deletionTimestamp } }: Pod): boolean {
  const isStuck =
    deletionTimestamp !== undefined && msSince(deletionTimestamp, clock.now()) > RELEASE_MS;
  return view.claimsByPod.count(uid) > 0 && !isStuck;
}

async function resume(
  context: Pick<Context, 'view' | 'client' | 'events'>,
  node: Node,
): Promise<void> {
  const { pods } = context.view.vendorOf(node.metadata.name);
  const changes = resumptionsFor(node, pods);
  if (changes.length === 0) return;
  await change(context, node, changes);
  const keys = changes.map(({ key }) => key);
  const held = context.view
    .gpusOn(node.metadata.name)
    .filter((gpu) => holdsInForce(gpu).length > 0)
    .map(({ uuid }) => uuid);
  const monitors = pods.monitorsOfWholeNode(keys);
  const caveat =
    held.length > 0 && monitors
      ? `. ${monitors} claim all GPUs of the node, so they stay Pending while ${listSome(held)} is held`
      : '';
  const message = `Ended the pause of ${listSome(keys)}${caveat}`;
  context.events.record(NODES, node, { type: 'Normal', reason: 'MonitoringResumed', message });
}

async function change(
  { client, view }: Pick<Context, 'view' | 'client'>,
  node: Node,
  changes: NodeChange[],
): Promise<void> {
  if (changes.length > 0) view.nodes.remember(await client.patch(NODES, node, patchOf(changes)));
}
