// The pods that a device plugin has given a GPU to. The kubelet knows them by name alone.
import { hasFinished, PODS, type Pod } from '../../model/resources/core.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { objectKey, type ObjectRef } from '../../model/resources/metadata.ts';
import type { Context } from '../context.ts';
import { initUsersOf } from './init-users.ts';

const MAX_PODS_TO_CONFIRM = 256;

export interface PluginUser {
  /** As namespace/name. */
  name: string;
  /** Absent once no pod of that name is on the node. */
  pod: Pod | undefined;
  isFinished: boolean;
}

export function pluginPodsOf(context: Context, node: string, uuid: string): ObjectRef[] {
  const all = [...context.view.pluginPodsOn(node, uuid), ...initUsersOf(context, node, uuid)];
  return [...new Map(all.map((pod) => [objectKey(pod), pod])).values()];
}

export async function findPluginUsers(
  context: Context,
  { node, uuid }: { node: string; uuid: string },
): Promise<PluginUser[]> {
  const users: PluginUser[] = [];
  for (const reference of pluginPodsOf(context, node, uuid)) {
    const found = await context.client.get(PODS, reference);
    const pod = found?.spec.nodeName === node ? found : undefined;
    users.push({ name: objectKey(reference), pod, isFinished: Boolean(pod && hasFinished(pod)) });
  }
  return users;
}

/**
 * A pod's successor can have its name and another GPU. So a pod counts only if the kubelet still
 * lists it in a reading that began after its UID was known. This asks for that, and gives those.
 */
export async function confirmUsers(
  context: Context,
  { node, uuid }: { node: string; uuid: string },
  pods: Pod[],
): Promise<Pod[]> {
  const { client, view } = context;
  const gpuNode = view.gpuNodes.get(node);
  const confirmed = gpuNode?.status?.podResources?.confirmed ?? [];
  const listed = view.pluginPodsOn(node, uuid).map(objectKey);
  const asked = gpuNode?.spec?.podsToConfirm ?? [];
  const unasked = pods.map(({ metadata }) => metadata.uid).filter((uid) => !asked.includes(uid));
  if (gpuNode && unasked.length > 0) {
    const podsToConfirm = [...asked, ...unasked].slice(-MAX_PODS_TO_CONFIRM);
    view.gpuNodes.remember(await client.patch(GPU_NODES, gpuNode, { spec: { podsToConfirm } }));
  }
  // A process names its pod by UID already.
  const working = initUsersOf(context, node, uuid).map(({ uid }) => uid);
  return pods.filter(
    ({ metadata }) =>
      working.includes(metadata.uid) ||
      (confirmed.includes(metadata.uid) && listed.includes(objectKey(metadata))),
  );
}

/** Why the allocations of a node's device plugin cannot be relied on, if they cannot. */
export function findKubeletDoubt({ view }: Context, node: string): string | undefined {
  const report = view.liveReport(node);
  if (!report) return `the agent on ${node} is silent`;
  if (report.podResources) return report.podResources.problem;
  return `the agent on ${node} has not said which pods the device plugin has given GPUs to`;
}
