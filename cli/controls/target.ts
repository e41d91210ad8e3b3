import type { KubeClient } from '../../adapters/kube/client.ts';
import { UnreadableError } from '../../adapters/kube/errors.ts';
import { UsageError } from '../../model/errors.ts';
import { canonicalUuid, gpuName } from '../../model/gpu-uuid.ts';
import { NODES, type Node } from '../../model/resources/core.ts';
import { GPUS, type Gpu } from '../../model/resources/gpu.ts';
import { objectName } from '../../model/settings/value-types.ts';
import { listSome } from '../../model/text.ts';

// With fewer digits, a mistyped node such as gpu-a100 would be some GPU of a large fleet.
const UUID_PREFIX = /^(?:gpu-)?([0-9a-f]{8}[0-9a-f-]*)$/i;

export type Target = { gpu: Gpu } | { node: Node };

export function nameOf({ metadata, status }: Gpu): string {
  return status ? `${status.uuid} on ${status.node}` : metadata.name;
}

/** A node by its name, or a GPU by its UUID or the start of it. A node's name wins. */
export async function findTarget(client: KubeClient, text: string): Promise<Target> {
  const isName = objectName.schema.safeParse(text).success;
  const node = isName ? await client.get(NODES, { name: text }) : undefined;
  if (node) return { node };

  const [gpu, ...others] = await findGpus(client, text);
  if (!gpu) {
    throw new UsageError(
      `"${text}" is not a node or a GPU; allowed: a name from \`kubectl get nodes\`, ` +
        'or the first eight or more digits of a UUID from `kubectl get gpus`',
    );
  }
  if (others.length > 0)
    throw new UsageError(
      `"${text}" could be ${listSome([gpu, ...others].map(nameOf))}; give more digits`,
    );
  return { gpu };
}

async function findGpus(client: KubeClient, text: string): Promise<Gpu[]> {
  const uuid = canonicalUuid(text);
  if (uuid)
    return [await client.get(GPUS, { name: gpuName(uuid) })].filter((gpu) => gpu !== undefined);
  const digits = UUID_PREFIX.exec(text)?.[1];
  if (!digits) return [];
  const start = gpuName(`gpu-${digits}`);
  const gpus = await client.list(GPUS, {}, (object) => {
    if (object.name.startsWith(start)) throw new UnreadableError(object);
  });
  return gpus.filter(({ metadata }) => metadata.name.startsWith(start));
}
