// What the invariants judge. The model-based test and the chaos run each fill these in their own way.
import type { Reason } from '../../model/reasons.ts';
import type {
  ComposabilityRequest,
  ComposableResource,
} from '../../model/resources/composability.ts';
import type { Node } from '../../model/resources/core.ts';
import {
  allocatedDevices,
  type DeviceTaintRule,
  type ResourceClaim,
  type ResourceSlice,
} from '../../model/resources/dra.ts';
import type { GpuNode } from '../../model/resources/gpu-node.ts';
import {
  deviceKey,
  GPU_LABEL,
  holdsInForce,
  type Gpu,
  type GpuStatus,
} from '../../model/resources/gpu.ts';
import type { Hold } from '../../model/resources/hold.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import { SECOND } from '../../model/time.ts';

/** A simulated GPU as it truly is, whatever gpuwarden believes. */
export interface Card {
  uuid: string;
  /** Absent while it is in the fabric's pool. */
  node?: string;
  /** Foreign: attached to a machine by someone else. */
  origin: 'BuiltIn' | 'Fabric' | 'Foreign';
  /** Only for one whose DRA driver publishes no UUID. */
  pciAddress?: string;
  /** A reset of it would take its neighbours too. */
  isInHive?: boolean;
  /** MIG has split it, so it serves no claim for a whole GPU. */
  isPartitioned?: boolean;
  isOnBus: boolean;
  isHeldByProcess: boolean;
  /** Whether it has been given a fault that calls for an eviction, at any time. */
  hasFailed: boolean;
  /** The fault that it has now, where that is known. */
  fault?: Fault;
  /** All that it has had, oldest first. */
  faults: Fault[];
  isDriverHung?: boolean;
}

export interface Fault {
  reason: Reason;
  since: number;
  /** When a reset or a loss of power put it right. */
  curedAt?: number;
  /** When it first got a hold. */
  heldAt?: number;
  evicts?: boolean;
  /** It is in the kernel log, and no reading shows it. */
  isOnlyLogged?: boolean;
  /** It is from before first sight, or got no hold under observe, a pause or a silence. */
  wasLeftUnacted?: boolean;
}

/** A pod that has a GPU. */
export interface GpuPod {
  name: string;
  uuid: string;
  isOfDevicePlugin: boolean;
  /** It got a held GPU under a device name that the controller had yet to learn. */
  cameUnderNewName: boolean;
  /** Its GPU got that name while it was held, so the scheduler may have had no rule for it yet. */
  wasNamedAfterHold?: boolean;
}

/** A pod that waits for GPUs which the fabric's pool has. */
export interface PendingPod {
  name: string;
  count: number;
  /** The only one that it may run on. */
  node?: string;
  wasToldWhy?: boolean;
}

/** The stored objects and the hardware at one moment. */
export interface Snapshot {
  now: number;
  settings: Pick<
    ControllerSettings,
    'mode' | 'budgetGpus' | 'budgetPercent' | 'evictionNodes' | 'evictionWindow'
  > &
    Partial<Pick<ControllerSettings, 'schedulerSettle' | 'budgetNodes' | 'onDemand'>>;
  nodes: Node[];
  gpuNodes: GpuNode[];
  gpus: Gpu[];
  slices: ResourceSlice[];
  claims: ResourceClaim[];
  /** Other people's too. */
  rules: DeviceTaintRule[];
  requests: ComposabilityRequest[];
  resources: ComposableResource[];
  cards: Card[];
  /** Needed only where there are device plugins, or device names change. */
  pods?: GpuPod[];
  pendingPods?: PendingPod[];
  /** Those that a person has drained whole, whatever has become of their Nodes since. */
  drainedNodes?: { name: string; since: number }[];
}

export interface SnapshotAtRest extends Snapshot {
  /** The controller's series. */
  metrics: { name: string; labels: Record<string, string> }[];
}

interface Write<Kind, T> {
  kind: Kind;
  before: T | undefined;
  after: T | undefined;
}

/** Something that gpuwarden has done. It is judged with the snapshot just before it. */
export type Action = (
  | Write<'Gpu', Gpu>
  | Write<'GpuNode', GpuNode>
  | Write<'Rule', DeviceTaintRule>
  | Write<'Node', Node>
  | Write<'Resource', ComposableResource>
  /** Only one that changes what is asked for. */
  | Write<'Request', ComposabilityRequest>
  /** By the scheduler. */
  | { kind: 'Binding'; pod: string; node: string }
  /** No action: something bars offers, and has lasted long enough for the controller to obey. */
  | { kind: 'Restraint'; cause: string }
  /** By gpuwarden, or by Kubernetes for one of its rules. */
  | {
      kind: 'Eviction';
      pod: string;
      uuids: string[];
      startedAt?: number;
      /** How many pods before it, each replacing the last, were evicted from this same GPU. */
      evictedInARow?: number;
    }
  | { kind: 'HostStep'; step: 'Reset' | 'Remove' | 'Rescan'; uuid?: string }
  | { kind: 'FabricCall'; call: 'Attach' | 'Detach'; node: string; uuid?: string }
) & {
  /** The replica that did it, where that is known. */
  author?: { hasLostElection: boolean; hasStaleCache: boolean };
};

/** A fault or a recovery may take this long to reach the controller. */
export const REPORTING_MS = 10 * SECOND;

/** Each check yields one sentence for each breach. */
export interface Invariant {
  title: string;
  onAction?(action: Action, snapshot: Snapshot): Iterable<string>;
  /** Once the faults have stopped, and gpuwarden has nothing left to do. */
  atRest?(snapshot: SnapshotAtRest): Iterable<string>;
}

export function statusesOf({ gpus }: Snapshot): GpuStatus[] {
  return gpus.map(({ status }) => status).filter((status) => status !== undefined);
}

export function statusOf(snapshot: Snapshot, uuid: string | undefined): GpuStatus | undefined {
  return statusesOf(snapshot).find((status) => status.uuid.toLowerCase() === uuid?.toLowerCase());
}

/** What a status says of the GPU's stay, which is put aside while its Node is deleted. */
export function onRecord(status: GpuStatus): Pick<GpuStatus, 'holds' | 'devices' | 'checks'> {
  return status.onDeletedNode ?? status;
}

/** The holds of an attach or a detach follow from its resource, and say nothing against the GPU. */
export function isLasting({ owner }: Hold): boolean {
  return owner !== 'Attach' && owner !== 'Detach';
}

/** Whether a person has acknowledged what happened to the GPU at this time. */
export function isReleased(gpu: Gpu | undefined, time: number): boolean {
  return Date.parse(gpu?.spec?.releasedAt ?? '') >= time;
}

/** Whether a person, and no fault, is why the GPU's pods have to go. */
export function isDrainedOnRequest(snapshot: Snapshot, uuid: string): boolean {
  return holdsInForce(statusOf(snapshot, uuid)).some(
    ({ owner, action }) => ['Person', 'Detach'].includes(owner) && action === 'Drain',
  );
}

export function cardOf({ cards }: Snapshot, uuid: string | undefined): Card | undefined {
  return cards.find((card) => card.uuid === uuid);
}

/** The name of the Gpu that a rule of gpuwarden's is for. Other people's have none. */
export function subjectOf(rule: DeviceTaintRule | undefined): string | undefined {
  return rule?.metadata.labels?.[GPU_LABEL];
}

export function selectedBy({ spec: { deviceSelector } }: DeviceTaintRule): string {
  return [deviceSelector?.driver, deviceSelector?.pool, deviceSelector?.device].join('/');
}

/** The UUID under each device name that is published now. */
export function publishedNames({ slices, cards }: Snapshot): Map<string, string | undefined> {
  const names = slices.flatMap(({ spec: { driver, pool, devices } }) =>
    (devices ?? []).flatMap(({ name, gpuUuid, isPassthrough, pciAddress }) => {
      const key = deviceKey({ driver, pool: pool.name, device: name });
      const isThere = (card: Card) =>
        card.pciAddress && card.pciAddress === pciAddress && card.node === pool.name;
      if (!isPassthrough) return [[key, gpuUuid ?? cards.find(isThere)?.uuid] as const];
      // Without the GPU's own device beside it, the slice does not say whose this is.
      const twin = devices?.find((other) => other.gpuUuid && other.pciAddress === pciAddress);
      return twin ? [[key, twin.gpuUuid] as const] : [];
    }),
  );
  return new Map(names);
}

/** Goes by the slices, and by the GPU's last names only where a slice says nothing. */
export function claimsOn(snapshot: Snapshot, uuid: string): ResourceClaim[] {
  const published = publishedNames(snapshot);
  const remembered = statusOf(snapshot, uuid)?.devices.map(deviceKey) ?? [];
  const isIts = (key: string) =>
    published.has(key) ? published.get(key) === uuid : remembered.includes(key);
  // A monitor's adminAccess is no use of the GPU. Its processes still count.
  return snapshot.claims.filter((claim) =>
    allocatedDevices(claim).some((result) => !result.adminAccess && isIts(deviceKey(result))),
  );
}
