// Monitoring pods keep every GPU of their node open. They are away for as long as an order takes.
import { objectKey } from '../../adapters/kube/store.ts';
import { isMonitorInPod } from '../../checks/holders.ts';
import { isOfDaemonSet, NODES, PODS, type Node, type Pod } from '../../model/resources/core.ts';
import { describeOrder, outstandingOrder, type Order } from '../../model/resources/gpu-node.ts';
import { listSome } from '../../model/text.ts';
import type { Context } from '../context.ts';

/** The GPU Operator runs each of these on a node only while its label there is "true". */
const DEPLOY_LABELS = [
  'dcgm',
  'dcgm-dra',
  'dcgm-exporter',
  'dcgm-exporter-dra',
  'device-plugin',
  'gpu-feature-discovery',
].map((operand) => `nvidia.com/gpu.deploy.${operand}`);

/** The value is its own record: whatever crashes, such a label is known to be ours to set back. */
export const PAUSED = 'paused-by-gpuwarden';

/** Stops the pods that an order names, and brings the node's monitors back once there is no order. */
export async function syncMonitoringPods(context: Context, name: string): Promise<void> {
  const { view, settings } = context;
  const node = view.nodes.get(name);
  if (!node) return;
  const order = view.agents.isAlive(name) ? outstandingOrder(view.gpuNodes.get(name)) : undefined;
  if (order?.monitorPods) {
    if (settings.mode === 'enforce') await stopPods(context, node, order);
    return;
  }
  const paused = DEPLOY_LABELS.filter((label) => node.metadata.labels?.[label] === PAUSED);
  if (await setLabels(context, node, paused, 'true')) {
    const message = `Set ${listSome(paused)} back to true`;
    context.events.record(NODES, node, { type: 'Normal', reason: 'MonitoringResumed', message });
  }
}

/** For a new order. Naming them keeps a pod's successor from being stopped as well. */
export function monitorPodsOn({ view }: Context, node: string, uuid: string): string[] {
  const holders = view.liveReport(node)?.gpus.find((gpu) => gpu.uuid === uuid)?.holders ?? [];
  return [...new Set(holders.filter(isMonitorInPod).flatMap(({ podUid }) => podUid ?? []))];
}

async function stopPods(context: Context, node: Node, order: Order): Promise<void> {
  const { client, events } = context;
  const all = await client.list(PODS, { fieldSelector: `spec.nodeName=${node.metadata.name}` });
  const pods = all
    .filter(
      ({ metadata }) => order.monitorPods?.includes(metadata.uid) && !metadata.deletionTimestamp,
    )
    .filter(isOfDaemonSet);
  const labels = pods
    .flatMap(deployLabelsOf)
    .filter((label) => node.metadata.labels?.[label] === 'true');
  await setLabels(context, node, labels, PAUSED);
  // One without such a label is started again at once, and the agent has to be quicker.
  for (const pod of pods) {
    await client.delete(PODS, pod.metadata);
    const message = `Stopped pod ${objectKey(pod.metadata)} for the ${describeOrder(order)}`;
    events.record(NODES, node, { type: 'Normal', reason: 'MonitoringPaused', message });
  }
}

function deployLabelsOf({ spec }: Pod): string[] {
  return DEPLOY_LABELS.filter((label) => spec.nodeSelector?.[label] === 'true');
}

/** Returns whether there were any. */
async function setLabels(
  { client, view }: Context,
  node: Node,
  keys: string[],
  value: string,
): Promise<boolean> {
  if (keys.length === 0) return false;
  const labels = Object.fromEntries(keys.map((key) => [key, value]));
  view.nodes.remember(await client.patch(NODES, node, { metadata: { labels } }));
  return true;
}
