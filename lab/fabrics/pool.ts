import { randomUUID } from 'node:crypto';
import { newGpuCard, type GpuCard, type HostTree } from '../hardware/host-tree.ts';

export const FABRIC_MODEL = 'H100-PCIe';
/** Its entry in `onDemand`. */
export const ON_DEMAND_MODEL = {
  model: FABRIC_MODEL,
  attributes: { productName: newGpuCard().model },
};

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
  readonly poweredOff = new Set<string>();
  /** How many GPUs one machine can take. */
  slots = 8;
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

  free(): PooledGpu[] {
    return this.gpus.filter((gpu) => !gpu.machine);
  }

  hasRoom(machine: string): boolean {
    return this.attachedTo(machine).length < this.slots;
  }

  /** Left to choose, it takes the first that is free, good or bad. The host sees it only after a rescan. */
  attach(machine: string, gpu = this.free()[0]): PooledGpu | undefined {
    if (!gpu || gpu.machine || !this.hasRoom(machine)) return undefined;
    gpu.machine = machine;
    this.machines.get(machine)?.plug(gpu.card);
    return gpu;
  }

  detach(gpu: PooledGpu): void {
    const machine = gpu.machine ?? '';
    const tree = this.machines.get(machine);
    const plugged = tree?.plugged().find(({ uuid }) => uuid === gpu.card.uuid);
    gpu.machine = undefined;
    if (!tree || !plugged) return;
    if (tree.isOnBus(plugged.pciAddress) && !this.poweredOff.has(machine))
      this.surpriseRemovals.push(plugged.uuid);
    tree.unplug(plugged.pciAddress);
  }
}

/** The same verdict as Redfish and CDIM put it. An odd one stays odd. */
export function healthWord({ opStatus }: PooledGpu): string {
  return ['OK', 'Warning', 'Critical'][Number.parseInt(opStatus.charAt(0))] ?? opStatus;
}
