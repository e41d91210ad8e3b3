// KFD, the driver's compute half. Its files come from memory, so a read of them cannot block.
import { join } from 'node:path';
import { namesIn, readFromMemory } from '../../../adapters/host/kernel-files.ts';

export const KFD = 'sys/class/kfd/kfd';

/** What KFD calls a node: a whole GPU, or one of its partitions. */
export interface Partition {
  gpuId: string;
  renderMinor: number;
  /** In hex, as its GPU's own file has it. */
  uniqueId: string;
  /** Of its GPU. */
  pciAddress: string;
}

const hex = (value: number | bigint, digits: number) => value.toString(16).padStart(digits, '0');

/** Leaves out CPUs, and the GPUs that this process's cgroup denies it. */
export function readPartitions(hostRoot: string): Partition[] {
  const nodes = join(hostRoot, KFD, 'topology/nodes');
  return namesIn(nodes).flatMap((node) => {
    const gpuId = readFromMemory(join(nodes, node, 'gpu_id')) ?? '';
    const lines = readFromMemory(join(nodes, node, 'properties'))?.split('\n') ?? [];
    const digits = (key: string) =>
      /\d+/.exec(lines.find((line) => line.startsWith(`${key} `)) ?? '')?.[0] ?? '0';
    const number = (key: string) => Number(digits(key));
    if (!number('simd_count')) return [];
    // Where the function would be, a partition has its own number.
    const [bus, device] = [number('location_id') >> 8, (number('location_id') >> 3) & 31];
    const pciAddress = `${hex(number('domain'), 4)}:${hex(bus, 2)}:${hex(device, 2)}.0`;
    const uniqueId = hex(BigInt(digits('unique_id')), 16);
    return { gpuId, renderMinor: number('drm_render_minor'), uniqueId, pciAddress };
  });
}

/** Of a PCI device, or of the platform device of a partition. */
export function renderMinorIn(folder: string): number | undefined {
  const node = namesIn(join(folder, 'drm')).find((name) => /^renderD\d+$/.test(name));
  return node === undefined ? undefined : Number(node.slice('renderD'.length));
}
