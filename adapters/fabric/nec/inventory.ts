import * as z from 'zod';
import { FabricError, type FabricDevice } from '../fabric.ts';
import { healthFromStatus, isSameWord } from '../replies.ts';

const IO_ADAPTER = 'destinationFabricAdapter';

const deviceSchema = z.object({
  deviceID: z.string().min(1),
  type: z.string(),
  model: z.string().nullish(),
  powerState: z.string().nullish(),
  status: z.object({ state: z.string().nullish(), health: z.string().nullish() }).nullish(),
  attribute: z
    .object({
      deviceSpecificInformation: z.object({ status: z.string() }).optional().catch(undefined),
    })
    .nullish(),
  links: z.array(z.object({ type: z.string(), deviceID: z.string() })).nullish(),
});

const resourceSchema = z.object({
  device: deviceSchema,
  detected: z.boolean().nullish(),
  nodeIDs: z.array(z.string()).nullish(),
  annotation: z.object({ available: z.boolean().nullish() }).nullish(),
});

// An installation always has a CPU, so an empty list is a fault, and not a fact.
export const resourcesSchema = z.object({
  resources: z.array(resourceSchema).min(1, 'it lists no resource'),
});

export const nodesSchema = z.object({
  nodes: z
    .array(z.object({ id: z.string(), resources: z.array(resourceSchema).nullish() }))
    .min(1, 'it lists no node'),
});

type Resource = z.infer<typeof resourceSchema>;
export type CdimNode = z.infer<typeof nodesSchema>['nodes'][number];

const isOfType = ({ device }: Resource, type: string) => isSameWord(type, device.type);
const hasRole = ({ device }: Resource, role: string) =>
  isSameWord(role, device.attribute?.deviceSpecificInformation?.status);

/** Which of the two link types NEC's product uses is not public. */
function adapterLinks({ device }: Resource): string[] {
  return (device.links ?? [])
    .filter(({ type }) => isSameWord(IO_ADAPTER, type) || isSameWord('eeio', type))
    .map(({ deviceID }) => deviceID);
}

/** What the configuration manager lists, as seen from one node. */
export class Inventory {
  readonly #node: CdimNode;
  readonly #all: Resource[];
  readonly #own: Resource[];

  constructor(node: CdimNode, all: Resource[]) {
    const listed = (node.resources ?? []).map(({ device }) => device.deviceID);
    this.#node = node;
    this.#all = all;
    this.#own = all.filter(
      ({ device, nodeIDs }) =>
        listed.includes(device.deviceID) || nodeIDs?.some((id) => isSameWord(node.id, id)),
    );
  }

  get gpus(): FabricDevice[] {
    const adapter = this.#ioAdapter;
    const isAttached = (gpu: Resource) =>
      this.#own.includes(gpu) || adapterLinks(gpu).some((id) => id === adapter);
    return this.#all
      .filter((resource) => isOfType(resource, 'gpu') && isAttached(resource))
      .map(toDevice);
  }

  get isOff(): boolean {
    const cpus = this.#cpus;
    return cpus.length > 0 && cpus.every(({ device }) => isSameWord('Off', device.powerState));
  }

  freeGpus(model: string): string[] {
    return this.#all
      .filter((resource) => isOfType(resource, 'gpu') && isSameWord(model, resource.device.model))
      .filter((gpu) => !gpu.nodeIDs?.length && adapterLinks(gpu).length === 0)
      .filter((gpu) => gpu.annotation?.available !== false && toDevice(gpu).health === 'OK')
      .map(({ device }) => device.deviceID);
  }

  /** Whether a job that names this device concerns the node. */
  isHostSide(deviceId: string | undefined): boolean {
    const ids = [this.#ioAdapter, ...this.#cpus.map(({ device }) => device.deviceID)];
    return deviceId !== undefined && ids.includes(deviceId);
  }

  /** The two ends of a link. NEC's product has fabric adapters, and open-source CDIM has none. */
  endsOfLink(gpuId: string): Record<string, string> {
    const gpu = this.#all.find(({ device }) => device.deviceID === gpuId);
    const adapter = this.#ioAdapter ?? (gpu && adapterLinks(gpu)[0]);
    if (adapter) return { sourceDeviceID: adapter, destinationDeviceID: gpuId };
    const [cpu] = this.#cpus;
    const hasAdapters = this.#all.some((resource) => isOfType(resource, IO_ADAPTER));
    if (cpu && !hasAdapters) return { targetCPUID: cpu.device.deviceID, targetDeviceID: gpuId };
    throw new FabricError(
      'NotSent',
      `CDIM node ${this.#node.id} has no detected sourceFabricAdapter (eesv) that links to a ${IO_ADAPTER} (eeio)`,
    );
  }

  get #cpus(): Resource[] {
    return this.#own.filter((resource) => isOfType(resource, 'cpu'));
  }

  get #ioAdapter(): string | undefined {
    const hostAdapter = this.#own.find(
      (resource) =>
        resource.detected && isOfType(resource, 'sourceFabricAdapter') && hasRole(resource, 'eesv'),
    );
    const [linked] = hostAdapter ? adapterLinks(hostAdapter) : [];
    const adapter = this.#all.find(({ device }) => device.deviceID === linked);
    return adapter && isOfType(adapter, IO_ADAPTER) && hasRole(adapter, 'eeio')
      ? linked
      : undefined;
  }
}

function toDevice({ device, detected }: Resource): FabricDevice {
  const verdict =
    detected === false
      ? ({ health: 'Unknown', remark: 'it is not detected' } as const)
      : healthFromStatus(device.status?.state, device.status?.health);
  return { id: device.deviceID, model: device.model ?? undefined, ...verdict };
}
