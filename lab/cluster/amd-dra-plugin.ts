import type { KubeClient } from '../../adapters/kube/client.ts';
import { RESOURCE_SLICES, type AllocationResult } from '../../model/resources/dra.ts';
import type { AmdGpu } from '../hardware/amd-sysfs.ts';
import type { SimulatedAmdHost } from '../hardware/simulated-amd-host.ts';
import { AMD_DRIVER } from './amd-slices.ts';
import type { DraManager } from './lab-pod.ts';
import { AMD_NODE_LABEL, daemonSet, namespace } from './manifests.ts';

const NAMESPACE = 'kube-amd-gpu';
const BUS_ID = 'resource.kubernetes.io/pciBusID';
const LAYOUTS = ['spx-nps1', 'dpx-nps2', 'cpx-nps1', 'cpx-nps4'];

/** As AMD's chart installs it. */
export const AMD_PLUGIN_MANIFESTS = [
  namespace(NAMESPACE),
  {
    apiVersion: 'resource.k8s.io/v1',
    kind: 'DeviceClass',
    metadata: { name: AMD_DRIVER },
    spec: { selectors: [{ cel: { expression: `device.driver == '${AMD_DRIVER}'` } }] },
  },
  daemonSet('k8s-gpu-dra-driver-kubeletplugin', NAMESPACE, {
    labels: {
      'app.kubernetes.io/name': 'k8s-gpu-dra-driver',
      'app.kubernetes.io/component': 'kubeletplugin',
    },
    nodeSelector: { [AMD_NODE_LABEL]: 'true' },
  }),
];

/** `early` is the driver of October 2025, and `auto-partition` the later one with that gate. */
export type AmdRelease = 'early' | 'later' | 'auto-partition';

interface Listed {
  uuid: string;
  name: string;
  attributes: Record<string, string>;
}

/** Simulates AMD's DRA driver on one node. Like the real one, it lists GPUs only when it starts. */
export class AmdDraPlugin implements DraManager {
  /** Counted once the slice is there. */
  starts = 0;
  /** From its next start on. */
  release: AmdRelease = 'later';
  prepare: DraManager['prepare'] = () => undefined;
  readonly #client: KubeClient;
  readonly #node: string;
  readonly #host: SimulatedAmdHost;
  /** By the pod's UID. */
  readonly #prepared = new Map<string, AllocationResult[]>();
  #listed: Listed[] = [];
  #generation = 0;

  constructor(client: KubeClient, node: string, host: SimulatedAmdHost) {
    this.#client = client;
    this.#node = node;
    this.#host = host;
  }

  async start(): Promise<void> {
    this.#listed = this.#host.gpus.flatMap((gpu, index) =>
      this.release === 'auto-partition' ? layoutsOf(gpu, index) : devicesOf(gpu, this.release),
    );
    await this.#publish();
    this.starts++;
  }

  /** The kubelet wipes the slices of a plugin that has gone. */
  async stop(): Promise<void> {
    const slice = await this.#client.get(RESOURCE_SLICES, { name: this.#sliceName });
    if (slice) await this.#client.delete(RESOURCE_SLICES, slice.metadata);
  }

  uuidsOf(results: AllocationResult[]): string[] {
    const given = this.#listed.filter(({ name }) => results.some(({ device }) => device === name));
    return [...new Set(given.map(({ uuid }) => uuid))];
  }

  async notePrepared(podUid: string, results: AllocationResult[]): Promise<void> {
    this.#prepared.set(podUid, results);
    if (this.release === 'auto-partition') await this.#publish();
  }

  async unprepare(podUid: string): Promise<boolean> {
    if (this.#prepared.delete(podUid) && this.release === 'auto-partition') await this.#publish();
    return true;
  }

  /** The first claim fixes the memory mode of the whole node, until the last has gone. */
  async #publish(): Promise<void> {
    const [first] = [...this.#prepared.values()].flat();
    const mode = this.#listed.find(({ name }) => name === first?.device)?.attributes
      .memoryPartition;
    const conflict = { key: `${AMD_DRIVER}/memory-partition-conflict`, effect: 'NoExecute' };
    const devices = this.#listed.map(({ name, attributes }) => ({
      name,
      attributes: Object.fromEntries(
        Object.entries(attributes).map(([key, string]) => [key, { string }]),
      ),
      taints: mode && attributes.memoryPartition !== mode ? [conflict] : undefined,
    }));
    const pool = { name: this.#node, generation: ++this.#generation, resourceSliceCount: 1 };
    await this.#client.apply(RESOURCE_SLICES, {
      metadata: { name: this.#sliceName },
      spec: { driver: AMD_DRIVER, nodeName: this.#node, pool, devices },
    });
  }

  get #sliceName(): string {
    return `${this.#node}-${AMD_DRIVER}`;
  }
}

function devicesOf(gpu: AmdGpu, release: AmdRelease): Listed[] {
  const isWhole = gpu.mode === 'SPX';
  const earlyKey = isWhole ? 'pciAddr' : 'parentPciAddr';
  return gpu.partitions.map(({ card, render }) => ({
    uuid: gpu.uuid,
    name: `gpu-${card}-${render}`,
    attributes: {
      type: isWhole ? 'amdgpu' : 'amdgpu-partition',
      productName: gpu.model.replaceAll(' ', '_'),
      partitionProfile: `${gpu.mode.toLowerCase()}_nps1`,
      [release === 'early' ? earlyKey : BUS_ID]: gpu.pciAddress,
    },
  }));
}

/** The index counts along the PCI bus. */
function layoutsOf({ uuid, pciAddress }: AmdGpu, index: number): Listed[] {
  return LAYOUTS.map((layout) => ({
    uuid,
    name: `gpu-${index}-${layout}`,
    attributes: {
      type: layout.startsWith('spx') ? 'amdgpu' : 'amdgpu-partition',
      computePartition: layout.slice(0, 3),
      memoryPartition: layout.slice(4),
      pciAddr: pciAddress,
      [BUS_ID]: pciAddress,
    },
  }));
}

/** A claim for any AMD device that meets this CEL expression. */
export function amdClaim(name: string, expression: string) {
  const exactly = { deviceClassName: AMD_DRIVER, selectors: [{ cel: { expression } }] };
  return {
    apiVersion: 'resource.k8s.io/v1',
    kind: 'ResourceClaim',
    metadata: { name, namespace: 'default' },
    spec: { devices: { requests: [{ name: 'gpu', exactly }] } },
  };
}
