import type { KubeClient } from '../../adapters/kube/client.ts';
import { NVIDIA_DRIVER, RESOURCE_SLICES, type DriverTaint } from '../../model/resources/dra.ts';
import { migUuid, type BoundGpu, type HostTree } from '../hardware/host-tree.ts';
import { daemonSet, namespace } from './manifests.ts';

export const PLUGIN_NAMESPACE = 'dra-driver-nvidia-gpu';

/** NVIDIA's chart has had two names. */
export function pluginDaemonSet(chart = 'dra-driver-nvidia-gpu') {
  return daemonSet(`${chart}-kubelet-plugin`, PLUGIN_NAMESPACE, {
    labels: { 'app.kubernetes.io/name': chart },
  });
}

/** A real DaemonSet stands for the plugin, so that deleting its pod restarts it. */
export const PLUGIN_MANIFESTS = [
  namespace(PLUGIN_NAMESPACE),
  {
    apiVersion: 'resource.k8s.io/v1',
    kind: 'DeviceClass',
    metadata: { name: NVIDIA_DRIVER },
    spec: {
      selectors: [{ cel: { expression: `device.driver == "${NVIDIA_DRIVER}"` } }],
      extendedResourceName: 'nvidia.com/gpu',
    },
  },
  pluginDaemonSet(),
];

/** Simulates NVIDIA's DRA plugin on one node. Like the real one, it lists GPUs only when it starts. */
export class DraPlugin {
  /** Counted once the slice is there. */
  starts = 0;
  /** Awaited before each start, so that a test can look at the moment before publishing. */
  beforeStart: () => Promise<unknown> = () => Promise.resolve();
  /** Gives the error, as the kubelet words it, with which a claim's GPUs cannot be prepared. */
  prepare: (claim: string, uuids: string[]) => string | undefined = () => undefined;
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
    this.#taints.clear();
    await this.#publish();
    this.starts++;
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
    const slice = await this.#client.get(RESOURCE_SLICES, { name: this.#sliceName });
    if (slice) await this.#client.delete(RESOURCE_SLICES, slice.metadata);
  }

  async #publish(): Promise<void> {
    const devices = this.#listed.flatMap((gpu) =>
      devicesOf(gpu).map((device) => ({ ...device, taints: this.#taints.get(gpu.uuid) })),
    );
    const pool = { name: this.#node, generation: ++this.#generation, resourceSliceCount: 1 };
    await this.#client.apply(RESOURCE_SLICES, {
      metadata: { name: this.#sliceName },
      spec: { driver: NVIDIA_DRIVER, nodeName: this.#node, pool, devices },
    });
  }

  get #sliceName(): string {
    return `${this.#node}-${NVIDIA_DRIVER}`;
  }
}

function devicesOf({ uuid, model, minor, pciAddress, migDevices = 0 }: BoundGpu): object[] {
  const device = (name: string, attributes: Record<string, string>) => {
    const all = {
      ...attributes,
      productName: model,
      'resource.kubernetes.io/pciBusID': pciAddress,
    };
    return {
      name,
      attributes: Object.fromEntries(Object.entries(all).map(([key, string]) => [key, { string }])),
    };
  };
  if (migDevices === 0) return [device(`gpu-${minor}`, { type: 'gpu', uuid })];
  return Array.from({ length: migDevices }, (_, start) =>
    device(`gpu-${minor}-mig-1g10gb-19-${start}`, {
      type: 'mig',
      uuid: migUuid(uuid, start),
      parentUUID: uuid,
    }),
  );
}
