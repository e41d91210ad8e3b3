import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { PODS } from '../../../model/resources/core.ts';
import { hasHold, type GpuStatus } from '../../../model/resources/gpu.ts';
import { findDeferral } from '../../../model/resources/hold.ts';
import { plainLine } from '../../../model/text.ts';
import { mayEvictOn } from '../../cache/settings-of.ts';
import type { Context } from '../context.ts';
import { deleteAsDisrupted } from '../evict/delete-pod.ts';
import { DELETION_REASON, hardwareFault, type PodContext } from '../evict/pod-conditions.ts';
import { isEnforced, schedulerWaitMs } from '../taint/enforcement.ts';

const STUCK_POD_CONDITION = 'GpuPrepareFailed';

/** Only once the scheduler honours the hold, or the pod's successor would get the same GPU. */
export async function removeStuckPods(
  context: Pick<Context, 'view' | 'settings' | 'ages' | 'evictions' | 'stuckPods'> & PodContext,
  node: string,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { view, events, evictions } = context;
  if (!mayEvictOn(context, node)) return;
  for (const { pod, uuids, cause, error } of context.stuckPods.on(node)) {
    const held = uuids
      .flatMap((uuid) => view.gpuOn(node, uuid) ?? [])
      .filter((gpu) => isHeldForIt(gpu) && isEnforced(context, gpu));
    if (cause !== 'Device' || held.length === 0 || held.length < uuids.length) continue;
    const remainingMs = Math.max(...held.map((gpu) => schedulerWaitMs(context, gpu)));
    if (remainingMs > 0) {
      requeueAfter(remainingMs);
      continue;
    }
    const message = plainLine(
      `GPU ${uuids.join(', ')} on ${node} cannot be prepared: ${error}`,
      1000,
    );
    await deleteAsDisrupted(context, pod, message, [
      { type: STUCK_POD_CONDITION, reason: DELETION_REASON, message },
      hardwareFault('PrepareFailed', message),
    ]);
    evictions.StuckPod++;
    events.record(PODS, pod, { type: 'Warning', reason: 'EvictedFromGpu', message });
  }
}

function isHeldForIt(gpu: GpuStatus): boolean {
  return hasHold(gpu, 'PrepareFailed') && !findDeferral(gpu.deferred, 'PrepareFailed', 'Silenced');
}
