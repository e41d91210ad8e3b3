import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { mkdtemp, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { destination, pino } from 'pino';
import type { KubeClient } from '../adapters/kube/client.ts';
import { admissionPolicies } from '../model/install/admission-policies.ts';
import { AGENT_ACCOUNT, CONTROLLER_ACCOUNT, rbacManifests } from '../model/install/rbac.ts';
import { ACTIVE_CHECKS } from '../model/resources/active-check.ts';
import { AGENT_POOLS } from '../model/resources/agent-pool.ts';
import { COMPOSABILITY_REQUESTS, COMPOSABLE_RESOURCES } from '../model/resources/composability.ts';
import { GPU_PAUSES, GPU_SILENCES } from '../model/resources/controls.ts';
import { NODES } from '../model/resources/core.ts';
import { customResourceDefinitions } from '../model/resources/crds.ts';
import { GPU_NODES } from '../model/resources/gpu-node.ts';
import { GPUS } from '../model/resources/gpu.ts';
import { GPU_INCIDENTS } from '../model/resources/incident.ts';
import type { KubeObject, ResourceKind } from '../model/resources/metadata.ts';
import { loopbackCertificate } from './certificate.ts';
import { AMD_PLUGIN_MANIFESTS, AmdDraPlugin, type AmdRelease } from './cluster/amd-dra-plugin.ts';
import { ContainerRuntime } from './cluster/container-runtime.ts';
import { ControlPlane, type PlaneOptions } from './cluster/control-plane.ts';
import { DraPlugin, PLUGIN_MANIFESTS } from './cluster/dra-plugin.ts';
import { Kubelet } from './cluster/kubelet.ts';
import type { DraManager } from './cluster/lab-pod.ts';
import { AMD_NODE_LABEL, applyManifest, namespace, type Manifest } from './cluster/manifests.ts';
import { NVIDIA_DRIVER } from './cluster/nvidia-slices.ts';
import { OPENSHIFT_KINDS, OPENSHIFT_MANIFESTS } from './cluster/openshift.ts';
import { SIMULATORS, type FabricKind } from './fabrics/kinds.ts';
import type { FabricSimulator, Site } from './fabrics/simulator.ts';
import { GpuwardenProcess, type Flags } from './gpuwarden-process.ts';
import type { AmdCard } from './hardware/amd-sysfs.ts';
import type { GpuCard } from './hardware/host-tree.ts';
import { SimulatedAmdHost } from './hardware/simulated-amd-host.ts';
import { SimulatedHost } from './hardware/simulated-host.ts';
import { LOOPBACK, Ports } from './processes/ports.ts';
import { Supervisor } from './processes/supervisor.ts';
import type { Programs } from './programs.ts';
import { waitFor } from './wait-for.ts';
import type { LabContext } from './lab-context.ts';

export const LAB_NAMESPACE = 'gpuwarden';
const INSTALLATION = {
  namespace: LAB_NAMESPACE,
  agentNamespace: LAB_NAMESPACE,
  fabricSecret: 'credentials',
  onDemandDrivers: [NVIDIA_DRIVER],
};

// The defaults suit real hardware. Nobody would sit through them here.
const BRISK_AGENT: Flags = {
  checkInterval: '1s',
  holderScanInterval: '500ms',
  lossGrace: '500ms',
};
const BRISK_CONTROLLER: Flags = {
  leftoverGrace: '2s',
  schedulerSettle: '1s',
  fabricProbeInterval: '500ms',
  fabricPollInterval: '500ms',
  retryDelay: '300ms',
  activeCheckIdleTime: '500ms',
};

const BASE_MANIFESTS = [namespace('default'), namespace(LAB_NAMESPACE), ...PLUGIN_MANIFESTS];
// The chart is generated from the same functions.
const OWN_MANIFESTS = [
  ...customResourceDefinitions(),
  ...rbacManifests(INSTALLATION),
  ...admissionPolicies(INSTALLATION),
];
export const CUSTOM_KINDS = [
  GPU_INCIDENTS,
  GPUS,
  GPU_NODES,
  GPU_PAUSES,
  GPU_SILENCES,
  ACTIVE_CHECKS,
  AGENT_POOLS,
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
];

export interface LabOptions extends PlaneOptions {
  /** Aborting it cuts the start short. */
  signal?: AbortSignal;
  /** Nothing of gpuwarden is installed, as before its chart is. */
  isBare?: boolean;
  /** Another lab's, with all that is installed there. It outlives this lab. */
  cluster?: ControlPlane;
  /** Further variables for its agents. */
  agentVariables?: Record<string, string>;
}

export interface LabNode<Host = SimulatedHost, Plugin = DraPlugin> {
  name: string;
  machine: string;
  host: Host;
  plugin: Plugin;
  /** Not started yet. */
  agent: GpuwardenProcess;
}

/** A real control plane with simulated hardware, in a folder that goes when the lab stops. */
export class Lab {
  readonly context: LabContext;
  readonly cluster: ControlPlane;
  readonly client: KubeClient;
  readonly kubelet: Kubelet;
  fabric: FabricSimulator;
  readonly #fabricSite: Site;
  #agentVariables: Record<string, string> = {};
  readonly #stopContext: () => Promise<void>;

  static async start(
    programs: Programs,
    { signal, isBare, cluster, agentVariables = {}, ...planeOptions }: LabOptions = {},
  ): Promise<Lab> {
    const ports = await Ports.claim();
    const folder = await realpath(await mkdtemp(join(tmpdir(), 'gpuwarden-lab-')));
    const supervisor = new Supervisor(folder);
    const stopping = new AbortController();
    setMaxListeners(0, stopping.signal);
    signal?.addEventListener('abort', () => stopping.abort());
    const log = pino(destination({ dest: join(supervisor.logFolder, 'lab.log'), sync: true }));
    const context = { folder, programs, supervisor, ports, log, signal: stopping.signal };

    const stopContext = async () => {
      stopping.abort();
      await supervisor.stopAll();
      ports.release();
    };
    let lab: Lab | undefined;
    try {
      const certificate = await loopbackCertificate(folder, 'fabric');
      const site: Site = { certificate, ports: [await ports.take(), await ports.take()] };
      const runtime = new ContainerRuntime(certificate, await ports.take());
      lab = new Lab(
        context,
        cluster ?? (await ControlPlane.start(context, planeOptions)),
        { site, runtime },
        stopContext,
      );
      lab.#agentVariables = agentVariables;
      await runtime.start();
      if (!cluster) await lab.#install(BASE_MANIFESTS, []);
      if (!cluster && !isBare) await lab.#install(OWN_MANIFESTS, CUSTOM_KINDS);
      await lab.useFabric('FM');
      return lab;
    } catch (error) {
      await (lab ? lab.stop() : stopContext());
      throw error;
    }
  }

  private constructor(
    context: LabContext,
    cluster: ControlPlane,
    { site, runtime }: { site: Site; runtime: ContainerRuntime },
    stopContext: () => Promise<void>,
  ) {
    this.context = context;
    this.cluster = cluster;
    this.client = cluster.clientUntil(context.signal);
    this.kubelet = new Kubelet(this.client, context, runtime);
    this.fabric = new SIMULATORS.FM(site);
    this.#fabricSite = site;
    this.#stopContext = stopContext;
  }

  async stop(): Promise<void> {
    this.kubelet.runtime.stop();
    await this.fabric.stop();
    await this.#stopContext();
  }

  /** Puts a new fabric with an empty pool in place of the last. Nodes added from now on are its machines. */
  async useFabric(kind: FabricKind): Promise<FabricSimulator> {
    await this.fabric.stop();
    this.fabric = new SIMULATORS[kind](this.#fabricSite);
    await this.fabric.start();
    const credentials = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: INSTALLATION.fabricSecret, namespace: LAB_NAMESPACE },
      stringData: this.fabric.credentials,
    };
    await this.apply(credentials);
    if (kind === 'CM') await this.#install(OPENSHIFT_MANIFESTS, OPENSHIFT_KINDS);
    return this.fabric;
  }

  apply<M extends Manifest>(manifest: M): Promise<KubeObject> {
    return applyManifest(this.client, manifest);
  }

  /** Adds a node with the given built-in NVIDIA GPUs, and waits for its DRA plugin. */
  async addNode(
    name: string,
    cards: GpuCard[] = [],
    labels: Record<string, string> = {},
  ): Promise<LabNode> {
    const { context, client } = this;
    const host = new SimulatedHost(join(context.folder, 'nodes', name), cards, context);
    return this.#join(name, host, new DraPlugin(client, name, host.tree), labels);
  }

  /** The same with AMD's GPUs, and this release of AMD's DRA driver. */
  async addAmdNode(
    name: string,
    cards: AmdCard[],
    labels: Record<string, string> = {},
    release: AmdRelease = 'later',
  ): Promise<LabNode<SimulatedAmdHost, AmdDraPlugin>> {
    const { context, client } = this;
    await this.#install(AMD_PLUGIN_MANIFESTS, []);
    const host = new SimulatedAmdHost(join(context.folder, 'nodes', name), cards, context);
    const plugin = new AmdDraPlugin(client, name, host);
    plugin.release = release;
    return this.#join(name, host, plugin, { [AMD_NODE_LABEL]: 'true', ...labels });
  }

  async #join<Host extends SimulatedHost, Plugin extends DraManager>(
    name: string,
    host: Host,
    plugin: Plugin,
    labels: Record<string, string>,
  ): Promise<LabNode<Host, Plugin>> {
    const { context } = this;
    const machine = randomUUID();
    this.fabric.pool.machines.set(machine, host.tree);
    this.kubelet.machines.set(name, { host, plugin });

    await this.register(name, machine, labels);
    const flags = {
      ...BRISK_AGENT,
      node: name,
      hostRoot: host.tree.root,
      nvidiaSmi: host.nvidiaSmi,
    };
    const env = {
      KUBECONFIG: await this.cluster.kubeconfigFor(LAB_NAMESPACE, AGENT_ACCOUNT, { node: name }),
      PATH: `${host.programFolder}:${process.env.PATH}`,
      ...this.#agentVariables,
    };
    const agent = await GpuwardenProcess.prepare(context, {
      name: `agent-${name}`,
      command: 'agent',
      flags: { ...flags, namespace: LAB_NAMESPACE },
      env,
    });
    await waitFor(`the DRA plugin on ${name}`, () => plugin.starts > 0, context);
    return { name, machine, host, plugin, agent };
  }

  /** Creates the Node, as its kubelet would. */
  async register(
    name: string,
    machine: string,
    labels: Record<string, string> = {},
  ): Promise<void> {
    const {
      providerID,
      systemUUID,
      annotations,
      manifests = [],
    } = this.fabric.identityOf(name, machine);
    for (const manifest of manifests) await this.apply(manifest);
    const capacity = { cpu: '64', memory: '512Gi', 'ephemeral-storage': '1Ti', pods: '110' };
    const conditions = [{ type: 'Ready', status: 'True' }];
    await this.client.create(NODES, {
      metadata: { name, annotations, labels: { 'kubernetes.io/hostname': name, ...labels } },
      spec: { providerID },
      status: {
        ...{ capacity, allocatable: capacity, conditions, nodeInfo: { systemUUID } },
        addresses: [{ type: 'InternalIP', address: LOOPBACK }],
        daemonEndpoints: { kubeletEndpoint: { Port: this.kubelet.runtime.port } },
      },
    });
  }

  /** A controller that is not started yet. With a fabric, it is configured as CoHDI's operator is. */
  async addController({
    name = 'controller',
    withFabric = false,
    flags = {},
  }: { name?: string; withFabric?: boolean; flags?: Flags } = {}): Promise<GpuwardenProcess> {
    const KUBECONFIG = await this.cluster.kubeconfigFor(LAB_NAMESPACE, CONTROLLER_ACCOUNT);
    return GpuwardenProcess.prepare(this.context, {
      name,
      command: 'controller',
      flags: { ...BRISK_CONTROLLER, namespace: LAB_NAMESPACE, ...flags },
      env: { KUBECONFIG, ...(withFabric ? this.fabric.variables : {}) },
    });
  }

  async #install(manifests: Manifest[], kinds: ResourceKind[]): Promise<void> {
    // An API server that has only just started can drop a connection.
    for (const manifest of manifests)
      await waitFor(`the ${manifest.kind} to be stored`, () => this.apply(manifest), this.context);
    for (const kind of kinds) {
      await waitFor(
        `the CRD of ${kind.plural}`,
        async () => (await this.client.discover(kind)) && this.client.list(kind),
        this.context,
      );
    }
  }
}
