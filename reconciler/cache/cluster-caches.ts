import type { Logger } from 'pino';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { Informer } from '../../adapters/kube/informer.ts';
import type { Index } from '../../adapters/kube/store.ts';
import { TaintSupport } from '../../adapters/kube/taint-support.ts';
import { CLEARED_INCIDENTS } from '../../model/lemons.ts';
import { hasStartupTaint } from '../../model/resources/acceptance.ts';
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
  allocatedDevices,
  DEVICE_TAINT_RULES,
  keepsPodsAway,
  podsOfClaim,
  RESOURCE_CLAIMS,
  type DeviceTaintRule,
  type ResourceClaim,
} from '../../model/resources/dra.ts';
import { GPU_NODES, type GpuNode } from '../../model/resources/gpu-node.ts';
import {
  deviceKey,
  GPU_LABEL,
  GPUS,
  nodeOfRule,
  type Device,
  type Gpu,
} from '../../model/resources/gpu.ts';
import { OPEN_INCIDENTS } from '../../model/resources/incident-labels.ts';
import { GPU_INCIDENTS, type GpuIncident } from '../../model/resources/incident.ts';
import {
  bareSchema,
  MANAGED_BY_LABEL,
  MANAGER,
  type KubeObject,
  type ObjectRef,
  type ResourceKind,
} from '../../model/resources/metadata.ts';
import { SECONDARY_CACHES } from '../../model/secondary-caches.ts';
import type { Unreadable } from '../../model/unreadable.ts';
import type { VendorProfiles } from '../../vendors/vendor-profile.ts';
import { LeaseHolders } from './lease-holders.ts';
import { SliceCaches } from './slice-caches.ts';

interface CacheOptions {
  vendors: VendorProfiles;
  namespace: string;
  agentNamespace?: string;
  hasFabric: boolean;
  attachesOnDemand?: boolean;
}

/** What the controller watches, and the indexes on it. */
export class ClusterCaches {
  readonly nodes: Informer<Node>;
  readonly gpuNodes: Informer<GpuNode>;
  readonly gpus: Informer<Gpu>;
  readonly pauses: Informer<GpuPause>;
  readonly silences: Informer<GpuSilence>;
  readonly leases: Informer<Lease>;
  readonly slices: SliceCaches;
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
  /** Those that have no node yet. Empty unless GPUs are attached on demand. */
  readonly unboundPods: Informer<Pod>;
  readonly agentPools: Informer<AgentPool>;
  readonly daemonSets: Informer<DaemonSet>;
  /** Ended ones can be many thousands, and are left in the API server. */
  readonly openIncidents: Informer<GpuIncident>;
  /** Those that a person has said are to make no lemon. Only their metadata. */
  readonly clearedIncidents: Informer<KubeObject>;
  readonly namespace: string;
  readonly vendors: VendorProfiles;
  readonly taintSupport: TaintSupport;
  readonly agents: LeaseHolders;
  /** CoHDI's operator, in whichever namespace it runs. */
  readonly upstream: LeaseHolders;

  readonly nodesByRole: Index<Node>;
  readonly gpuNodesByRole: Index<GpuNode>;
  /** By the UUIDs in their reports. Two have the same while a GPU moves. */
  readonly gpuNodesByGpu: Index<GpuNode>;
  readonly gpusByNode: Index<Gpu>;
  readonly gpusByDevice: Index<Gpu>;
  readonly gpusByFabricDevice: Index<Gpu>;
  readonly claimsByDevice: Index<ResourceClaim>;
  readonly claimsByPod: Index<ResourceClaim>;
  readonly prepareFailuresByPod: Index<KubeEvent>;
  /** The Jobs of active checks that have no result yet. */
  readonly runsByGpu: Index<Job>;
  readonly rulesByNode: Index<DeviceTaintRule>;
  /** Those of other people that keep pods off one device. One of them may have copied our label. */
  readonly foreignRulesByDevice: Index<DeviceTaintRule>[];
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
    { vendors, namespace, agentNamespace = namespace, hasFabric, attachesOnDemand }: CacheOptions,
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
    this.slices = new SliceCaches(client, log, vendors);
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
    this.vendors = vendors;
    this.activeChecks = new Informer(client, ACTIVE_CHECKS, log, { listsAfterGap: true });
    this.checkJobs = new Informer(client, JOBS, log, {
      namespace,
      labelSelector: CHECK_LABEL,
      listsAfterGap: true,
    });
    this.checkPods = new Informer(client, PODS, log, { namespace, labelSelector: CHECK_LABEL });
    this.unboundPods = new Informer(client, PODS, log, {
      fieldSelector: 'spec.nodeName=,status.phase=Pending',
      cacheName: 'unbound-pods',
    });
    this.agentPools = new Informer(client, AGENT_POOLS, log);
    this.daemonSets = new Informer(client, DAEMON_SETS, log, { namespace: agentNamespace });
    this.openIncidents = new Informer(client, GPU_INCIDENTS, log, {
      labelSelector: OPEN_INCIDENTS,
    });
    this.clearedIncidents = new Informer(client, { ...GPU_INCIDENTS, schema: bareSchema }, log, {
      labelSelector: CLEARED_INCIDENTS,
      cacheName: 'cleared-incidents',
    });
    this.agents = new LeaseHolders(this.leases);
    const upstreamLeases = new Informer(client, LEASES, log, {
      fieldSelector: `metadata.name=${UPSTREAM_LEASE}`,
      cacheName: 'upstream-leases',
    });
    this.upstream = new LeaseHolders(upstreamLeases);

    this.nodesByRole = this.nodes.index((node) => [
      isCordonOurs(node) ? 'cordoned' : undefined,
      hasStartupTaint(node) ? 'starting' : undefined,
    ]);
    this.gpuNodesByRole = this.gpuNodes.index(({ spec, status }) => [
      status?.findings.length ? 'withFindings' : undefined,
      status?.gpus.some(({ uuid, findings }) => !uuid && findings.length > 0)
        ? 'withUnnamed'
        : undefined,
      spec?.reboot ? 'rebooting' : undefined,
    ]);
    this.gpuNodesByGpu = this.gpuNodes.index(
      ({ status }) => status?.gpus.map(({ uuid }) => uuid) ?? [],
    );
    this.gpusByNode = this.gpus.index(({ status }) => [status?.node]);
    this.gpusByDevice = this.gpus.index(({ status }) => status?.devices.map(deviceKey) ?? []);
    this.gpusByFabricDevice = this.gpus.index(({ status }) => [status?.fabricDevice]);
    this.claimsByDevice = this.claims.index((claim) => allocatedDevices(claim).map(deviceKey));
    this.claimsByPod = this.claims.index((claim) => podsOfClaim(claim).map(({ uid }) => uid));
    this.prepareFailuresByPod = this.prepareFailures.index((event) => [event.involvedObject.uid]);
    this.runsByGpu = this.checkJobs.index((job) => openRunOf(job)?.uuids ?? []);
    this.rulesByNode = this.rules.index((rule) => [nodeOfRule(rule)]);
    this.foreignRulesByDevice = [this.rules, this.otherRules].map((rules) =>
      rules.index((rule) => [deviceOfForeignRule(rule)]),
    );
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
      ...this.slices.informers,
      this.claims,
      this.rules,
      this.prepareFailures,
      this.otherRules,
      this.activeChecks,
      this.checkJobs,
      this.checkPods,
      this.agentPools,
      this.daemonSets,
      this.openIncidents,
      this.clearedIncidents,
      ...(attachesOnDemand ? [this.unboundPods] : []),
    ];
    this.informers = hasFabric
      ? [...health, this.requests, this.resources, upstreamLeases]
      : health;
    this.essential = this.informers.filter(({ name }) => !SECONDARY_CACHES.includes(name));
  }

  get isFresh(): boolean {
    return this.essential.every(({ isFresh }) => isFresh);
  }

  get unreadable(): Unreadable[] {
    return this.informers.flatMap(({ unreadable }) => [...unreadable.values()]);
  }

  /** The watch may be slow to tell of a write whose reply was lost, and decisions build on these. */
  readBack(resource: ResourceKind, object: ObjectRef): Promise<void> | undefined {
    return [this.gpus, this.gpuNodes, this.nodes, this.rules, this.requests, this.resources]
      .find((cache) => cache.resource === resource)
      ?.readBack(object);
  }
}

function deviceOfForeignRule({ metadata, spec }: DeviceTaintRule): string | undefined {
  const selector = spec.deviceSelector;
  const isForeign = !metadata.labels?.[GPU_LABEL] && keepsPodsAway(spec.taint);
  return isForeign && selector?.device ? deviceKey(selector as Device) : undefined;
}
