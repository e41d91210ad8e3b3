// Kubernetes deletes a pod within milliseconds of a NoExecute rule, and its Job may count it at once.
// So a rule starts as NoSchedule, and becomes NoExecute once the pods have our condition.
import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { TIMED_OUT, within } from '../../../adapters/timing.ts';
import { clock } from '../../../model/clock.ts';
import {
  HARDWARE_FAULT_CONDITION,
  hasCondition,
  hasFinished,
  isEvictedForDeviceTaint,
} from '../../../model/resources/core.ts';
import { holdsInForce, type GpuStatus } from '../../../model/resources/gpu.ts';
import { msSince } from '../../../model/time.ts';
import type { ClaimedPod } from '../../cache/claim-pods.ts';
import { mayEvictOn } from '../../cache/settings-of.ts';
import type { Context } from '../context.ts';
import { isForcing, type DesiredRule } from '../taint/desired-rules.ts';
import { schedulerWaitMs } from '../taint/enforcement.ts';
import { ensureRule, isInPlace, rulesFor } from '../taint/sync-rules.ts';
import { findClaimUsers } from './find-users.ts';
import {
  CONDITION_WAIT_MS,
  hardwareFaultOn,
  setConditions,
  type PodContext,
} from './pod-conditions.ts';
import { toleratedMs } from './tolerations.ts';

type RuleContext = Pick<Context, 'view' | 'settings' | 'reader' | 'ages'> & PodContext;

interface RuleEviction {
  status: GpuStatus;
  since: string;
  taint: DesiredRule['taint'];
  /** The rules that are still NoSchedule. */
  coming: DesiredRule[];
}

export async function evictByRules(
  context: RuleContext,
  statuses: GpuStatus[],
  requeueAfter: RequeueAfter,
): Promise<void> {
  const evictions = statuses
    .flatMap((status) => evictionFrom(context, status) ?? [])
    .filter(({ status, coming }) => {
      // Old evidence evicts no later pod, but the rule would evict a replacement that slipped in.
      const waitMs = status.unacted && coming.length > 0 ? schedulerWaitMs(context, status) : 0;
      if (waitMs > 0) requeueAfter(waitMs);
      return waitMs <= 0;
    });
  if (evictions.length === 0) return;
  // For all GPUs before the first rule, since one pod may have several.
  const found = await Promise.all(evictions.map((eviction) => findPodsToTell(context, eviction)));
  const byPod = new Map(found.flat().map((one) => [one.pod.metadata.uid, one]));
  await Promise.all(
    [...byPod.values()].map(({ pod, fault }) => setConditions(context, pod, [fault])),
  );
  for (const eviction of evictions) await startEvicting(context, eviction);
}

function evictionFrom(context: RuleContext, status: GpuStatus): RuleEviction | undefined {
  const since = holdsInForce(status).find(isForcing)?.evictingSince;
  if (!since) return undefined;
  const rules = rulesFor(context, status).filter(({ taint }) => taint.effect === 'NoExecute');
  const coming = rules.filter((rule) => !isInPlace(rule, context.view.rules.get(rule.name)));
  return rules[0] && { status, since, taint: rules[0].taint, coming };
}

async function findPodsToTell(context: RuleContext, { status, taint, coming }: RuleEviction) {
  const fault = hardwareFaultOn(status);
  if (!fault) return [];
  const isLeaving = ({ pod, claim }: ClaimedPod) => {
    if (!pod.spec.nodeName || hasFinished(pod)) return false;
    const isTold = hasCondition(pod, HARDWARE_FAULT_CONDITION);
    if (pod.metadata.deletionTimestamp) return !isTold && isEvictedForDeviceTaint(pod);
    // Kubernetes 1.34 ignores a claim's tolerations. A pod that does stay loses the condition again.
    if (coming.length > 0) return true;
    // It may have come before the scheduler saw the taint.
    return !isTold && toleratedMs(claim, status.devices, taint) === 0;
  };
  const reading = findClaimUsers(context, status).catch(() => []);
  const users = await within(CONDITION_WAIT_MS, reading);
  return users === TIMED_OUT ? [] : users.filter(isLeaving).map(({ pod }) => ({ pod, fault }));
}

async function startEvicting(context: RuleContext, { status, since, coming }: RuleEviction) {
  const { view, settings } = context;
  const { node, uuid } = status;
  try {
    for (const rule of coming) {
      // While the pods were told, the fleet may have been paused, or the name passed to another GPU.
      if (!mayEvictOn(context, node) || view.published(node).namesAnother(rule.device, uuid))
        return;
      await ensureRule(context, rule);
    }
  } catch (error) {
    // After that time, the next step deletes the pods itself.
    if (msSince(since, clock.now()) < settings.evictionBackstop) throw error;
  }
}
