import { canonicalUuid } from '../gpu-uuid.ts';
import { describeTaint, keepsPodsAway, type DriverTaint, type ResourceSlice } from './dra.ts';
import { deviceKey, type Device } from './gpu.ts';

interface Entry {
  device: Device;
  uuid: string | undefined;
  isPassthrough: boolean;
  taints: DriverTaint[];
}

type Located = { uuid?: string; pciAddress?: string };

/** What the DRA plugin publishes for one node. */
export class PublishedDevices {
  /** Only a complete pool proves that a device is absent. */
  readonly isComplete: boolean;
  readonly isEmpty: boolean;
  readonly pool: string | undefined;
  readonly #entries = new Map<string, Entry>();

  /**
   * While a GPU is in a virtual machine, only its passthrough device is published. Then the first
   * of `gpus` at that address says whose it is.
   */
  constructor(slices: ResourceSlice[], gpus: () => Located[] = () => []) {
    const pools = [...new Set(slices.map(({ spec }) => spec.pool.name))].sort();
    const current = pools.map((pool) =>
      newestGeneration(slices.filter(({ spec }) => spec.pool.name === pool)),
    );
    this.pool = pools[0];
    this.isEmpty = slices.length === 0;
    this.isComplete =
      !this.isEmpty &&
      current.every((pool) => pool.length === pool[0]?.spec.pool.resourceSliceCount);

    const listed = current.flat().flatMap(({ spec }) =>
      (spec.devices ?? []).map(({ name, gpuUuid, pciAddress, isPassthrough, taints = [] }) => {
        const device = { driver: spec.driver, pool: spec.pool.name, device: name };
        return { device, uuid: canonicalUuid(gpuUuid), pciAddress, isPassthrough, taints };
      }),
    );
    const uuidAt = (address: string | undefined) =>
      [...listed, ...gpus()].find(
        ({ uuid, pciAddress }) => uuid && address && pciAddress === address,
      )?.uuid;
    for (const entry of listed) {
      const uuid = entry.isPassthrough ? uuidAt(entry.pciAddress) : entry.uuid;
      this.#entries.set(deviceKey(entry.device), { ...entry, uuid });
    }
  }

  /** The GPU itself and its partitions, which the plugin publishes with its UUID. */
  of(uuid: string): Device[] {
    return [...this.#entries.values()]
      .filter((entry) => entry.uuid === uuid && !entry.isPassthrough)
      .map(({ device }) => device);
  }

  /** The name under which a virtual machine can get it. */
  passthroughOf(uuid: string): Device[] {
    return [...this.#entries.values()]
      .filter((entry) => entry.uuid === uuid && entry.isPassthrough)
      .map(({ device }) => device);
  }

  /** Those of all the GPU's devices, each once. */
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

  /** A passthrough device at another address is another GPU, even one whose UUID nobody knows. */
  namesAnother(device: Device, uuid: string): boolean {
    const entry = this.#entries.get(deviceKey(device));
    if (!entry || entry.uuid === uuid) return false;
    return entry.uuid !== undefined || entry.isPassthrough;
  }
}

function newestGeneration(slices: ResourceSlice[]): ResourceSlice[] {
  const newest = Math.max(...slices.map(({ spec }) => spec.pool.generation));
  return slices.filter(({ spec }) => spec.pool.generation === newest);
}
