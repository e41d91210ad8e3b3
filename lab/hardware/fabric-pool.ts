import { randomUUID } from 'node:crypto';
import { newGpuCard, type GpuCard, type HostTree } from './host-tree.ts';

export const FABRIC_MODEL = 'H100-PCIe';

export interface PooledGpu {
  id: string;
  card: GpuCard;
  /** The first character counts: 0 healthy, 1 warning, 2 critical. */
  opStatus: string;
  machine?: string;
}

/** The GPUs of a simulated fabric, and the hosts that they can be switched to. */
export class FabricPool {
  readonly gpus: PooledGpu[] = [];
  readonly machines = new Map<string, HostTree>();
  /** UUIDs that were cut while their host still had them on its bus. On real hardware that can crash it. */
  readonly surpriseRemovals: string[] = [];

  add(count: number): PooledGpu[] {
    const added = Array.from({ length: count }, () => ({
      id: randomUUID(),
      card: newGpuCard(),
      opStatus: '0',
    }));
    this.gpus.push(...added);
    return added;
  }

  attachedTo(machine: string): PooledGpu[] {
    return this.gpus.filter((gpu) => gpu.machine === machine);
  }

  /** There is no hot-plug: the host sees the GPU only after a rescan. */
  attach(machine: string): PooledGpu | undefined {
    const gpu = this.gpus.find((candidate) => !candidate.machine);
    if (!gpu) return undefined;
    gpu.machine = machine;
    this.machines.get(machine)?.plug(gpu.card);
    return gpu;
  }

  detach(gpu: PooledGpu): void {
    const tree = this.machines.get(gpu.machine ?? '');
    const { uuid } = gpu.card;
    if (tree?.bound().some((bound) => bound.uuid === uuid)) this.surpriseRemovals.push(uuid);
    const plugged = tree?.plugged().find((candidate) => candidate.uuid === uuid);
    if (plugged) tree?.unplug(plugged.pciAddress);
    gpu.machine = undefined;
  }
}
