// The kubelet does not list a device plugin's GPU that only an init container has. The GPU's
// processes show it.
import {
  hasCondition,
  hasFinished,
  hasInitOnlyDevices,
  PODS,
  type Pod,
} from '../../model/resources/core.ts';
import type { PodReference } from '../../model/resources/dra.ts';
import { hasWorkloadIn } from '../../model/resources/gpu-node.ts';
import { gpuResourcesOn, hasPluginGpus } from './isolation.ts';
import type { Sources } from './sources.ts';

/** Looks pods up only where more of them work on a GPU than the kubelet lists. */
export async function learnInitUsers(
  context: Pick<Sources, 'view' | 'podNames'>,
  node: string,
): Promise<void> {
  const { view, podNames } = context;
  if (!hasPluginGpus(view, node)) return;
  const unlisted = (view.liveReport(node)?.gpus ?? []).flatMap(({ uuid = '', holders = [] }) => {
    const working = holders.filter(({ kind, podUid }) => kind === 'Workload' && podUid);
    const pods = new Set(working.map(({ podUid }) => podUid));
    return pods.size > view.pluginPodsOn(node, uuid).length ? working : [];
  });
  await podNames.learn(node, unlisted);
}

/** The pods whose init container has this GPU open. */
export function initUsersOf(
  context: Pick<Sources, 'view' | 'podNames'>,
  node: string,
  uuid: string,
): PodReference[] {
  const { view, podNames } = context;
  const pods = view
    .holdersOf(node, uuid)
    .flatMap((holder) => (holder.kind === 'Workload' && podNames.podOf(holder)) || []);
  return [...new Set(pods)]
    .filter((pod) => hasInitOnlyDevices(pod, gpuResourcesOn(view, node)))
    .map(({ metadata: { namespace = '', name, uid } }) => ({ namespace, name, uid }));
}

/** Those whose init container has been given a GPU and has none open, so that it may be any. */
export async function findUnplacedInitUsers(
  context: Pick<Sources, 'view' | 'reader'>,
  node: string,
): Promise<Pod[]> {
  const { reader, view } = context;
  const holders = view.liveReport(node)?.gpus.flatMap(({ holders = [] }) => holders) ?? [];
  const pods = await reader.list(PODS, { fieldSelector: `spec.nodeName=${node}` });
  return pods.filter(
    (pod) =>
      hasInitOnlyDevices(pod, gpuResourcesOn(view, node)) &&
      !hasCondition(pod, 'Initialized') &&
      !hasFinished(pod) &&
      !hasWorkloadIn(holders, pod.metadata),
  );
}
