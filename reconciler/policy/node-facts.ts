import type { Isolation } from '../../model/isolation.ts';
import type { Reason } from '../../model/reasons.ts';
import type { ActiveCheck } from '../../model/resources/active-check.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import type { GpuSilence } from '../../model/resources/controls.ts';
import type { Node, Pod } from '../../model/resources/core.ts';
import type { PodReference, ResourceClaim } from '../../model/resources/dra.ts';
import type { GpuNode, Holder } from '../../model/resources/gpu-node.ts';
import type { Device, Gpu } from '../../model/resources/gpu.ts';
import type { ObjectRef } from '../../model/resources/metadata.ts';
import type { PublishedDevices } from '../../model/resources/published-devices.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import type { StuckPodSummary } from '../../model/snapshots.ts';
import type { VendorProfile } from '../../vendors/vendor-profile.ts';
import type { StaleEviction } from './stale-eviction-findings.ts';

export interface StuckPod extends StuckPodSummary {
  pod: Pod;
  /** The GPUs that are blamed, or else all of the pod's. */
  uuids: string[];
  error: string;
}

/** All that the decisions about one node's GPUs may depend on. */
export interface NodeFacts {
  name: string;
  vendor: VendorProfile;
  now: number;
  settings: ControllerSettings;
  node: Node | undefined;
  gpuNode: GpuNode | undefined;
  isAgentAlive: boolean;
  isPaused: boolean;
  silences: GpuSilence[];
  published: PublishedDevices;
  resources: ComposableResource[];
  /** The UUIDs of the Gpus whose status names this node. */
  storedUuids: string[];
  gpu(uuid: string): Gpu | undefined;
  /** Whether another node's live agent reports this GPU as present. */
  isPresentOn(node: string, uuid: string): boolean;
  /** Whether that node is Ready and last reported the GPU, however long ago. */
  isLastSeenOn(node: string, uuid: string): boolean;
  /** Whether a device that no claim has is sure to be free. */
  areAllocationsKnown: boolean;
  isolation: Isolation;
  claimsOn(devices: Device[]): ResourceClaim[];
  /** The pods that have any of them with adminAccess. */
  adminPodsOn(devices: Device[]): PodReference[];
  pluginPodsOn(uuid: string): ObjectRef[];
  isCheckClaim(claim: ResourceClaim): boolean;
  stuckPods: StuckPod[];
  activeChecks: ActiveCheck[];
  /** While their cache is stale, `activeChecks` may lack some. */
  areChecksStale: boolean;
  /** The UIDs of the ActiveChecks that cannot be read. */
  unreadableChecks: string[];
  /** Such a GPU is left as it is. */
  isUnreadable(uuid: string): boolean;
  /** Those for a fault. */
  rulesOf(uuid: string): { reason: Reason; since: string }[];
  staleEvictionOn(uuid: string): StaleEviction | undefined;
  describeHolders(holders: Holder[]): string;
}
