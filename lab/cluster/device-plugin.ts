import type { Server } from '@grpc/grpc-js';
import { objectPath, type KubeClient } from '../../adapters/kube/client.ts';
import { NODES } from '../../model/resources/core.ts';
import type { SimulatedHost } from '../hardware/simulated-host.ts';
import { migUuid, type BoundGpu } from '../hardware/host-tree.ts';
import { DEVICE_PLUGIN_NAME, type Container, type DeviceManager, type LabPod } from './lab-pod.ts';
import { daemonSet } from './manifests.ts';
import { servePodResources } from './pod-resources-server.ts';

const RESOURCE = 'nvidia.com/gpu';
export const DEVICE_PLUGIN_LABEL = 'nvidia.com/gpu.deploy.device-plugin';

/** As the GPU Operator runs it. */
export const DEVICE_PLUGIN_DAEMON_SET = daemonSet(DEVICE_PLUGIN_NAME, 'default', {
  labels: { app: DEVICE_PLUGIN_NAME },
  nodeSelector: { [DEVICE_PLUGIN_LABEL]: 'true' },
});

interface Device {
  id: string;
  uuid: string;
  isHealthy: boolean;
}

/** NVIDIA's device plugin and the kubelet's device manager, on one node. GPUs are listed only at a start. */
export class DevicePlugin implements DeviceManager {
  starts = 0;
  /** Google's plugin calls a GPU by its device file, and never by its UUID. */
  isGke = false;
  /** The name that it offers the GPUs under. From its next start on. */
  resource = RESOURCE;
  /** The devices of the node's other plugins, by resource. Every listed pod has them too. */
  readonly others = new Map([['rdma/hca', ['0']]]);
  /** By namespace/name. As before Kubernetes 1.34, a finished pod stays until it is deleted. */
  readonly allocations = new Map<string, string[]>();
  /** The same for init containers, which the kubelet does not list. */
  readonly #ofInitContainers = new Map<string, string[]>();
  readonly #client: KubeClient;
  readonly #node: string;
  readonly #host: SimulatedHost;
  readonly #replicas: number;
  #devices: Device[] = [];
  #server: Server | undefined;

  constructor(client: KubeClient, node: string, host: SimulatedHost, replicas = 1) {
    this.#client = client;
    this.#node = node;
    this.#host = host;
    this.#replicas = replicas;
  }

  async openSocket(): Promise<void> {
    const devices = (ids: string[]) => [
      ...[...this.others].map(([resourceName, ids]) => ({ resourceName, ids })),
      ...ids.map((id) => ({ resourceName: this.resource, ids: [id] })),
    ];
    const socket = this.#host.tree.path('var/lib/kubelet/pod-resources/kubelet.sock');
    this.#server = await servePodResources(socket, {
      List: () => ({
        pods: [...this.allocations].map(([key, ids]) => {
          const [namespace, name] = key.split('/');
          return { namespace, name, containers: [{ name, cpus: [2, 3], devices: devices(ids) }] };
        }),
      }),
      GetAllocatableResources: () => ({
        devices: devices(this.#healthy.map(({ id }) => id)),
        cpus: [0, 1],
      }),
    });
  }

  closeSocket(): void {
    this.#server?.forceShutdown();
  }

  async start(): Promise<void> {
    this.#devices = this.findDevices().map((device) => ({ ...device, isHealthy: true }));
    await this.#advertise();
    this.starts++;
  }

  /** The kubelet keeps the capacity for five minutes. Here those are over at once. */
  async stop(): Promise<void> {
    this.#devices = [];
    await this.#advertise();
  }

  /** As its own health check does. That lasts until it restarts. */
  async markUnhealthy(uuid: string): Promise<void> {
    for (const device of this.#devices) device.isHealthy &&= device.uuid !== uuid;
    await this.#advertise();
  }

  admit({ metadata, spec }: LabPod): string[] {
    const wantedBy = (container?: Container) =>
      Number(container?.resources?.limits?.[this.resource] ?? 0);
    const lasting = wantedBy(spec.containers[0]);
    const wanted = Math.max(lasting, wantedBy(spec.initContainers?.[0]));
    const taken = [...this.allocations.values(), ...this.#ofInitContainers.values()].flat();
    const given = this.#healthy.filter(({ id }) => !taken.includes(id)).slice(0, wanted);
    const ids = given.map(({ id }) => id);
    this.allocations.set(`${metadata.namespace}/${metadata.name}`, ids.slice(0, lasting));
    this.#ofInitContainers.set(`${metadata.namespace}/${metadata.name}`, ids.slice(lasting));
    return given.map(({ uuid }) => uuid);
  }

  release({ metadata }: LabPod): void {
    this.allocations.delete(`${metadata.namespace}/${metadata.name}`);
    this.#ofInitContainers.delete(`${metadata.namespace}/${metadata.name}`);
  }

  protected findDevices(): { id: string; uuid: string }[] {
    const gpus = this.#host.tree.bound();
    return gpus.flatMap((gpu) => this.#idsOf(gpu).map((id) => ({ id, uuid: gpu.uuid })));
  }

  get #healthy(): Device[] {
    return this.#devices.filter(({ isHealthy }) => isHealthy);
  }

  #idsOf({ uuid, minor, migDevices = 0 }: BoundGpu): string[] {
    if (this.isGke) return [`nvidia${minor}`];
    if (migDevices > 0) return Array.from({ length: migDevices }, (_, at) => migUuid(uuid, at));
    if (this.#replicas === 1) return [uuid];
    return Array.from({ length: this.#replicas }, (_, replica) => `${uuid}::${replica}`);
  }

  async #advertise(): Promise<void> {
    const capacity = { [this.resource]: String(this.#devices.length) };
    const allocatable = { [this.resource]: String(this.#healthy.length) };
    await this.#client.transport.json({
      method: 'PATCH',
      path: objectPath(NODES, 'v1', { name: this.#node, subresource: 'status' }),
      contentType: 'application/merge-patch+json',
      body: { status: { capacity, allocatable } },
    });
  }
}
