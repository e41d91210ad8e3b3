import { canonicalUuid } from '../gpu-uuid.ts';
import { describeTaint, keepsPodsAway, type DriverTaint, type ResourceSlice } from './dra.ts';
import { deviceKey, type Device } from './gpu.ts';

interface Entry {
  device: Device;
  uuid: string | undefined;
  pciAddress: string | undefined;
  isPassthrough: boolean;
  isPartition: boolean | undefined;
  taints: DriverTaint[];
}

type Located = { uuid?: string; pciAddress?: string };

/** How to read a DRA driver's slices. */
export interface SliceHabits {
  /** No attribute has the GPU's UUID, so a device belongs to whichever GPU is at its address. */
  isKnownByAddress?: boolean;
  /** The keys of its own taints that say nothing against a GPU. */
  routineTaints?: string[];
}

/** What the DRA plugin publishes for one node. */
export class PublishedDevices {
  /** Only a complete pool proves that a device is absent. */
  readonly isComplete: boolean;
  readonly isEmpty: boolean;
  readonly pool: string | undefined;
  readonly #entries = new Map<string, Entry>();
  readonly #byUuid = new Map<string | undefined, Entry[]>();
  /** Only where devices are known by their address. */
  readonly #located: Located[] | undefined;

  /**
   * While a GPU is in a virtual machine, only its passthrough device is published. Then the first
   * of `gpus` at that address says whose it is, as it does for any device that is known by address.
   */
  constructor(
    slices: ResourceSlice[],
    gpus: () => Located[] = () => [],
    { isKnownByAddress, routineTaints = [] }: SliceHabits = {},
  ) {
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
      (spec.devices ?? []).map((listing) => ({
        device: { driver: spec.driver, pool: spec.pool.name, device: listing.name },
        uuid: canonicalUuid(listing.gpuUuid),
        pciAddress: listing.pciAddress,
        isPassthrough: listing.isPassthrough,
        isPartition: listing.isPartition,
        taints: listing.taints?.filter(({ key }) => !routineTaints.includes(key)) ?? [],
      })),
    );
    this.#located = isKnownByAddress ? firstPlaces(gpus()) : undefined;
    const uuidAt = (address: string | undefined) =>
      (this.#located ?? [...listed, ...gpus()]).find(
        ({ uuid, pciAddress }) => uuid && address && pciAddress === address,
      )?.uuid;
    for (const entry of listed) {
      const uuid = entry.isPassthrough || isKnownByAddress ? uuidAt(entry.pciAddress) : entry.uuid;
      this.#entries.set(deviceKey(entry.device), { ...entry, uuid });
    }
    for (const entry of this.#entries.values())
      this.#byUuid.set(entry.uuid, [...this.#entriesOf(entry.uuid), entry]);
  }

  /** The GPU itself and its partitions, which the plugin publishes with its UUID. */
  of(uuid: string): Device[] {
    return this.#entriesOf(uuid)
      .filter(({ isPassthrough }) => !isPassthrough)
      .map(({ device }) => device);
  }

  /** Whether its devices' attributes say that all are partitions. Nothing while it has none. */
  isPartitioned(uuid: string): boolean | undefined {
    const entries = this.#entriesOf(uuid).filter(({ isPassthrough }) => !isPassthrough);
    return entries.length > 0 ? entries.every(({ isPartition }) => isPartition) : undefined;
  }

  /** The name under which a virtual machine can get it. */
  passthroughOf(uuid: string): Device[] {
    return this.#entriesOf(uuid)
      .filter(({ isPassthrough }) => isPassthrough)
      .map(({ device }) => device);
  }

  /** Those of all the GPU's devices, each once. */
  taintsOf(uuid: string): DriverTaint[] {
    const taints = this.#entriesOf(uuid).flatMap((entry) => entry.taints);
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

  /** A device at another address is another GPU, even one whose UUID nobody knows. */
  namesAnother(device: Device, uuid: string): boolean {
    const entry = this.#entries.get(deviceKey(device));
    if (!entry || entry.uuid === uuid) return false;
    const isElsewhere = entry.pciAddress && this.#located?.some((gpu) => gpu.uuid === uuid);
    return entry.uuid !== undefined || entry.isPassthrough || Boolean(isElsewhere);
  }

  #entriesOf(uuid: string | undefined): Entry[] {
    return this.#byUuid.get(uuid) ?? [];
  }
}

/** A GPU that has moved is not at its old address too. */
function firstPlaces(gpus: Located[]): Located[] {
  const placed = gpus.filter(({ uuid, pciAddress }) => uuid && pciAddress);
  return placed.filter((gpu) => placed.find(({ uuid }) => uuid === gpu.uuid) === gpu);
}

function newestGeneration(slices: ResourceSlice[]): ResourceSlice[] {
  const newest = Math.max(...slices.map(({ spec }) => spec.pool.generation));
  return slices.filter(({ spec }) => spec.pool.generation === newest);
}
