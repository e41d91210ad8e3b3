import { createHash } from 'node:crypto';
import type { KubeClient } from '../../adapters/kube/client.ts';
import {
  RESOURCE_SLICES,
  type AllocationResult,
  type DriverTaint,
} from '../../model/resources/dra.ts';
import { NVIDIA_DRIVER } from './nvidia-slices.ts';
import { migUuid, type BoundGpu, type HostTree, type PluggedGpu } from '../hardware/host-tree.ts';
import type { DraManager } from './lab-pod.ts';
import { AMD_NODE_LABEL, daemonSet, namespace } from './manifests.ts';

export const PLUGIN_NAMESPACE = 'dra-driver-nvidia-gpu';

/** NVIDIA's chart has had two names. */
export function pluginDaemonSet(
  chart = 'dra-driver-nvidia-gpu',
  nodeRequirements: object[] = [{ key: AMD_NODE_LABEL, operator: 'DoesNotExist' }],
) {
  return daemonSet(`${chart}-kubelet-plugin`, PLUGIN_NAMESPACE, {
    labels: { 'app.kubernetes.io/name': chart },
    nodeRequirements,
  });
}

const IS_OURS = `device.driver == "${NVIDIA_DRIVER}"`;
const IS_PASSTHROUGH = `device.attributes["${NVIDIA_DRIVER}"].?type.orValue("") == "vfio"`;

/** A real DaemonSet stands for the plugin, so that deleting its pod restarts it. */
export const PLUGIN_MANIFESTS = [
  namespace(PLUGIN_NAMESPACE),
  {
    apiVersion: 'resource.k8s.io/v1',
    kind: 'DeviceClass',
    metadata: { name: NVIDIA_DRIVER },
    spec: {
      selectors: [{ cel: { expression: `${IS_OURS} && !(${IS_PASSTHROUGH})` } }],
      extendedResourceName: 'nvidia.com/gpu',
    },
  },
  {
    apiVersion: 'resource.k8s.io/v1',
    kind: 'DeviceClass',
    metadata: { name: `vfio.${NVIDIA_DRIVER}` },
    spec: { selectors: [{ cel: { expression: `${IS_OURS} && ${IS_PASSTHROUGH}` } }] },
  },
  pluginDaemonSet(),
];

/** Simulates NVIDIA's DRA plugin on one node. Like the real one, it lists GPUs only when it starts. */
export class DraPlugin implements DraManager {
  /** Counted once the slice is there. */
  starts = 0;
  /** Awaited before each start, so that a test can look at the moment before publishing. */
  beforeStart: () => Promise<unknown> = () => Promise.resolve();
  prepare: DraManager['prepare'] = () => undefined;
  /** As with its own health check, or with dynamic MIG. From its next pod on. */
  keepsNvmlOpen = false;
  /** Publishes each GPU a second time, for virtual machines. From its next start on. */
  hasPassthrough = false;
  /** The UIDs of the monitors that ended while it was away, and could not be released at once. */
  readonly stranded = new Set<string>();
  /** By the pod's UID. */
  readonly #prepared = new Map<string, AllocationResult[]>();
  #passthrough = new Map<string, PluggedGpu>();
  #isRunning = false;
  readonly #client: KubeClient;
  readonly #node: string;
  readonly #tree: HostTree;
  readonly #taints = new Map<string, DriverTaint[]>();
  #listed: BoundGpu[] = [];
  #generation = 0;

  constructor(client: KubeClient, node: string, tree: HostTree) {
    this.#client = client;
    this.#node = node;
    this.#tree = tree;
  }

  async start(): Promise<void> {
    await this.beforeStart();
    this.#listed = this.#tree.bound().filter(({ defect }) => defect !== 'nameless');
    // The index counts along the PCI bus, and has nothing to do with the minor.
    const onBus = this.#tree.plugged().filter(({ pciAddress }) => this.#tree.isOnBus(pciAddress));
    this.#passthrough = new Map(
      this.hasPassthrough ? onBus.map((gpu, index) => [`gpu-vfio-${index}`, gpu]) : [],
    );
    this.#taints.clear();
    await this.#publish();
    this.#isRunning = true;
    this.starts++;
  }

  uuidsOf(results: AllocationResult[]): string[] {
    const minors = results.map(({ device }) => Number(device.split('-')[1]));
    return this.#tree.bound().flatMap(({ minor, uuid }) => (minors.includes(minor) ? uuid : []));
  }

  /** A GPU that is prepared under one of its two names leaves the slice under the other. */
  async notePrepared(podUid: string, results: AllocationResult[]): Promise<void> {
    this.#prepared.set(podUid, results);
    for (const { pciAddress } of this.#passedThrough(results)) this.#tree.passThrough(pciAddress);
    if (this.#passthrough.size > 0) await this.#publish();
  }

  /** Returns whether the pod may go. Any claim needs the plugin for that, and here a monitor's does. */
  async unprepare(podUid: string): Promise<boolean> {
    const results = this.#prepared.get(podUid) ?? [];
    if (!this.#isRunning && results.some(({ adminAccess }) => adminAccess)) {
      this.stranded.add(podUid);
      return false;
    }
    if (!this.#prepared.delete(podUid) || this.#passthrough.size === 0) return true;
    for (const gpu of this.#passedThrough(results)) {
      this.#tree.unbind(gpu.pciAddress);
      this.#tree.bind(gpu);
    }
    this.#listed = this.#tree.bound();
    await this.#publish();
    return true;
  }

  /** As its own health check does. The taint lasts until the plugin restarts. */
  async taint(uuids: string[], key: string, value?: string): Promise<void> {
    for (const uuid of uuids) this.#taints.set(uuid, [{ key, value, effect: 'NoSchedule' }]);
    await this.#publish();
  }

  /** What that check did before it had taints. */
  async drop(uuid: string): Promise<void> {
    this.#listed = this.#listed.filter((gpu) => gpu.uuid !== uuid);
    await this.#publish();
  }

  /** The kubelet wipes the slices of a plugin that has gone. */
  async stop(): Promise<void> {
    this.#isRunning = false;
    const slice = await this.#client.get(RESOURCE_SLICES, { name: this.#sliceName });
    if (slice) await this.#client.delete(RESOURCE_SLICES, slice.metadata);
  }

  async #publish(): Promise<void> {
    const prepared = [...this.#prepared.values()].flat();
    const inMachines = this.#passedThrough(prepared).map(({ uuid }) => uuid);
    const inContainers = this.#listed
      .filter(({ minor }) => prepared.some(({ device }) => device === `gpu-${minor}`))
      .map(({ uuid }) => uuid);
    const devices = [
      ...this.#listed
        .filter(({ uuid }) => !inMachines.includes(uuid))
        .flatMap((gpu) =>
          devicesOf(gpu).map((device) => ({ ...device, taints: this.#taints.get(gpu.uuid) })),
        ),
      ...[...this.#passthrough]
        .filter(([, { uuid }]) => !inContainers.includes(uuid))
        .map(([name, gpu]) => deviceOf(gpu, name, { type: 'vfio', uuid: madeUpUuid(gpu) })),
    ];
    const pool = { name: this.#node, generation: ++this.#generation, resourceSliceCount: 1 };
    await this.#client.apply(RESOURCE_SLICES, {
      metadata: { name: this.#sliceName },
      spec: { driver: NVIDIA_DRIVER, nodeName: this.#node, pool, devices },
    });
  }

  #passedThrough(results: AllocationResult[]): PluggedGpu[] {
    return results.flatMap(({ device }) => this.#passthrough.get(device) ?? []);
  }

  get #sliceName(): string {
    return `${this.#node}-${NVIDIA_DRIVER}`;
  }
}

function deviceOf({ model, pciAddress }: PluggedGpu, name: string, own: Record<string, string>) {
  const all = { ...own, productName: model, 'resource.kubernetes.io/pciBusID': pciAddress };
  return {
    name,
    attributes: {
      ...Object.fromEntries(Object.entries(all).map(([key, string]) => [key, { string }])),
      architecture: { string: 'Hopper' },
      cudaComputeCapability: { version: '9.0.0' },
    },
    capacity: { memory: { value: '80Gi' } },
  };
}

function devicesOf(gpu: BoundGpu): object[] {
  const { uuid, minor, migDevices = 0 } = gpu;
  if (migDevices === 0) return [deviceOf(gpu, `gpu-${minor}`, { type: 'gpu', uuid })];
  return Array.from({ length: migDevices }, (_, start) =>
    deviceOf(gpu, `gpu-${minor}-mig-1g10gb-19-${start}`, {
      type: 'mig',
      uuid: migUuid(uuid, start),
      parentUUID: uuid,
    }),
  );
}

function madeUpUuid({ pciAddress }: PluggedGpu): string {
  const hash = createHash('sha1').update(pciAddress).digest('hex');
  return hash.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}
