import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import { messageOf } from '../../../model/errors.ts';
import type { Notice } from '../../../model/notice.ts';
import { hasFinished, PODS } from '../../../model/resources/core.ts';
import { holdsInForce, needsCordon, type GpuStatus } from '../../../model/resources/gpu.ts';
import type { Hold } from '../../../model/resources/hold.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import { listSome } from '../../../model/text.ts';
import { isoTime, msSince, SECOND } from '../../../model/time.ts';
import { hasPluginGpus } from '../../cache/isolation.ts';
import { whyAllocationsUnknown } from '../../cache/plugin-users.ts';
import type { Context } from '../context.ts';
import { storeStatus, type GpuWithStatus } from '../store-status.ts';
import { isForcing, taintKey } from '../taint/desired-rules.ts';
import { evictsByRule } from '../taint/evict-by-rule.ts';
import { deleteAsDisrupted } from './delete-pod.ts';
import { drainPod, hasPassed, type EvictionTiming } from './drain-pod.ts';
import { findUsers, type User } from './find-users.ts';
import { describeHold, hardwareFaultOn, setConditions, type PodContext } from './pod-conditions.ts';
import { toleratedMs } from './tolerations.ts';

/** Kubernetes times a toleration in whole seconds, so it may end it this much before we do. */
const RULE_LEAD_MS = 2 * SECOND;

type EvictionContext = PodContext &
  Pick<Context, 'view' | 'settings' | 'reader' | 'podNames' | 'evictions'>;

interface Eviction extends EvictionTiming {
  status: GpuStatus;
  hold: Hold;
}

/** Removes the pods from a GPU whose hold evicts, and records what keeps any of them there. */
export async function evictPods(
  context: EvictionContext,
  gpu: GpuWithStatus,
  requeueAfter: RequeueAfter,
): Promise<GpuWithStatus> {
  const { status } = gpu;
  const evicting = holdsInForce(status).filter(({ evictingSince }) => evictingSince);
  const hold = evicting.find(isForcing) ?? evicting[0];
  if (!hold?.evictingSince) return gpu;

  requeueAfter(context.settings.retryDelay);
  const eviction = { status, hold, startedAt: Date.parse(hold.evictingSince), requeueAfter };
  const message = listSome(await removePods(context, eviction));
  if (message === (status.evictionBlocker?.message ?? '')) return gpu;

  const since = status.evictionBlocker?.since ?? isoTime(clock.now());
  const notices: Notice[] = message
    ? [{ type: 'Warning', reason: 'EvictionBlocked', message }]
    : [];
  return storeStatus(
    context,
    gpu,
    { ...status, evictionBlocker: message ? { message, since } : undefined },
    notices,
  );
}

async function removePods(context: EvictionContext, eviction: Eviction): Promise<string[]> {
  const { status, hold } = eviction;
  // Kubernetes evicts most pods for a NoExecute rule by itself, and gets the first turn.
  const isKubernetesFirst =
    isForcing(hold) && !needsCordon(status) && evictsByRule(context, status);
  if (isKubernetesFirst && !hasPassed(context.settings.evictionBackstop, eviction)) return [];

  const blockers: string[] = [];
  for (const user of await findUsers(context, status)) {
    // One pod that an admission policy protects must not shield the others.
    const blocker = await removePod(context, eviction, user).catch(
      (error) => `cannot be removed: ${messageOf(error)}`,
    );
    if (blocker) blockers.push(`pod ${objectKey(user.pod.metadata)} ${blocker}`);
  }
  const hasPlugin = hasPluginGpus(context.view, status.node);
  const problem = hasPlugin ? whyAllocationsUnknown(context.view, status.node) : undefined;
  return [...new Set(blockers)].sort().concat(problem ?? []);
}

/** Returns what stands in the way, if anything does. */
async function removePod(
  context: EvictionContext,
  eviction: Eviction,
  { pod, claim }: User,
): Promise<string | undefined> {
  const { status, hold } = eviction;
  const { deletionTimestamp } = pod.metadata;
  if (deletionTimestamp) {
    const isOverdue = msSince(deletionTimestamp, clock.now()) > 0;
    return isOverdue
      ? `should have ended by ${deletionTimestamp}, and is still terminating`
      : undefined;
  }
  if (hasFinished(pod)) return undefined;
  if (!pod.spec.nodeName) return 'has the GPU reserved, and is not bound yet';

  const message = describeHold(status, hold);
  const obstacle = isForcing(hold)
    ? await force(context, eviction, { pod, claim }, message)
    : await drainPod(context, eviction, pod, hardwareFaultOn(status));
  if (obstacle) return obstacle;
  context.evictions[isForcing(hold) ? 'ForceEvict' : 'Drain']++;
  context.events.record(PODS, pod, { type: 'Warning', reason: 'EvictedFromGpu', message });
  return undefined;
}

async function force(
  context: PodContext,
  eviction: Eviction,
  { pod, claim }: User,
  message: string,
): Promise<string | undefined> {
  const { status, hold, startedAt } = eviction;
  const taint = { key: taintKey(hold), value: hold.reason };
  const tolerated = claim ? toleratedMs(claim, status.devices, taint) : 0;
  if (tolerated === Infinity) return 'tolerates the taint';
  const fault = hardwareFaultOn(status);
  if (!hasPassed(tolerated, eviction)) {
    if (fault && hasPassed(tolerated - RULE_LEAD_MS, eviction))
      await setConditions(context, pod, [fault]);
    return `tolerates the taint until ${isoTime(startedAt + tolerated)}`;
  }
  await deleteAsDisrupted(context, pod, message, [fault]);
  return undefined;
}
