import { canonicalUuid } from '../../model/gpu-uuid.ts';
import {
  describeTaint,
  keepsPodsAway,
  type DriverTaint,
  type ResourceSlice,
} from '../../model/resources/dra.ts';
import { deviceKey, type Device } from '../../model/resources/gpu.ts';

interface Entry {
  device: Device;
  uuid: string | undefined;
  taints: DriverTaint[];
}

/** What the NVIDIA DRA plugin publishes for one node. */
export class PublishedDevices {
  /** Only a complete pool proves that a device is absent. */
  readonly isComplete: boolean;
  readonly isEmpty: boolean;
  readonly pool: string | undefined;
  readonly #entries = new Map<string, Entry>();

  constructor(slices: ResourceSlice[]) {
    const pools = [...new Set(slices.map(({ spec }) => spec.pool.name))].sort();
    const current = pools.map((pool) =>
      newestGeneration(slices.filter(({ spec }) => spec.pool.name === pool)),
    );
    this.pool = pools[0];
    this.isEmpty = slices.length === 0;
    this.isComplete =
      !this.isEmpty &&
      current.every((pool) => pool.length === pool[0]?.spec.pool.resourceSliceCount);

    for (const { spec } of current.flat()) {
      for (const { name, gpuUuid, taints = [] } of spec.devices ?? []) {
        const device = { driver: spec.driver, pool: spec.pool.name, device: name };
        this.#entries.set(deviceKey(device), { device, uuid: canonicalUuid(gpuUuid), taints });
      }
    }
  }

  /** The GPU itself and its MIG devices. */
  of(uuid: string): Device[] {
    return [...this.#entries.values()]
      .filter((entry) => entry.uuid === uuid)
      .map(({ device }) => device);
  }

  /** Those of the GPU and of its MIG devices, each once. */
  taintsOf(uuid: string): DriverTaint[] {
    const taints = [...this.#entries.values()].flatMap((entry) =>
      entry.uuid === uuid ? entry.taints : [],
    );
    return [...new Map(taints.map((taint) => [describeTaint(taint), taint])).values()];
  }

  /** The driver taints every GPU of the node for one loss, and some versions drop a faulty one. */
  remembersFaultOf(uuid: string): boolean {
    const isTainted = [...this.#entries.values()].some(({ taints }) => taints.some(keepsPodsAway));
    return isTainted || (this.isComplete && this.of(uuid).length === 0);
  }

  uuidOf(device: Device): string | undefined {
    return this.#entries.get(deviceKey(device))?.uuid;
  }
}

function newestGeneration(slices: ResourceSlice[]): ResourceSlice[] {
  const newest = Math.max(...slices.map(({ spec }) => spec.pool.generation));
  return slices.filter(({ spec }) => spec.pool.generation === newest);
}
