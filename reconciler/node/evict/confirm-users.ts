import type { Pod } from '../../../model/resources/core.ts';
import { GPU_NODES } from '../../../model/resources/gpu-node.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import { initUsersOf } from '../../cache/init-users.ts';
import type { Context } from '../context.ts';

const MAX_PODS_TO_CONFIRM = 256;

/**
 * A pod's successor can have its name and another GPU. So a pod counts only if the kubelet still
 * lists it in a reading that began after its UID was known. This asks for that, and gives those.
 */
export async function confirmUsers(
  context: Pick<Context, 'view' | 'podNames' | 'client'>,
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
