import { canonicalUuid } from '../../model/gpu-uuid.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import { isPresent, type NodeReport, type ReportedGpu } from '../../model/resources/gpu-node.ts';
import { RULES_WITHOUT_NODE_MS, type Gpu, type GpuStatus } from '../../model/resources/gpu.ts';
import { MINUTE, msSince } from '../../model/time.ts';
import type { NodeFacts } from './node-facts.ts';

/** One GPU that belongs to this node, or did. */
export interface Placement {
  uuid: string;
  gpu: Gpu | undefined;
  /** Its stored status, unless that is from another node or from before it was retired. */
  lastStatus: GpuStatus | undefined;
  reported: ReportedGpu | undefined;
  resource: ComposableResource | undefined;
  isRetired: boolean;
  /** The GPU whose place it takes, until that one is retired. */
  replaces?: string;
}

/** As its status names it. A GPU that the report lacks may be another vendor's. */
export function vendorOf({ reported, gpu }: Placement, { gpuNode }: NodeFacts): string | undefined {
  return (reported && gpuNode?.status?.vendor) ?? gpu?.status?.vendor;
}

/** Decides which GPUs belong to this node, and which of them have left it. */
export function placeGpus(facts: NodeFacts): Placement[] {
  const reported = facts.gpuNode?.status?.gpus.map(({ uuid }) => uuid) ?? [];
  const recorded = facts.resources.map(({ status }) => status?.device_id);
  const uuids = new Set([...facts.storedUuids, ...reported, ...recorded]);
  // One id that can name no Gpu must not keep the node's other GPUs from being looked after.
  const placements = [...uuids].flatMap((uuid) =>
    uuid && uuid === canonicalUuid(uuid) ? (place(uuid, facts) ?? []) : [],
  );
  // On a fabric, a new GPU comes from an attach, and replaces no other.
  return facts.resources.length > 0 ? placements : pairReplacements(placements);
}

/**
 * A node that comes back with a new GPU at a new address, and without an old one, has had its
 * hardware changed. Each new GPU replaces one missing GPU. Any other missing GPU is lost.
 */
function pairReplacements(placements: Placement[]): Placement[] {
  const lastStatuses = placements.flatMap(({ lastStatus }) => lastStatus ?? []);
  const absent = placements
    .filter(({ lastStatus, reported, isRetired }) => lastStatus && !reported && !isRetired)
    .map(({ uuid }) => uuid);
  if (absent.length === 0) return placements;
  const unclaimed = absent.filter(
    (uuid) => !lastStatuses.some(({ replaces }) => replaces === uuid),
  );

  const paired = placements.map((placement) => {
    const { lastStatus, reported, isRetired } = placement;
    const isAtNewAddress = lastStatuses.every(
      ({ pciAddress }) => pciAddress !== reported?.pciAddress,
    );
    if (!lastStatus && !isRetired && reported && isAtNewAddress)
      return { ...placement, replaces: unclaimed.shift() };
    return { ...placement, replaces: absent.find((uuid) => uuid === lastStatus?.replaces) };
  });
  const replaced = paired.map(({ replaces }) => replaces);
  return paired.map((placement) =>
    replaced.includes(placement.uuid) ? { ...placement, isRetired: true } : placement,
  );
}

function place(uuid: string, facts: NodeFacts): Placement | undefined {
  if (facts.isUnreadable(uuid)) return undefined;
  const gpu = facts.gpu(uuid);
  const status = gpu?.status;
  const isOnNode = status?.node === facts.name;
  const lastStatus = isOnNode ? lastStatusOf(status, facts) : undefined;
  const reported = findReported(uuid, lastStatus, facts);
  // The fabric can hand a device straight back, to a resource beside the one that is ending.
  const recording = facts.resources.filter((resource) => resource.status?.device_id === uuid);
  const resource = recording.find((other) => other.status?.state === 'Detaching') ?? recording[0];
  const placement = { uuid, gpu, lastStatus, reported, resource, isRetired: false };

  const hasLeft = !facts.node || resource?.status?.operation?.step === 'Release';
  if (lastStatus) return { ...placement, isRetired: hasLeft || hasLeftSlot(placement, facts) };
  if (!hasLeft && arrives(placement, facts)) return placement;
  return isOnNode ? { ...placement, isRetired: true } : undefined;
}

function lastStatusOf(status: GpuStatus, facts: NodeFacts): GpuStatus | undefined {
  if (!status.retiredAt) return status;
  if (!facts.node) return undefined;
  const liveReport = facts.isAgentAlive ? facts.gpuNode?.status : undefined;
  return statusOnReturn(status, liveReport, facts.resources, facts.now);
}

/**
 * For a GPU whose deleted Node has registered again. It gets its holds back before the agent can
 * say that it is the same machine.
 */
export function statusOnReturn(
  status: GpuStatus,
  liveReport: NodeReport | undefined,
  resources: ComposableResource[],
  now: number,
): GpuStatus | undefined {
  const { uuid, retiredAt, onDeletedNode } = status;
  if (!retiredAt || !onDeletedNode) return undefined;
  const isHeld = onDeletedNode.holds.length > 0 && msSince(retiredAt, now) < RULES_WITHOUT_NODE_MS;
  const isReported = liveReport?.gpus.some((gpu) => gpu.uuid === uuid);
  // Its attach goes on, and would otherwise start its record afresh.
  const isAttaching = resources.some(
    ({ status }) => status?.device_id === uuid && status.state === 'Attaching',
  );
  return isHeld || isReported || isAttaching
    ? { ...status, ...onDeletedNode, retiredAt: undefined, onDeletedNode: undefined }
    : undefined;
}

/** A GPU that has lost its driver has no UUID in the report, and is known by its last address. */
function findReported(
  uuid: string,
  lastStatus: GpuStatus | undefined,
  facts: NodeFacts,
): ReportedGpu | undefined {
  const gpus = facts.gpuNode?.status?.gpus ?? [];
  return (
    gpus.find((gpu) => gpu.uuid === uuid) ??
    gpus.find((gpu) => gpu.uuid === undefined && gpu.pciAddress === lastStatus?.pciAddress)
  );
}

function hasLeftSlot({ lastStatus, reported, resource }: Placement, facts: NodeFacts): boolean {
  if (reported) return reported.presence === 'Removed' && !resource;
  if (!lastStatus?.pciAddress) return !resource;
  const gpus = facts.gpuNode?.status?.gpus ?? [];
  return gpus.some(
    ({ pciAddress, uuid }) => pciAddress === lastStatus.pciAddress && uuid !== undefined,
  );
}

function arrives({ uuid, gpu, reported, resource }: Placement, facts: NodeFacts): boolean {
  const status = gpu?.status;
  if (!status) {
    // A new agent's first report comes just before its first Lease, so the agent is not silent.
    const bootSeenAt = facts.gpuNode?.status?.bootSeenAt ?? '';
    const isReportDue = facts.isAgentAlive || msSince(bootSeenAt, facts.now) > MINUTE;
    return resource !== undefined || (isReportDue && reported?.presence !== 'Removed');
  }
  if (!status.retiredAt && facts.isPresentOn(status.node, uuid)) return false;
  if (status.node !== facts.name && !resource && !isConfirmed(status, facts)) return false;
  // A Node that registers again brings its lost GPUs back with it.
  const isLostHere = status.node === facts.name && reported?.presence === 'Missing';
  const isSeenHere =
    facts.isAgentAlive && reported !== undefined && (isPresent(reported) || isLostHere);
  // The fabric's listing alone takes no GPU from another node, or both nodes could claim it.
  return isSeenHere || (status.retiredAt !== undefined && resource?.status?.state === 'Attaching');
}

/** An agent's report alone must not take a GPU, with its holds and its history, from another node. */
function isConfirmed({ uuid, node, retiredAt }: GpuStatus, facts: NodeFacts): boolean {
  const hasUuids =
    facts.isolation.cause !== 'DevicePlugin' && !facts.vendor.devices.isKnownByAddress;
  if (hasUuids) return facts.published.of(uuid).length > 0;
  return retiredAt !== undefined || !facts.isLastSeenOn(node, uuid);
}
