import PQueue from 'p-queue';
import * as z from 'zod';
import { objectPath, type KubeClient } from '../../adapters/kube/client.ts';
import { hasStatus } from '../../adapters/kube/errors.ts';
import { Informer } from '../../adapters/kube/informer.ts';
import { pause } from '../../adapters/timing.ts';
import { messageOf } from '../../model/errors.ts';
import { PODS } from '../../model/resources/core.ts';
import { allocatedDevices, podsOfClaim, RESOURCE_CLAIMS } from '../../model/resources/dra.ts';
import { metadataSchema } from '../../model/resources/metadata.ts';
import type { SimulatedHost } from '../hardware/simulated-host.ts';
import type { LabProcess } from '../processes/supervisor.ts';
import type { Workbench } from '../workbench.ts';
import { PLUGIN_NAMESPACE, type DraPlugin } from './dra-plugin.ts';

/** The pod's process survives the pod, as after a container runtime's failure. */
export const LEAKS_PROCESS = 'lab.gpuwarden.dev/leaks-process';

/** The pod runs this command, which opens every GPU of the node without a claim. */
export const MONITORS_AS = 'lab.gpuwarden.dev/monitors-as';

const SHUTDOWN_MS = 200;
const MONITOR_START_MS = 2000;
const RETRY_MS = 200;

const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    nodeName: z.string().optional(),
    containers: z.array(z.object({ name: z.string(), image: z.string() })),
  }),
  status: z.object({
    phase: z.string().optional(),
    conditions: z.array(z.object({ type: z.string(), reason: z.string().optional() })).optional(),
  }),
});

export type LabPod = z.infer<typeof podSchema>;

interface Machine {
  host: SimulatedHost;
  plugin: DraPlugin;
}

/** The kubelet's part in a pod's life, for every node. A pod's GPU is held by a real process. */
export class Kubelet {
  readonly pods: Informer<LabPod>;
  readonly machines = new Map<string, Machine>();
  readonly #client: KubeClient;
  readonly #bench: Workbench;
  readonly #started = new Map<string, LabProcess[]>();
  readonly #queues = new Map<string, PQueue>();

  constructor(client: KubeClient, bench: Workbench) {
    this.#client = client;
    this.#bench = bench;
    this.pods = new Informer(client, { ...PODS, schema: podSchema }, bench.log);
    this.pods.onChange((current, previous) => {
      if (previous && previous.metadata.uid !== current?.metadata.uid)
        this.#enqueue(previous, (pod, machine) => this.#stop(pod, machine));
      if (current) this.#enqueue(current, (pod, machine) => this.#sync(pod, machine));
    });
    void this.pods.run(bench.signal);
  }

  #enqueue(pod: LabPod, work: (pod: LabPod, machine: Machine) => Promise<void>): void {
    const node = pod.spec.nodeName ?? '';
    const machine = this.machines.get(node);
    if (!machine) return;
    const queue = this.#queues.get(node) ?? new PQueue({ concurrency: 1 });
    this.#queues.set(node, queue);
    void queue.add(async () => {
      while (!this.#bench.signal.aborted) {
        try {
          return await work(pod, machine);
        } catch (error) {
          if (hasStatus(error, 404, 409, 422)) return;
          this.#bench.log.warn(
            { pod: pod.metadata.name, error: messageOf(error) },
            'kubelet retries',
          );
          await pause(RETRY_MS, this.#bench.signal);
        }
      }
    });
  }

  async #sync(pod: LabPod, machine: Machine): Promise<void> {
    const { name, namespace, uid, deletionTimestamp } = pod.metadata;
    const path = objectPath(PODS, 'v1', { name, namespace });
    if (deletionTimestamp) {
      await this.#stop(pod, machine);
      await this.#client.transport.json({
        method: 'DELETE',
        path,
        body: { gracePeriodSeconds: 0, preconditions: { uid } },
      });
    } else if (pod.status.phase === 'Pending') {
      if (!this.#started.has(uid)) this.#started.set(uid, await this.#start(pod, machine));
      const containerStatuses = pod.spec.containers.map((container) => ({
        ...container,
        ready: true,
        state: { running: {} },
      }));
      const status = {
        phase: 'Running',
        conditions: [{ type: 'Ready', status: 'True' }],
        containerStatuses,
      };
      const contentType = 'application/strategic-merge-patch+json';
      await this.#client.transport.json({
        method: 'PATCH',
        path: `${path}/status`,
        contentType,
        body: { metadata: { uid }, status },
      });
    }
  }

  async #start(
    { metadata: { namespace, uid, annotations } }: LabPod,
    { host, plugin }: Machine,
  ): Promise<LabProcess[]> {
    if (namespace === PLUGIN_NAMESPACE) {
      await plugin.start();
      return [];
    }
    const command = annotations?.[MONITORS_AS];
    if (command) {
      await pause(MONITOR_START_MS);
      return [host.startMonitor({ command, podUid: uid })];
    }
    const claims = await this.#client.list(RESOURCE_CLAIMS, { namespace });
    const own = claims.filter((claim) => podsOfClaim(claim).some((pod) => pod.uid === uid));
    const minors = own.flatMap(allocatedDevices).map(({ device }) => Number(device.split('-')[1]));
    const gpus = host.tree.bound().filter(({ minor }) => minors.includes(minor));
    return gpus.map((gpu) => host.startProcess(gpu.uuid, { command: 'python3', podUid: uid }));
  }

  async #stop(
    { metadata: { namespace, uid, annotations } }: LabPod,
    { plugin }: Machine,
  ): Promise<void> {
    const processes = this.#started.get(uid);
    if (!processes) return;
    await pause(SHUTDOWN_MS);
    if (namespace === PLUGIN_NAMESPACE) await plugin.stop();
    if (!annotations?.[LEAKS_PROCESS])
      await Promise.all(processes.map((running) => running.stop()));
    this.#started.delete(uid);
  }
}
