// What brings a GPU to the gate. Each cause is something that happens, and never a state, so that
// no change of a check, of the mode or of the controller stops a GPU that is in service.
import type { Finding } from '../../model/finding.ts';
import { hasStartupTaint, type Acceptance } from '../../model/resources/acceptance.ts';
import { AFTER_CHECK_ANNOTATION, isLemon } from '../../model/resources/core.ts';
import type { Device, GpuStatus } from '../../model/resources/gpu.ts';
import { isForHardware, isForProfile, isForServer, type Hold } from '../../model/resources/hold.ts';
import { DAY, HOUR, msSince, parseTime } from '../../model/time.ts';
import { isAcknowledged } from './acknowledgement.ts';
import type { HoldDraft } from './admission.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';
import { isForTest } from './retest.ts';

/** A node that has just joined or booted can have got work before its agent's first report. */
const RECENT_MS = HOUR;
/** These are the node's only until their GPU is named, and say nothing of the server. */
const OF_UNNAMED_GPU = ['FatalGpuError', 'UnnamedGpuFault'];

export type Cause = Acceptance['cause'];

export interface Candidate {
  placement: Placement;
  devices: Device[];
  findings: Finding[];
  draft: HoldDraft;
  /** The holds that end in this pass. */
  ended: Hold[];
}

interface Return {
  cause: Cause;
  /** All GPUs of the node are tested, and not only the one that was held. */
  isOfNode: boolean;
}

/** The last value of each request is kept, so that it is obeyed once. */
export function checkRequestsOf(
  { gpu, lastStatus }: Placement,
  { node }: NodeFacts,
): GpuStatus['afterCheck'] {
  const known = lastStatus?.afterCheck;
  const requests = {
    gpu: gpu?.spec?.afterCheck ?? known?.gpu,
    node: node?.metadata.annotations?.[AFTER_CHECK_ANNOTATION] ?? known?.node,
  };
  return (requests.gpu ?? requests.node) === undefined ? undefined : requests;
}

/** A request from before the GPU came to the node is not meant for it. */
export function isCheckRequested(placement: Placement, facts: NodeFacts): boolean {
  const { lastStatus } = placement;
  const requests = checkRequestsOf(placement, facts);
  if (!lastStatus || !requests) return false;
  const { gpu, node } = lastStatus.afterCheck ?? {};
  // An older release forgets what was obeyed, and the upgrade after it must take nothing out.
  const isOld = (value = '') =>
    lastStatus.holds.length === 0 && facts.now - (parseTime(value) ?? Infinity) > DAY;
  return (
    (requests.gpu !== gpu && !isOld(requests.gpu)) ||
    (requests.node !== node && !isOld(requests.node))
  );
}

export function findArrival(
  { placement, draft, ended }: Candidate,
  all: Candidate[],
  facts: NodeFacts,
): Cause | undefined {
  const { uuid, lastStatus, resource } = placement;
  const state = resource?.status?.state ?? 'Online';
  if (state !== 'Online') return undefined;
  if (lastStatus) return ended.some(({ owner }) => owner === 'Attach') ? 'NewGpu' : undefined;

  const { node, gpuNode, resources } = facts;
  if (hasStartupTaint(node)) return 'NewNode';
  if (!isKnownNode(uuid, facts)) {
    const hasWork = all.some((other) => other.draft.hasPods);
    return hasWork && !isRecent(node?.metadata.creationTimestamp, facts) ? undefined : 'NewNode';
  }
  // The agent can name a GPU before the fabric does. It comes here at the end of its attach.
  if (
    !resource &&
    resources.some(({ status }) => status?.state === 'Attaching' && !status.device_id)
  )
    return undefined;
  return draft.hasPods && !isRecent(gpuNode?.status?.bootSeenAt, facts) ? undefined : 'NewGpu';
}

/** Another Gpu is not enough to say so: at a first install, they are stored one by one. */
function isKnownNode(uuid: string, facts: NodeFacts): boolean {
  const reported = facts.gpuNode?.status?.gpus ?? [];
  return facts.storedUuids.some((other) => {
    const gpu = other === uuid ? undefined : facts.gpu(other);
    if (!gpu?.status) return false;
    const wasThere = (gpu.status.pciAddress ?? gpu.status.retiredAt) !== undefined;
    const hasLeft = wasThere && reported.every((one) => one.uuid !== other);
    return hasLeft || !isRecent(gpu.metadata.creationTimestamp, facts);
  });
}

/** Whether the holds that end now make this a return from repair. */
export function findReturn(
  { placement, ended, findings }: Pick<Candidate, 'placement' | 'ended' | 'findings'>,
  isNodeAtGate: boolean,
  facts: NodeFacts,
): Return | undefined {
  if (ended.length === 0) return undefined;
  const report = facts.gpuNode?.status;
  const heldInBoot = placement.lastStatus?.heldInBoot;
  const hasRebooted = heldInBoot !== undefined && !!report && report.bootId !== heldInBoot;
  const found = [...findings, ...(report?.findings ?? [])];
  const faults = ended
    .filter((hold) => isForHardware(hold) || isForProfile(hold))
    .filter((hold) => hold.reason !== 'Retesting' && !(isNodeAtGate && isForTest(hold)))
    // If its finding is still there, nothing has been repaired.
    .filter((hold) => found.every(({ reason }) => reason !== hold.reason))
    .filter((hold) => hasRebooted || !isAcknowledged(hold.since, placement, facts.now));

  if (faults.length > 0 && facts.settings.profile === 'training' && isLemon(facts.node))
    return { cause: 'Lemon', isOfNode: true };
  if (faults.length > 0 && hasRebooted) {
    // Otherwise the other GPUs have long been working in this boot.
    const isOfNode =
      isRecent(report.bootSeenAt, facts) || faults.some(({ wholeNode }) => wholeNode);
    return { cause: 'Repair', isOfNode };
  }
  const followsServerWork = faults.some(
    (hold) => isForServer(hold) && !isForTest(hold) && !OF_UNNAMED_GPU.includes(hold.reason),
  );
  // A script can end the drain before the agent is back to tell of the reboot.
  const followsDrain =
    ended.some(({ owner }) => owner === 'Person') && (hasRebooted || !facts.isAgentAlive);
  return followsServerWork || followsDrain ? { cause: 'Repair', isOfNode: false } : undefined;
}

export function isRecent(time: string | undefined, { now }: NodeFacts): boolean {
  return msSince(time ?? '', now) < RECENT_MS;
}
