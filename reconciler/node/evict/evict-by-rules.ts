// Kubernetes deletes a pod within milliseconds of a NoExecute rule, and its Job may count it at once.
// So a rule starts as NoSchedule, and becomes NoExecute once the pods have our condition.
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
import { ensureRule, isInPlace, rulesFor } from '../taint/sync-rules.ts';
import { findClaimUsers } from './find-users.ts';
import {
  CONDITION_WAIT_MS,
  hardwareFaultOn,
  setConditions,
  type PodContext,
} from './pod-conditions.ts';
import { toleratedMs } from './tolerations.ts';

type RuleContext = Pick<Context, 'view' | 'settings' | 'reader'> & PodContext;

export async function evictByRules(context: RuleContext, statuses: GpuStatus[]): Promise<void> {
  const { view, settings } = context;
  for (const status of statuses) {
    const since = holdsInForce(status).find(isForcing)?.evictingSince;
    if (!since) continue;
    const rules = rulesFor(context, status).filter(({ taint }) => taint.effect === 'NoExecute');
    if (!rules[0]) continue;
    const coming = rules.filter((rule) => !isInPlace(rule, view.rules.get(rule.name)));
    const isRulesTurn = msSince(since, clock.now()) < settings.evictionBackstop;
    await blameHardware(context, status, rules[0].taint, isRulesTurn && coming.length > 0);
    // The fleet may have been paused meanwhile.
    if (!mayEvictOn(context, status.node)) return;
    try {
      for (const rule of coming) await ensureRule(context, rule);
    } catch (error) {
      // After that, the next step deletes the pods itself.
      if (isRulesTurn) throw error;
    }
  }
}

async function blameHardware(
  context: RuleContext,
  status: GpuStatus,
  taint: DesiredRule['taint'],
  isRuleComing: boolean,
): Promise<void> {
  const fault = hardwareFaultOn(status);
  if (!fault) return;
  const isLeaving = ({ pod, claim }: ClaimedPod) => {
    if (!pod.spec.nodeName || hasFinished(pod)) return false;
    const isTold = hasCondition(pod, HARDWARE_FAULT_CONDITION);
    if (pod.metadata.deletionTimestamp) return !isTold && isEvictedForDeviceTaint(pod);
    // Kubernetes 1.34 ignores a claim's tolerations. A pod that does stay loses the condition again.
    if (isRuleComing) return true;
    // It may have come before the scheduler saw the taint.
    return !isTold && toleratedMs(claim, status.devices, taint) === 0;
  };
  const reading = findClaimUsers(context, status).catch(() => []);
  const users = await within(CONDITION_WAIT_MS, reading);
  if (users === TIMED_OUT) return;
  await Promise.all(users.filter(isLeaving).map(({ pod }) => setConditions(context, pod, [fault])));
}
