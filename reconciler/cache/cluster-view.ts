import { clock } from '../../model/clock.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import type { CordonCause } from '../../model/isolation.ts';
import { CHECK_LABEL } from '../../model/resources/check-job.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import { hasExpired, type GpuPause, type GpuSilence } from '../../model/resources/controls.ts';
import { claimNamesOf, type Pod } from '../../model/resources/core.ts';
import {
  adminDevices,
  occupiedDevices,
  podsOfClaim,
  type AllocationResult,
  type DeviceTaintRule,
  type ResourceClaim,
  type ResourceSlice,
} from '../../model/resources/dra.ts';
import type { Holder, NodeReport } from '../../model/resources/gpu-node.ts';
import {
  deviceKey,
  GPU_LABEL,
  type Device,
  type Gpu,
  type GpuStatus,
} from '../../model/resources/gpu.ts';
import { objectKey, type ObjectRef } from '../../model/resources/metadata.ts';
import { PublishedDevices } from '../../model/resources/published-devices.ts';
import type { Unreadable } from '../../model/unreadable.ts';
import { profileNamed, type VendorProfile } from '../../vendors/vendor-profile.ts';
import { ClusterCaches } from './cluster-caches.ts';

/** The kubelet gives no UID for a pod that has a device plugin's GPU. */
export interface WorkloadPod {
  namespace: string;
  name: string;
  uid?: string;
}

/** The look-ups across the controller's caches. */
export class ClusterView extends ClusterCaches {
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

  /** If the report can no longer be read, its last copy is stale, even with a live Lease. */
  isReporting(node: string): boolean {
    return this.agents.isAlive(node) && !this.gpuNodes.unreadable.has(node);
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

  /** A node's report, if its agent is alive. */
  liveReport(node: string): NodeReport | undefined {
    return this.isReporting(node) ? this.gpuNodes.get(node)?.status : undefined;
  }

  /** The status of a GPU that is on this node now. */
  gpuOn(node: string, uuid: string | undefined): GpuStatus | undefined {
    const status = this.gpu(uuid ?? '')?.status;
    return status?.node === node && !status.retiredAt ? status : undefined;
  }

  gpusOn(node: string): GpuStatus[] {
    return this.gpusByNode
      .get(node)
      .flatMap(({ status }) => (status && !status.retiredAt ? [status] : []));
  }

  /** What an inherited resource says of its GPU counts only once it has been taken over. */
  managedResourcesOn(node: string): ComposableResource[] {
    return this.resourcesByNode.get(node).filter(({ status }) => status?.machine);
  }

  rulesOf(node: string, uuid: string): DeviceTaintRule[] {
    return this.rulesByNode
      .get(node)
      .filter(({ metadata }) => metadata.labels?.[GPU_LABEL] === gpuName(uuid));
  }

  hasForeignRuleOn(devices: Device[]): boolean {
    return this.foreignRulesByDevice.some((index) =>
      devices.some((device) => index.count(deviceKey(device)) > 0),
    );
  }

  /** The pods that a device plugin has given a GPU to, going by the node's last report. */
  pluginPodsOn(node: string, uuid: string): ObjectRef[] {
    const allocations = this.gpuNodes.get(node)?.status?.podResources?.allocations ?? [];
    return allocations.filter((allocation) => allocation.uuid === uuid);
  }

  /** The pods that have a GPU, other than those of active checks. */
  workloadsOn({ node, uuid, devices }: GpuStatus): WorkloadPod[] {
    const claims = this.claimsOn(devices).filter((claim) => !this.isCheckClaim(claim));
    return [
      ...claims.flatMap(podsOfClaim),
      ...this.pluginPodsOn(node, uuid).map(({ name, namespace = '' }) => ({ name, namespace })),
    ];
  }

  /** By its report. A node that shows no GPU, or has no report, keeps that of its last GPUs. */
  vendorOf(node: string): VendorProfile {
    const report = this.gpuNodes.get(node)?.status;
    if (report?.vendor ?? report?.gpus.length) return profileNamed(this.vendors, report?.vendor);
    const last = this.#gpusOrReturning(node).find(({ vendor }) => vendor);
    return profileNamed(this.vendors, last?.vendor);
  }

  /** Those of its own vendor's DRA driver. */
  slicesOn(node: string): ResourceSlice[] {
    return this.slices.of(this.vendorOf(node)).byNode.get(node);
  }

  published(node: string, slices = this.slicesOn(node)): PublishedDevices {
    const gpus = () => [
      ...(this.gpuNodes.get(node)?.status?.gpus ?? []),
      ...this.#gpusOrReturning(node).map((gpu) => ({ ...gpu, ...gpu.onDeletedNode })),
    ];
    return new PublishedDevices(slices, gpus, this.vendorOf(node).devices);
  }

  /** With those that went with its Node, and are back if that registers again. */
  #gpusOrReturning(node: string): GpuStatus[] {
    return this.gpusByNode
      .get(node)
      .flatMap(({ status }) =>
        status && (!status.retiredAt || status.onDeletedNode) ? status : [],
      );
  }

  /** Set while the vendor's operator needs the node's driver left alone. */
  driverUpgradeStep(node: string): string | undefined {
    return this.vendorOf(node).operator.upgradeStep(this.nodes.get(node)?.metadata.labels);
  }

  isCheckClaim({ metadata }: ResourceClaim): boolean {
    return metadata.namespace === this.namespace && metadata.labels?.[CHECK_LABEL] !== undefined;
  }

  /** With the one that the scheduler makes for an extended resource. */
  claimsOf(pod: Pod): ResourceClaim[] {
    const { namespace, uid } = pod.metadata;
    const named = claimNamesOf(pod).flatMap(
      (name) => this.claims.get(objectKey({ namespace, name })) ?? [],
    );
    return [...new Set([...named, ...this.claimsByPod.get(uid)])];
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
    const claims = new Set<ResourceClaim>();
    for (const key of devices.map(deviceKey)) {
      for (const claim of this.claimsByDevice.each(key))
        if (resultsOf(claim).some((result) => deviceKey(result) === key)) claims.add(claim);
    }
    return [...claims];
  }
}
