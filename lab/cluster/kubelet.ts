import PQueue from 'p-queue';
import { objectPath, type KubeClient } from '../../adapters/kube/client.ts';
import { hasStatus } from '../../adapters/kube/errors.ts';
import { Informer } from '../../adapters/kube/informer.ts';
import { pause } from '../../adapters/timing.ts';
import { messageOf } from '../../model/errors.ts';
import { PODS } from '../../model/resources/core.ts';
import { allocatedDevices, podsOfClaim, RESOURCE_CLAIMS } from '../../model/resources/dra.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import { isoTime } from '../../model/time.ts';
import type { SimulatedHost } from '../hardware/simulated-host.ts';
import type { LabProcess } from '../processes/supervisor.ts';
import type { LabContext } from '../lab-context.ts';
import type { ContainerRuntime } from './container-runtime.ts';
import {
  AMD_DEVICE_PLUGIN_NAME,
  DEVICE_PLUGIN_NAME,
  GKE_PLUGIN_NAME,
  IGNORES_SIGTERM,
  labPodSchema,
  MONITORS_AS,
  OPENS_NO_GPU,
  type DeviceManager,
  type DraManager,
  type LabPod,
} from './lab-pod.ts';
import {
  reportEnded,
  reportRunning,
  reportUnprepared,
  reportUnpullable,
  type Repeats,
} from './pod-reports.ts';

/** The pod's process survives the pod, as after a container runtime's failure. */
export const LEAKS_PROCESS = 'lab.gpuwarden.dev/leaks-process';

export { MONITORS_AS };

const SHUTDOWN_MS = 200;
const MONITOR_START_MS = 2000;
const RETRY_MS = 200;
const PREPARE_RETRY_MS = 500;
const KILLED = 137;

interface Machine {
  host: SimulatedHost;
  plugin: DraManager;
  devicePlugin?: DeviceManager;
}

const isGkePlugin = ({ metadata }: LabPod) => metadata.name.startsWith(GKE_PLUGIN_NAME);
const isAmdPlugin = ({ metadata }: LabPod) => metadata.name.startsWith(AMD_DEVICE_PLUGIN_NAME);
const isDevicePlugin = (pod: LabPod) =>
  pod.metadata.name.startsWith(DEVICE_PLUGIN_NAME) || isGkePlugin(pod) || isAmdPlugin(pod);
const isDraPlugin = ({ metadata }: LabPod) => /-kubelet-?plugin/.test(metadata.name);

/** The program of a pod that opens every GPU. */
function monitorOf(pod: LabPod): string | undefined {
  if (isGkePlugin(pod)) return GKE_PLUGIN_NAME;
  if (isAmdPlugin(pod)) return 'k8s-device-plugin';
  return isDevicePlugin(pod) ? 'nvidia-device-plugin' : pod.metadata.annotations?.[MONITORS_AS];
}

/** The kubelet's part in a pod's life, for every node. A pod's GPU is held by a real process. */
export class Kubelet {
  readonly pods: Informer<LabPod>;
  readonly machines = new Map<string, Machine>();
  readonly runtime: ContainerRuntime;
  readonly #client: KubeClient;
  readonly #context: LabContext;
  readonly #started = new Map<string, LabProcess[]>();
  readonly #unprepared = new Map<string, Repeats>();
  readonly #queues = new Map<string, PQueue>();

  constructor(client: KubeClient, context: LabContext, runtime: ContainerRuntime) {
    this.#client = client;
    this.#context = context;
    this.runtime = runtime;
    this.pods = new Informer(client, { ...PODS, schema: labPodSchema }, context.log);
    this.pods.onChange((current, previous) => {
      if (previous && previous.metadata.uid !== current?.metadata.uid)
        this.#enqueue(previous, (machine) => this.#stop(previous, machine));
      if (current) this.#enqueue(current, (machine) => this.#sync(current, machine));
    });
    void this.pods.run(context.signal);
  }

  #enqueue(pod: LabPod, work: (machine: Machine) => Promise<void>): void {
    const node = pod.spec.nodeName ?? '';
    const machine = this.machines.get(node);
    if (!machine) return;
    const queue = this.#queues.get(node) ?? new PQueue({ concurrency: 1 });
    this.#queues.set(node, queue);
    void queue.add(async () => {
      while (!this.#context.signal.aborted) {
        try {
          return await work(machine);
        } catch (error) {
          if (hasStatus(error, 404, 409, 422)) return;
          this.#context.log.warn(
            { pod: pod.metadata.name, error: messageOf(error) },
            'kubelet retries',
          );
          await pause(RETRY_MS, this.#context.signal);
        }
      }
    });
  }

  async #sync(pod: LabPod, machine: Machine): Promise<void> {
    if (pod.metadata.deletionTimestamp) return this.#finishDeletion(pod, machine);
    if (pod.status.phase !== 'Pending') return;
    if (this.#started.has(pod.metadata.uid)) return reportRunning(this.#client, pod);

    const [container] = pod.spec.containers;
    const image = this.runtime.images.get(container?.image ?? '');
    if (image === 'unpullable') return reportUnpullable(this.#client, pod);
    const uuids = await this.#prepare(pod, machine);
    if (!uuids) return;
    this.#started.set(pod.metadata.uid, await this.#start(pod, machine, uuids));
    await reportRunning(this.#client, pod);
    if (!image || !container) return;
    void Promise.resolve(image({ container, uuids })).then(({ exitCode, output }) =>
      this.#enqueue(pod, async () => {
        const processes = this.#started.get(pod.metadata.uid);
        if (!processes) return;
        await Promise.all(processes.map((running) => running.stop()));
        this.runtime.logs.set(objectKey(pod.metadata), output);
        await reportEnded(this.#client, pod, exitCode);
      }),
    );
  }

  async #finishDeletion(pod: LabPod, machine: Machine): Promise<void> {
    const { name, namespace, uid, finalizers, annotations, deletionTimestamp = '' } = pod.metadata;
    const isLingering =
      annotations?.[IGNORES_SIGTERM] && Date.parse(deletionTimestamp) > Date.now();
    if (isLingering) return this.#syncLater(pod, RETRY_MS);
    await this.#stop(pod, machine);
    if (!(await machine.plugin.unprepare(uid))) return this.#syncLater(pod, RETRY_MS);
    // A Job keeps its pod until that has a final phase.
    if (finalizers && ['Pending', 'Running'].includes(pod.status.phase ?? ''))
      await reportEnded(this.#client, pod, KILLED);
    await this.#client.transport.json({
      method: 'DELETE',
      path: objectPath(PODS, 'v1', { name, namespace }),
      body: { gracePeriodSeconds: 0, preconditions: { uid } },
    });
  }

  /** Gives the UUIDs of the pod's GPUs. If the DRA plugin refuses one, it is asked again for ever. */
  async #prepare(pod: LabPod, { plugin, devicePlugin }: Machine) {
    const { namespace, uid } = pod.metadata;
    if (isDraPlugin(pod)) return [];
    if (devicePlugin) return devicePlugin.admit(pod);
    const uuids: string[] = [];
    for (const claim of await this.#client.list(RESOURCE_CLAIMS, { namespace })) {
      if (!podsOfClaim(claim).some((user) => user.uid === uid)) continue;
      uuids.push(...plugin.uuidsOf(allocatedDevices(claim)));
      const error = plugin.prepare(claim.metadata.name, uuids);
      if (error) return void (await this.#retryPreparing(pod, error));
      await plugin.notePrepared(uid, allocatedDevices(claim));
    }
    return uuids;
  }

  async #retryPreparing(pod: LabPod, error: string): Promise<void> {
    const { uid } = pod.metadata;
    const message = `Failed to prepare dynamic resources: prepare dynamic resources: ${error}`;
    const last = this.#unprepared.get(uid);
    const repeats =
      last?.message === message
        ? { ...last, count: last.count + 1 }
        : { message, firstTimestamp: isoTime(Date.now()), count: 1 };
    this.#unprepared.set(uid, repeats);
    await reportUnprepared(this.#client, pod, repeats);
    this.#syncLater(pod, PREPARE_RETRY_MS, () => this.#unprepared.get(uid) === repeats);
  }

  #syncLater({ metadata }: LabPod, delayMs: number, isStillDue = () => true): void {
    void pause(delayMs, this.#context.signal).then(() => {
      const current = this.pods.get(objectKey(metadata));
      if (current?.metadata.uid === metadata.uid && isStillDue())
        this.#enqueue(current, (machine) => this.#sync(current, machine));
    });
  }

  async #start(pod: LabPod, machine: Machine, uuids: string[]): Promise<LabProcess[]> {
    const { host, plugin, devicePlugin } = machine;
    const { uid: podUid, annotations } = pod.metadata;
    if (isDraPlugin(pod)) {
      await plugin.start();
      return plugin.keepsNvmlOpen
        ? [host.startMonitor({ command: 'gpu-kubelet-plugin', podUid })]
        : [];
    }
    if (annotations?.[OPENS_NO_GPU]) return [];
    const command = monitorOf(pod);
    if (!command)
      return uuids.map((uuid) => host.startProcess(uuid, { command: 'python3', podUid }));
    await pause(MONITOR_START_MS);
    if (isDevicePlugin(pod)) await devicePlugin?.start();
    return [host.startMonitor({ command, podUid })];
  }

  async #stop(pod: LabPod, { plugin, devicePlugin }: Machine): Promise<void> {
    const { uid, annotations } = pod.metadata;
    const processes = this.#started.get(uid);
    if (!processes) return;
    await pause(SHUTDOWN_MS);
    if (isDraPlugin(pod)) await plugin.stop();
    if (!annotations?.[LEAKS_PROCESS])
      await Promise.all(processes.map((running) => running.stop()));
    this.#started.delete(uid);
    devicePlugin?.release(pod);
    if (isDevicePlugin(pod)) await devicePlugin?.stop();
  }
}
