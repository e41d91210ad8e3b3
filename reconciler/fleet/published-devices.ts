import { canonicalUuid } from '../../model/gpu-uuid.ts';
import type { ResourceSlice } from '../../model/resources/dra.ts';
import { deviceKey, type Device } from '../../model/resources/gpu.ts';

/** What the NVIDIA DRA plugin publishes for one node. */
export class PublishedDevices {
  /** Only a complete pool proves that a device is absent. */
  readonly isComplete: boolean;
  readonly isEmpty: boolean;
  readonly pool: string | undefined;
  readonly #entries = new Map<string, { device: Device; uuid: string | undefined }>();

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
      for (const { name, gpuUuid } of spec.devices ?? []) {
        const device = { driver: spec.driver, pool: spec.pool.name, device: name };
        this.#entries.set(deviceKey(device), { device, uuid: canonicalUuid(gpuUuid) });
      }
    }
  }

  /** The GPU itself and its MIG devices. */
  of(uuid: string): Device[] {
    return [...this.#entries.values()]
      .filter((entry) => entry.uuid === uuid)
      .map(({ device }) => device);
  }

  uuidOf(device: Device): string | undefined {
    return this.#entries.get(deviceKey(device))?.uuid;
  }
}

function newestGeneration(slices: ResourceSlice[]): ResourceSlice[] {
  const newest = Math.max(...slices.map(({ spec }) => spec.pool.generation));
  return slices.filter(({ spec }) => spec.pool.generation === newest);
}
