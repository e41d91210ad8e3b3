import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { sameJson } from '../../model/same-json.ts';
import type { Context } from './context.ts';

/** Tells an agent which pods have its GPUs, so that it needs no right to read pods or claims. */
export async function shareUsers(
  { client, view }: Pick<Context, 'view' | 'client'>,
  node: string,
): Promise<void> {
  const gpuNode = view.gpuNodes.get(node);
  const users = view
    .gpusOn(node)
    .filter(({ pods }) => pods.length > 0)
    .map(({ uuid, pods }) => ({ uuid, pods }))
    .sort((a, b) => a.uuid.localeCompare(b.uuid));
  if (!gpuNode || sameJson(users, gpuNode.spec?.users ?? [])) return;
  const spec = { users: users.length > 0 ? users : null };
  view.gpuNodes.remember(await client.patch(GPU_NODES, gpuNode, { spec }));
}
