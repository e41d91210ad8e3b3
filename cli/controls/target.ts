import type { KubeClient } from '../../adapters/kube/client.ts';
import { UnreadableError } from '../../adapters/kube/errors.ts';
import { UsageError } from '../../model/errors.ts';
import { canonicalUuid, gpuName } from '../../model/gpu-uuid.ts';
import { NODES, type Node } from '../../model/resources/core.ts';
import { GPUS, type Gpu, type GpuStatus } from '../../model/resources/gpu.ts';
import { objectName } from '../../model/settings/value-types.ts';
import { listSome } from '../../model/text.ts';
import { serialIn } from '../../vendors/nvidia/readings/service-record.ts';
import { warnUnreadable } from '../warn-unreadable.ts';

// With fewer digits, a mistyped node such as gpu-a100 would be some GPU of a large fleet.
const UUID_PREFIX = /^(?:gpu-)?([0-9a-f]{8}[0-9a-f-]*)$/i;

export type Target = { gpu: Gpu } | { node: Node };

export function nameOf({ metadata, status }: Gpu): string {
  return status ? `${status.uuid} on ${status.node}` : metadata.name;
}

/** A node by its name, or a GPU by its UUID, the start of it or its serial number. A node's name wins. */
export async function findTarget(client: KubeClient, text: string): Promise<Target> {
  const isName = objectName.schema.safeParse(text).success;
  const node = isName ? await client.get(NODES, { name: text }) : undefined;
  if (node) return { node };

  const [gpu, ...others] = await findGpus(client, text);
  if (!gpu) {
    throw new UsageError(
      `"${text}" is not a node or a GPU; allowed: a name from \`kubectl get nodes\`, ` +
        'or a serial number or the first eight or more digits of a UUID from `kubectl get gpus -o wide`',
    );
  }
  if (others.length > 0)
    throw new UsageError(
      `"${text}" could be ${listSome([gpu, ...others].map(nameOf))}; give more digits of its UUID`,
    );
  return { gpu };
}

export type GpuOnNode = Gpu & { status: GpuStatus };

export function isOnNode(gpu: Gpu | undefined): gpu is GpuOnNode {
  return gpu?.status !== undefined && !gpu.status.retiredAt;
}

export async function gpusOn(client: KubeClient, node: string): Promise<GpuOnNode[]> {
  const gpus = await client.list(GPUS, {}, warnUnreadable);
  return gpus.filter(isOnNode).filter(({ status }) => status.node === node);
}

/** The GPUs that a target stands for now. */
export async function gpusOf(client: KubeClient, target: Target): Promise<GpuOnNode[]> {
  return 'node' in target
    ? gpusOn(client, target.node.metadata.name)
    : [target.gpu].filter(isOnNode);
}

/** Those whose UUID is the text or starts with it, and those that have it as their serial number. */
export async function findGpus(client: KubeClient, text: string): Promise<Gpu[]> {
  const uuid = canonicalUuid(text);
  if (uuid)
    return [await client.get(GPUS, { name: gpuName(uuid) })].filter((gpu) => gpu !== undefined);
  const gpus = await client.list(GPUS, {}, (object) => {
    if (namesGpu(text, { uuid: object.name })) throw new UnreadableError(object);
  });
  return gpus.filter(({ metadata, status }) =>
    namesGpu(text, { uuid: metadata.name, serial: status && serialOf(status) }),
  );
}

/** An earlier release kept it only in the evidence, and a GPU that has left is never read again. */
export function serialOf({ serial, evidence = [] }: GpuStatus): string | undefined {
  return serial ?? evidence.map(({ readings }) => serialIn(readings)).findLast(Boolean);
}

export function namesGpu(text: string, gpu: { uuid?: string; serial?: string }): boolean {
  const given = text.trim().toLowerCase();
  const digits = UUID_PREFIX.exec(given)?.[1];
  const isStart = digits !== undefined && gpuName(gpu.uuid ?? '').startsWith(`gpu-${digits}`);
  return isStart || gpu.serial?.toLowerCase() === given;
}
