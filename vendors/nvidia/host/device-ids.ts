// The names by which device plugins offer NVIDIA's GPUs to the kubelet.
import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import type { DeviceLocation } from '../../gpu-vendor.ts';
import type { SmiQuery } from '../smi/query.ts';

/** As NVIDIA's plugin names GPUs and MIG devices, and GKE's names device files. */
const GPU_ID = /^((GPU|MIG)-(GPU-)?[0-9a-f]{8}-|nvidia\d+($|\/|::))/i;
/** The plugin's own names. Ids that cannot be placed under these are a doubt, and no all-clear. */
const GPU_RESOURCE = /^nvidia\.com\/(gpu(\.shared)?$|mig-\d)/;

export function namesGpus(resource: string, ids: string[]): boolean {
  return GPU_RESOURCE.test(resource) || ids.some((id) => GPU_ID.test(id));
}

export class DeviceIds {
  readonly #query: SmiQuery;
  /** A MIG device that nvidia-smi does not list has no parent, and is not asked about again. */
  #migParents = new Map<string, string | undefined>();

  constructor(query: SmiQuery) {
    this.#query = query;
  }

  async learn(ids: string[]): Promise<void> {
    const migIds = ids.map(withoutReplica).filter((id) => id.startsWith('MIG-'));
    if (migIds.every((id) => this.#migParents.has(id) || this.locate(id).uuid)) return;
    const listed = await this.#query.listWithMigDevices();
    if (!listed?.length) return;
    const parentOf = (id: string) =>
      listed.find(({ migUuids }) => migUuids?.includes(id))?.uuid ?? this.#migParents.get(id);
    this.#migParents = new Map(migIds.map((id) => [id, parentOf(id)]));
  }

  locate(id: string): DeviceLocation {
    const device = withoutReplica(id);
    const minor = /^nvidia(\d+)(\/|$)/.exec(device)?.[1];
    if (minor) return { minor: Number(minor) };
    // Old drivers put the parent into a MIG device's id.
    const named = canonicalUuid(device.replace(/^MIG-(GPU-[^/]+)\/.*/, '$1'));
    return { uuid: named ?? this.#migParents.get(device), pciAddress: canonicalPciAddress(device) };
  }
}

/** Each share of a time-sliced GPU is a device of its own. */
function withoutReplica(id: string): string {
  return id.replace(/::\d+$/, '');
}
