// A new layout of partitions gives a held GPU names that cannot be predicted, and a waiting pod
// gets there first.
import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import { hasFinished, PODS } from '../../../model/resources/core.ts';
import { allocatedDevices, type ResourceClaim } from '../../../model/resources/dra.ts';
import { deviceKey, holdsInForce, type GpuStatus } from '../../../model/resources/gpu.ts';
import {
  isBraked,
  isForAttachOrDetach,
  isForHardware,
  isForProfile,
  isUnderstood,
  type Hold,
} from '../../../model/resources/hold.ts';
import { MINUTE, msSince, SECOND } from '../../../model/time.ts';
import { readClaimedPods, type ClaimedPod } from '../../cache/claim-pods.ts';
import { readPublishedAfresh } from '../../cache/fresh-slices.ts';
import { mayEvictOn } from '../../cache/settings-of.ts';
import type { Sources } from '../../cache/sources.ts';
import type { Context } from '../context.ts';
import { isEnforced, schedulerWaitMs } from '../taint/enforcement.ts';
import { deleteAsDisrupted } from './delete-pod.ts';
import { hardwareFault, type PodContext } from './pod-conditions.ts';
import { tolerationsOf } from './tolerations.ts';

/** A pod that has run for longer has work to lose, and is left to the hold's own action. */
const LATE_POD_MS = 10 * MINUTE;

/** Only once the scheduler honours the new name's rule, or the pod's successor would follow it. */
export async function removeLatePods(
  context: Pick<Context, 'view' | 'settings' | 'reader' | 'ages' | 'evictions'> & PodContext,
  status: GpuStatus,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { events, evictions } = context;
  const { uuid, node } = status;
  const hold = holdAgainstLatePods(context, status);
  const late = await findLatePods(context, status);
  if (!hold || late.length === 0 || !isEnforced(context, status)) return;
  // Without its agent, the GPU at that address may be a successor.
  if (context.view.vendorOf(node).devices.isKnownByAddress && !context.view.isReporting(node))
    return;
  const remainingMs = schedulerWaitMs(context, status);
  if (remainingMs > 0) return requeueAfter(remainingMs);

  const published = await readPublishedAfresh(context, node);
  const message = `GPU ${uuid} on ${node} was already held for ${hold.reason} when the pod got it under a new device name`;
  const fault = isOfHardware(hold) ? hardwareFault(hold.reason, message) : undefined;
  for (const { pod, claim } of late) {
    const isOnGpu = allocatedDevices(claim).some((device) => published.uuidOf(device) === uuid);
    if (!isOnGpu || pod.metadata.deletionTimestamp) continue;
    await deleteAsDisrupted(context, pod, message, [fault]);
    evictions.ForceEvict++;
    events.record(PODS, pod, { type: 'Warning', reason: 'EvictedFromGpu', message });
  }
}

/** Those that tolerate a taint have asked for such a GPU. */
export function claimsOnNewNames(
  context: Pick<Sources, 'view' | 'settings'>,
  status: GpuStatus,
): ResourceClaim[] {
  const { view } = context;
  const tainted = status.outage?.devices?.map(deviceKey);
  if (!tainted || !holdAgainstLatePods(context, status)) return [];
  const isIntolerant = (claim: ResourceClaim) =>
    allocatedDevices(claim).every((result) => tolerationsOf(result, claim).length === 0);
  return view
    .claimsOn(status.devices.filter((device) => !tainted.includes(deviceKey(device))))
    .filter((claim) => !view.isCheckClaim(claim) && isIntolerant(claim));
}

export async function findLatePods(
  context: Pick<Sources, 'view' | 'settings' | 'reader'>,
  status: GpuStatus,
): Promise<ClaimedPod[]> {
  const claimed = await readClaimedPods(context.reader, claimsOnNewNames(context, status));
  return claimed.filter(({ pod }) => {
    const scheduled = pod.status?.conditions?.find(({ type }) => type === 'PodScheduled');
    const at = scheduled?.status === 'True' ? scheduled.lastTransitionTime : undefined;
    // The API server keeps whole seconds.
    const isAfterHold = at && msSince(status.outage?.since ?? '', Date.parse(at)) > -SECOND;
    return isAfterHold && msSince(at, clock.now()) < LATE_POD_MS && !hasFinished(pod);
  });
}

function holdAgainstLatePods(
  context: Pick<Sources, 'view' | 'settings'>,
  status: GpuStatus,
): Hold | undefined {
  if (!mayEvictOn(context, status.node)) return undefined;
  const holds = holdsInForce(status).filter(
    (hold) => !isForAttachOrDetach(hold) && isUnderstood(hold) && !isBraked(status.deferred, hold),
  );
  return holds.find(isOfHardware) ?? holds[0];
}

/** The training profile holds for hardware too, such as a link or a fan. */
function isOfHardware(hold: Hold): boolean {
  return isForHardware(hold) || isForProfile(hold);
}
