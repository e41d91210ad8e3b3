import { isLoss } from '../../model/reasons.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { isBraked, isForHardware, isForServer, type Hold } from '../../model/resources/hold.ts';
import { MANAGED_BY_LABEL } from '../../model/resources/metadata.ts';
import type { RebootRequest } from '../../model/resources/repair.ts';
import { isoTime } from '../../model/time.ts';
import type { NodeFacts } from './node-facts.ts';
import type { Placement } from './placement.ts';

type Decided = Pick<GpuStatus, 'holds' | 'deferred' | 'repair'>;

/**
 * A request stays on record while the GPU is held, so that a fault that survives the reboot starts
 * no loop.
 */
export function rebootRequestFor(
  placement: Placement,
  decided: Decided,
  facts: NodeFacts,
): RebootRequest | undefined {
  const known = placement.lastStatus?.rebootRequest;
  const bootId = facts.gpuNode?.status?.bootId;
  const isOwnFault = (hold: Hold) =>
    isForHardware(hold) && !isForServer(hold) && hold.reason !== 'NodeReboot';
  if (!decided.holds.some(isOwnFault)) return undefined;
  if (bootId === undefined) return known;
  if (known && known.bootId !== bootId) return { ...known, state: 'Rebooted' };

  const cause = findCause(placement, decided, facts);
  const mayStart = !facts.isPaused && facts.settings.mode === 'enforce';
  if (!cause || !(known ?? mayStart)) return undefined;
  const { reason, message } = cause;
  return { state: 'Open', reason, message, bootId, since: known?.since ?? isoTime(facts.now) };
}

function findCause(
  { resource }: Placement,
  { holds, deferred, repair }: Decided,
  { settings, node }: NodeFacts,
): Pick<RebootRequest, 'reason' | 'message'> | undefined {
  const inForce = holds.filter((hold) => !isBraked(deferred, hold));
  const ofNode = inForce.find(({ owner, remedy }) => owner === 'NodeCheck' && remedy === 'Reboot');
  const hasFailedReset =
    repair?.step === 'Failed' && inForce.some(({ remedy }) => remedy === 'Reset');

  const isSwappable =
    resource?.metadata.labels?.[MANAGED_BY_LABEL] && settings.swapping(node?.metadata.labels);
  // What blocks a reset would stand in the way of the GPU's removal too.
  const isForSwap = hasFailedReset
    ? !repair.isBlocked
    : holds.some(({ reason, owner }) => isLoss(reason) || owner === 'Attach');
  const isLeaving = holds.some(({ owner, remedy }) => owner === 'Detach' || remedy === 'Replace');
  if (isLeaving || (isSwappable && isForSwap)) return ofNode;
  if (hasFailedReset) return { reason: 'ResetFailed', message: repair.message };
  return inForce.find(({ remedy }) => remedy === 'Reboot');
}

/** The oldest request for which the node is to be drained, if its agent can reboot it. */
export function findRebootToDrainFor(facts: NodeFacts) {
  const report = facts.gpuNode?.status;
  if (!report?.canReboot) return undefined;
  const requests = facts.storedUuids.flatMap((uuid) => {
    const request = facts.gpu(uuid)?.status?.rebootRequest;
    return request?.bootId === report.bootId ? [{ uuid, ...request }] : [];
  });
  return requests.sort((a, b) => a.since.localeCompare(b.since))[0];
}
