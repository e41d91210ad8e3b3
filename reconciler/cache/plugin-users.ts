// The pods that a device plugin has given a GPU to. The kubelet knows them by name alone.
import { hasFinished, PODS, type Pod } from '../../model/resources/core.ts';
import { objectKey, type ObjectRef } from '../../model/resources/metadata.ts';
import type { ClusterView } from './cluster-view.ts';
import { initUsersOf } from './init-users.ts';
import type { Sources } from './sources.ts';

export interface PluginUser {
  /** As namespace/name. */
  name: string;
  /** Absent once no pod of that name is on the node. */
  pod: Pod | undefined;
  isFinished: boolean;
}

export function pluginPodsOf(
  context: Pick<Sources, 'view' | 'podNames'>,
  node: string,
  uuid: string,
): ObjectRef[] {
  const all = [...context.view.pluginPodsOn(node, uuid), ...initUsersOf(context, node, uuid)];
  return [...new Map(all.map((pod) => [objectKey(pod), pod])).values()];
}

export async function findPluginUsers(
  context: Pick<Sources, 'view' | 'reader' | 'podNames'>,
  { node, uuid }: { node: string; uuid: string },
): Promise<PluginUser[]> {
  const users: PluginUser[] = [];
  for (const reference of pluginPodsOf(context, node, uuid)) {
    const found = await context.reader.get(PODS, reference);
    const pod = found?.spec.nodeName === node ? found : undefined;
    users.push({ name: objectKey(reference), pod, isFinished: Boolean(pod && hasFinished(pod)) });
  }
  return users;
}

/** Why the allocations of a node's device plugin cannot be relied on, if they cannot. */
export function whyAllocationsUnknown(view: ClusterView, node: string): string | undefined {
  const report = view.liveReport(node);
  if (!report) return `the agent on ${node} is silent`;
  if (report.podResources) return report.podResources.problem;
  return `the agent on ${node} has not said which pods the device plugin has given GPUs to`;
}
