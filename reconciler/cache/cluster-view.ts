import type { Logger } from 'pino';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { Informer } from '../../adapters/kube/informer.ts';
import type { Index } from '../../adapters/kube/store.ts';
import { TaintSupport } from '../../adapters/kube/taint-support.ts';
import { clock } from '../../model/clock.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import type { CordonCause } from '../../model/isolation.ts';
import { ACTIVE_CHECKS, type ActiveCheck } from '../../model/resources/active-check.ts';
import {
  AGENT_POOLS,
  DAEMON_SETS,
  type AgentPool,
  type DaemonSet,
} from '../../model/resources/agent-pool.ts';
import { CHECK_LABEL, JOBS, openRunOf, type Job } from '../../model/resources/check-job.ts';
import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
  UPSTREAM_LEASE,
  type ComposabilityRequest,
  type ComposableResource,
} from '../../model/resources/composability.ts';
import {
  GPU_PAUSES,
  GPU_SILENCES,
  hasExpired,
  type GpuPause,
  type GpuSilence,
} from '../../model/resources/controls.ts';
import {
  AGENT_LEASE_LABEL,
  EVENTS,
  isCordonOurs,
  LEASES,
  NODES,
  PODS,
  type KubeEvent,
  type Lease,
  type Node,
  type Pod,
} from '../../model/resources/core.ts';
import {
  adminDevices,
  allocatedDevices,
  DEVICE_TAINT_RULES,
  NVIDIA_DRIVER,
  occupiedDevices,
  podsOfClaim,
  RESOURCE_CLAIMS,
  RESOURCE_SLICES,
  type AllocationResult,
  type DeviceTaintRule,
  type ResourceClaim,
  type ResourceSlice,
} from '../../model/resources/dra.ts';
import {
  GPU_NODES,
  type GpuNode,
  type Holder,
  type NodeReport,
} from '../../model/resources/gpu-node.ts';
import {
  deviceKey,
  GPUS,
  type Device,
  type Gpu,
  type GpuStatus,
} from '../../model/resources/gpu.ts';
import {
  MANAGED_BY_LABEL,
  MANAGER,
  type ObjectRef,
  type ResourceKind,
} from '../../model/resources/metadata.ts';
import { PublishedDevices } from '../../model/resources/published-devices.ts';
import { SIDE_CACHES } from '../../model/side-caches.ts';
import type { Unreadable } from '../../model/unreadable.ts';
import { NODE_ANNOTATION } from '../node/taint/desired-rules.ts';
import { LeaseHolders } from './lease-holders.ts';

/** The controller's caches of the cluster, and the look-ups across them. */
export class ClusterView {
  readonly nodes: Informer<Node>;
  readonly gpuNodes: Informer<GpuNode>;
  readonly gpus: Informer<Gpu>;
  readonly pauses: Informer<GpuPause>;
  readonly silences: Informer<GpuSilence>;
  readonly leases: Informer<Lease>;
  readonly slices: Informer<ResourceSlice>;
  readonly claims: Informer<ResourceClaim>;
  readonly rules: Informer<DeviceTaintRule>;
  readonly requests: Informer<ComposabilityRequest>;
  readonly resources: Informer<ComposableResource>;
  readonly prepareFailures: Informer<KubeEvent>;
  /** The DeviceTaintRules that are not ours. */
  readonly otherRules: Informer<DeviceTaintRule>;
  readonly activeChecks: Informer<ActiveCheck>;
  readonly checkJobs: Informer<Job>;
  readonly checkPods: Informer<Pod>;
  readonly agentPools: Informer<AgentPool>;
  readonly daemonSets: Informer<DaemonSet>;
  readonly namespace: string;
  readonly taintSupport: TaintSupport;
  readonly agents: LeaseHolders;
  /** CoHDI's operator, in whichever namespace it runs. */
  readonly upstream: LeaseHolders;

  readonly nodesByRole: Index<Node>;
  readonly gpuNodesByRole: Index<GpuNode>;
  readonly gpusByNode: Index<Gpu>;
  readonly gpusByDevice: Index<Gpu>;
  readonly gpusByFabricDevice: Index<Gpu>;
  readonly slicesByNode: Index<ResourceSlice>;
  readonly claimsByDevice: Index<ResourceClaim>;
  readonly claimsByPod: Index<ResourceClaim>;
  readonly prepareFailuresByPod: Index<KubeEvent>;
  /** The Jobs of active checks that have no result yet. */
  readonly runsByGpu: Index<Job>;
  readonly rulesByNode: Index<DeviceTaintRule>;
  readonly resourcesByNode: Index<ComposableResource>;
  readonly resourcesByRequest: Index<ComposableResource>;
  /** By the fabric devices that they record, or have asked for. */
  readonly resourcesByDevice: Index<ComposableResource>;

  /** Those that run. Without a fabric, CoHDI's kinds are not watched and stay empty. */
  readonly informers;
  /** Those without which no hold, rule or eviction is decided. */
  readonly essential;

  constructor(
    client: KubeClient,
    log: Logger,
    {
      namespace,
      agentNamespace = namespace,
      hasFabric,
    }: { namespace: string; agentNamespace?: string; hasFabric: boolean },
  ) {
    this.nodes = new Informer(client, NODES, log);
    this.gpuNodes = new Informer(client, GPU_NODES, log);
    this.gpus = new Informer(client, GPUS, log);
    this.pauses = new Informer(client, GPU_PAUSES, log);
    this.silences = new Informer(client, GPU_SILENCES, log);
    this.leases = new Informer(client, LEASES, log, {
      namespace,
      labelSelector: AGENT_LEASE_LABEL,
    });
    this.slices = new Informer(client, RESOURCE_SLICES, log, {
      optional: true,
      fieldSelector: `spec.driver=${NVIDIA_DRIVER}`,
    });
    this.claims = new Informer(client, RESOURCE_CLAIMS, log, { optional: true });
    this.taintSupport = new TaintSupport(client, log);
    this.rules = new Informer(client, DEVICE_TAINT_RULES, log, {
      beforeWatch: (wasInterrupted) => this.taintSupport.probe(wasInterrupted),
      optional: true,
      labelSelector: `${MANAGED_BY_LABEL}=${MANAGER}`,
    });
    this.requests = new Informer(client, COMPOSABILITY_REQUESTS, log);
    this.resources = new Informer(client, COMPOSABLE_RESOURCES, log);
    this.prepareFailures = new Informer(client, EVENTS, log, {
      fieldSelector: 'reason=FailedPrepareDynamicResources',
    });
    this.otherRules = new Informer(client, DEVICE_TAINT_RULES, log, {
      optional: true,
      labelSelector: `${MANAGED_BY_LABEL}!=${MANAGER}`,
      cacheName: 'other-rules',
    });
    this.namespace = namespace;
    this.activeChecks = new Informer(client, ACTIVE_CHECKS, log, { listsAfterGap: true });
    this.checkJobs = new Informer(client, JOBS, log, {
      namespace,
      labelSelector: CHECK_LABEL,
      listsAfterGap: true,
    });
    this.checkPods = new Informer(client, PODS, log, { namespace, labelSelector: CHECK_LABEL });
    this.agentPools = new Informer(client, AGENT_POOLS, log);
    this.daemonSets = new Informer(client, DAEMON_SETS, log, { namespace: agentNamespace });
    this.agents = new LeaseHolders(this.leases);
    const upstreamLeases = new Informer(client, LEASES, log, {
      fieldSelector: `metadata.name=${UPSTREAM_LEASE}`,
      cacheName: 'upstream-leases',
    });
    this.upstream = new LeaseHolders(upstreamLeases);

    this.nodesByRole = this.nodes.index((node) => [isCordonOurs(node) ? 'cordoned' : undefined]);
    this.gpuNodesByRole = this.gpuNodes.index(({ spec, status }) => [
      status?.findings.length ? 'withFindings' : undefined,
      spec?.reboot ? 'rebooting' : undefined,
    ]);
    this.gpusByNode = this.gpus.index(({ status }) => [status?.node]);
    this.gpusByDevice = this.gpus.index(({ status }) => status?.devices.map(deviceKey) ?? []);
    this.gpusByFabricDevice = this.gpus.index(({ status }) => [status?.fabricDevice]);
    this.slicesByNode = this.slices.index(({ spec }) => [spec.nodeName]);
    this.claimsByDevice = this.claims.index((claim) => allocatedDevices(claim).map(deviceKey));
    this.claimsByPod = this.claims.index((claim) => podsOfClaim(claim).map(({ uid }) => uid));
    this.prepareFailuresByPod = this.prepareFailures.index((event) => [event.involvedObject.uid]);
    this.runsByGpu = this.checkJobs.index((job) => openRunOf(job)?.uuids ?? []);
    // The label is a common one: a rule without our annotation is someone else's.
    this.rulesByNode = this.rules.index(({ metadata }) => [
      metadata.annotations?.[NODE_ANNOTATION],
    ]);
    this.resourcesByNode = this.resources.index(({ spec }) => [spec.target_node]);
    this.resourcesByRequest = this.resources.index(({ metadata }) => [
      metadata.labels?.[MANAGED_BY_LABEL],
    ]);
    this.resourcesByDevice = this.resources.index(({ status }) => [
      status?.cdi_device_id,
      status?.operation?.call?.device,
      status?.operation?.abandonedCall?.device,
    ]);

    const health = [
      this.nodes,
      this.gpuNodes,
      this.gpus,
      this.pauses,
      this.silences,
      this.leases,
      this.slices,
      this.claims,
      this.rules,
      this.prepareFailures,
      this.otherRules,
      this.activeChecks,
      this.checkJobs,
      this.checkPods,
      this.agentPools,
      this.daemonSets,
    ];
    this.informers = hasFabric
      ? [...health, this.requests, this.resources, upstreamLeases]
      : health;
    this.essential = this.informers.filter(({ name }) => !SIDE_CACHES.includes(name));
  }

  get isFresh(): boolean {
    return this.essential.every(({ isFresh }) => isFresh);
  }

  get unreadable(): Unreadable[] {
    return this.informers.flatMap(({ unreadable }) => [...unreadable.values()]);
  }

  /** Whether its Gpu or its ComposableResource cannot be read. Such a GPU is left as it is. */
  isUnreadable(uuid: string): boolean {
    return this.#unreadableGpus.some((object) => gpuName(object.uuid ?? '') === gpuName(uuid));
  }

  hasUnreadableGpu(node: string): boolean {
    const reported = this.gpuNodes.get(node)?.status?.gpus ?? [];
    return (
      this.#unreadableGpus.some((object) => object.node === node) ||
      reported.some(({ uuid }) => uuid !== undefined && this.isUnreadable(uuid))
    );
  }

  get #unreadableGpus(): Unreadable[] {
    return [...this.gpus.unreadable.values(), ...this.resources.unreadable.values()];
  }

  /** A Lease does not vouch for the last copy of a report that can no longer be read. */
  isReporting(node: string): boolean {
    return this.agents.isAlive(node) && !this.gpuNodes.unreadable.has(node);
  }

  /** The watch may be slow to tell of a write whose reply was lost, and decisions build on these. */
  readBack(resource: ResourceKind, object: ObjectRef): Promise<void> | undefined {
    return [this.gpus, this.gpuNodes, this.nodes, this.requests, this.resources]
      .find((cache) => cache.resource === resource)
      ?.readBack(object);
  }

  /** Why DeviceTaintRules are of no use anywhere in the cluster, if they are not. */
  get whyNoTaints(): CordonCause | undefined {
    return this.rules.isServed ? this.taintSupport.problem : 'RulesNotServed';
  }

  get isUpstreamActive(): boolean {
    return this.upstream.all().length > 0;
  }

  pausesInForce(): GpuPause[] {
    return this.pauses.all().filter(({ spec }) => !hasExpired(spec?.until, clock.now()));
  }

  silencesInForce(): GpuSilence[] {
    return this.silences.all().filter(({ spec }) => !hasExpired(spec.until, clock.now()));
  }

  /** For a wait's message, while the fleet is paused. */
  get whyPaused(): string | undefined {
    const [pause] = this.pausesInForce();
    return pause && `the fleet is paused by the GpuPause ${pause.metadata.name}`;
  }

  gpu(uuid: string): Gpu | undefined {
    return this.gpus.get(gpuName(uuid));
  }

  /** A node's report, if its agent is there to vouch for it. */
  liveReport(node: string): NodeReport | undefined {
    return this.isReporting(node) ? this.gpuNodes.get(node)?.status : undefined;
  }

  /** The status of a GPU that is on this node now. */
  resident(node: string, uuid: string | undefined): GpuStatus | undefined {
    const status = this.gpu(uuid ?? '')?.status;
    return status?.node === node && !status.retiredAt ? status : undefined;
  }

  residents(node: string): GpuStatus[] {
    return this.gpusByNode
      .get(node)
      .flatMap(({ status }) => (status && !status.retiredAt ? [status] : []));
  }

  /** The pods that a device plugin has given a GPU to, going by the node's last report. */
  pluginPodsOn(node: string, uuid: string): ObjectRef[] {
    const allocations = this.gpuNodes.get(node)?.status?.podResources?.allocations ?? [];
    return allocations.filter((allocation) => allocation.uuid === uuid);
  }

  published(node: string, slices = this.slicesByNode.get(node)): PublishedDevices {
    return new PublishedDevices(slices, () => [
      ...(this.gpuNodes.get(node)?.status?.gpus ?? []),
      ...this.residents(node),
    ]);
  }

  isCheckClaim({ metadata }: ResourceClaim): boolean {
    return metadata.namespace === this.namespace && metadata.labels?.[CHECK_LABEL] !== undefined;
  }

  /** The claims that occupy any of these devices, which a monitor's does not. */
  claimsOn(devices: Device[]): ResourceClaim[] {
    return this.#claimsWith(devices, occupiedDevices);
  }

  adminClaimsOn(devices: Device[]): ResourceClaim[] {
    return this.#claimsWith(devices, adminDevices);
  }

  /** The processes that have a GPU open, going by its node's live agent. */
  holdersOf(node: string, uuid: string): Holder[] {
    return this.liveReport(node)?.gpus.find((gpu) => gpu.uuid === uuid)?.holders ?? [];
  }

  #claimsWith(devices: Device[], resultsOf: (claim: ResourceClaim) => AllocationResult[]) {
    const claims = devices
      .map(deviceKey)
      .flatMap((key) =>
        this.claimsByDevice
          .get(key)
          .filter((claim) => resultsOf(claim).map(deviceKey).includes(key)),
      );
    return [...new Set(claims)];
  }
}
