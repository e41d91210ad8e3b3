import { canonicalUuid } from '../../model/gpu-uuid.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import { isPresent, type ReportedGpu } from '../../model/resources/gpu-node.ts';
import { RULES_WITHOUT_NODE_MS, type Gpu, type GpuStatus } from '../../model/resources/gpu.ts';
import { MINUTE, msSince } from '../../model/time.ts';
import type { NodeFacts } from './node-facts.ts';

/** One GPU that this node answers for. */
export interface Placement {
  uuid: string;
  gpu: Gpu | undefined;
  /** Its status, if that describes a stay on this node that is still going on. */
  stay: GpuStatus | undefined;
  reported: ReportedGpu | undefined;
  resource: ComposableResource | undefined;
  isRetired: boolean;
  /** The GPU whose place it takes, until that one is retired. */
  replaces?: string;
}

/** Decides which GPUs belong to this node, and which of them have left it. */
export function placeGpus(facts: NodeFacts): Placement[] {
  const reported = facts.gpuNode?.status?.gpus.map(({ uuid }) => uuid) ?? [];
  const recorded = facts.resources.map(({ status }) => status?.device_id);
  const uuids = new Set([...facts.residents, ...reported, ...recorded]);
  // One id that can name no Gpu must not keep the node's other GPUs from being looked after.
  const placements = [...uuids].flatMap((uuid) =>
    uuid && uuid === canonicalUuid(uuid) ? (place(uuid, facts) ?? []) : [],
  );
  // On a fabric, a newcomer is an attach and says nothing about the others.
  return facts.resources.length > 0 ? placements : pairReplacements(placements);
}

/**
 * A node that comes back with a new GPU at a new address, and without an old one, has had its
 * hardware changed. Each newcomer accounts for one absence, and any further one is a loss.
 */
function pairReplacements(placements: Placement[]): Placement[] {
  const stays = placements.flatMap(({ stay }) => stay ?? []);
  const absent = placements
    .filter(({ stay, reported, isRetired }) => stay && !reported && !isRetired)
    .map(({ uuid }) => uuid);
  const unclaimed = absent.filter((uuid) => !stays.some(({ replaces }) => replaces === uuid));

  const paired = placements.map((placement) => {
    const { stay, reported, isRetired } = placement;
    const isAtNewAddress = stays.every(({ pciAddress }) => pciAddress !== reported?.pciAddress);
    if (!stay && !isRetired && reported && isAtNewAddress)
      return { ...placement, replaces: unclaimed.shift() };
    return { ...placement, replaces: absent.find((uuid) => uuid === stay?.replaces) };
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
  const isResident = status?.node === facts.name;
  const stay = isResident ? stayOf(status, facts) : undefined;
  const reported = findReported(uuid, stay, facts);
  // The fabric can hand a device straight back, to a resource beside the one that is ending.
  const recording = facts.resources.filter((resource) => resource.status?.device_id === uuid);
  const resource = recording.find((other) => other.status?.state === 'Detaching') ?? recording[0];
  const placement = { uuid, gpu, stay, reported, resource, isRetired: false };

  const hasLeft = !facts.node || resource?.status?.operation?.step === 'Release';
  if (stay) return { ...placement, isRetired: hasLeft || hasVacated(placement, facts) };
  if (!hasLeft && arrives(placement, facts)) return placement;
  return isResident ? { ...placement, isRetired: true } : undefined;
}

/** A Node that registers again gets its holds back before its agent can say that it is the same machine. */
function stayOf(status: GpuStatus, facts: NodeFacts): GpuStatus | undefined {
  const { uuid, retiredAt, onDeletedNode } = status;
  if (!retiredAt) return status;
  if (!onDeletedNode || !facts.node) return undefined;
  const isHeld =
    onDeletedNode.holds.length > 0 && msSince(retiredAt, facts.now) < RULES_WITHOUT_NODE_MS;
  const isReported =
    facts.isAgentAlive && facts.gpuNode?.status?.gpus.some((gpu) => gpu.uuid === uuid);
  return isHeld || isReported
    ? { ...status, ...onDeletedNode, retiredAt: undefined, onDeletedNode: undefined }
    : undefined;
}

/** A GPU that has lost its driver has no UUID in the report, and is known by its last address. */
function findReported(
  uuid: string,
  stay: GpuStatus | undefined,
  facts: NodeFacts,
): ReportedGpu | undefined {
  const gpus = facts.gpuNode?.status?.gpus ?? [];
  return (
    gpus.find((gpu) => gpu.uuid === uuid) ??
    gpus.find((gpu) => gpu.uuid === undefined && gpu.pciAddress === stay?.pciAddress)
  );
}

function hasVacated({ stay, reported, resource }: Placement, facts: NodeFacts): boolean {
  if (reported) return reported.presence === 'Removed' && !resource;
  if (!stay?.pciAddress) return !resource;
  const gpus = facts.gpuNode?.status?.gpus ?? [];
  return gpus.some(({ pciAddress, uuid }) => pciAddress === stay.pciAddress && uuid !== undefined);
}

function arrives({ uuid, gpu, reported, resource }: Placement, facts: NodeFacts): boolean {
  const status = gpu?.status;
  if (!status) {
    // A new agent's first report comes just before its first Lease, which is no silence.
    const bootSeenAt = facts.gpuNode?.status?.bootSeenAt ?? '';
    const isReportDue = facts.isAgentAlive || msSince(bootSeenAt, facts.now) > MINUTE;
    return resource !== undefined || (isReportDue && reported?.presence !== 'Removed');
  }
  if (!status.retiredAt && facts.isPresentOn(status.node, uuid)) return false;
  if (status.node !== facts.name && !resource && !isBorneOut(status, facts)) return false;
  // A Node that registers again brings its lost GPUs back with it.
  const isLostHere = status.node === facts.name && reported?.presence === 'Missing';
  const isSeenHere =
    facts.isAgentAlive && reported !== undefined && (isPresent(reported) || isLostHere);
  // A GPU that lives on another node is not claimed on the fabric's word alone, or two could fight.
  return isSeenHere || (status.retiredAt !== undefined && resource?.status?.state === 'Attaching');
}

/** An agent's word alone must not take a GPU, with its holds and its record, from another node. */
function isBorneOut({ uuid, node, retiredAt }: GpuStatus, facts: NodeFacts): boolean {
  if (facts.isolation.cause !== 'DevicePlugin') return facts.published.of(uuid).length > 0;
  return retiredAt !== undefined || !facts.isLastSeenOn(node, uuid);
}
