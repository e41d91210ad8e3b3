// The conditions for which Karpenter and EKS destroy a node, with all that runs on it.
import type { Finding } from '../../../model/finding.ts';
import type { HoldReason } from '../../../model/reasons.ts';
import {
  OWN_MESSAGE_PREFIX,
  REPLACEMENT_CONDITIONS as TYPES,
  type NodeCondition,
} from '../../../model/resources/core.ts';
import type { NodeReport } from '../../../model/resources/gpu-node.ts';
import { holdsInForce, type GpuStatus } from '../../../model/resources/gpu.ts';
import {
  isAutomatic,
  isForHardware,
  isUnderstood,
  type Hold,
} from '../../../model/resources/hold.ts';

/** Faults of the server that another machine would not have. A switch's or a test's it might. */
const FOR_SERVER: Partial<Record<HoldReason, string>> = {
  DiskFailed: TYPES.storage,
  RaidFailed: TYPES.storage,
  FilesystemReadOnly: TYPES.storage,
  NetworkAdapterLost: TYPES.network,
  NetworkAdapterFailed: TYPES.network,
  UncorrectedMemoryError: TYPES.kernel,
  MachineCheck: TYPES.kernel,
};

/** One for each type that has to be False. They are never True: without a fault there is none. */
export function replacementConditions(
  gpus: GpuStatus[],
  report: Pick<NodeReport, 'canReboot' | 'findings'> | undefined,
): NodeCondition[] {
  const { canReboot, findings: ofNode = [] } = report ?? {};
  // The reboot that people have set up gets its turn first.
  if (canReboot && gpus.some(({ rebootRequest }) => rebootRequest?.state === 'Open')) return [];
  const causes = gpus
    .flatMap((gpu) => holdsInForce(gpu).map((hold) => ({ gpu, hold })))
    .filter(({ gpu, hold }) => isBeyondReset(gpu, hold) && !mayBeRepaired(gpu, hold, ofNode))
    .filter(({ gpu, hold }) =>
      (hold.owner === 'NodeCheck' ? gpus : [gpu]).every((held) => hasRunItsCourse(held, hold)),
    )
    .sort(
      (a, b) => a.hold.since.localeCompare(b.hold.since) || a.gpu.uuid.localeCompare(b.gpu.uuid),
    );
  const conditions = causes.map(({ gpu, hold: { owner, reason } }) => ({
    type: FOR_SERVER[reason] ?? TYPES.gpu,
    status: 'False',
    reason,
    message: `${OWN_MESSAGE_PREFIX}${owner === 'NodeCheck' ? 'the node' : gpu.uuid} is held for ${reason}, which a reset cannot end`,
  }));
  return conditions.filter(
    (condition) => conditions.find(({ type }) => type === condition.type) === condition,
  );
}

function isBeyondReset({ holds, repair }: GpuStatus, hold: Hold): boolean {
  if (!isAutomatic(hold) || !isUnderstood(hold) || hold.recovery) return false;
  if (hold.reason in FOR_SERVER) return true;
  const isBeingSwapped = holds.some(({ owner }) => owner === 'Detach');
  if (!isForHardware(hold) || isBeingSwapped) return false;
  if (hold.remedy === 'Reset') return repair?.step === 'Failed' || repair?.step === 'RetestFailed';
  return hold.remedy === 'Reboot' || hold.remedy === 'Replace';
}

/** After a reboot the hold waits for a good reading, and a driver can take long to come up. */
function mayBeRepaired({ rebootRequest, findings }: GpuStatus, hold: Hold, ofNode: Finding[]) {
  const isSeenAgain = [...findings, ...ofNode].some(({ reason }) => reason === hold.reason);
  return hold.remedy === 'Reboot' && rebootRequest?.state === 'Rebooted' && !isSeenAgain;
}

/** Nothing keeps the hold back, and the pods that it lets finish have gone. */
function hasRunItsCourse({ deferred, pods }: GpuStatus, { reason, action }: Hold): boolean {
  // A GPU that never came up has no name to taint, and no person or brake has decided that.
  const isKeptBack = deferred.some(
    (deferral) => deferral.reason === reason && deferral.cause !== 'CannotTaint',
  );
  return !isKeptBack && (action === 'ForceEvict' || pods.length === 0);
}
