import { evictPod } from '../../../adapters/kube/pod-removal.ts';
import { clock } from '../../../model/clock.ts';
import { messageOf } from '../../../model/errors.ts';
import { NAMESPACES, type Pod } from '../../../model/resources/core.ts';
import { isoTime, parseDuration } from '../../../model/time.ts';
import type { Context } from '../context.ts';
import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import {
  setConditions,
  withdrawIfStayed,
  type PodCondition,
  type PodContext,
} from './pod-conditions.ts';

const FINISH_WITHIN_ANNOTATION = 'gpuwarden.dev/finish-within';

export interface EvictionTiming {
  /** When the evicting began. */
  startedAt: number;
  requeueAfter: RequeueAfter;
}

/** Evicts a pod once it has had the time that it asks for. Returns what stands in the way. */
export async function drainPod(
  context: Pick<Context, 'settings'> & PodContext,
  timing: EvictionTiming,
  pod: Pod,
  fault: PodCondition | undefined,
): Promise<string | undefined> {
  const { client, settings } = context;
  const asked =
    pod.metadata.annotations?.[FINISH_WITHIN_ANNOTATION] ??
    (await client.get(NAMESPACES, { name: pod.metadata.namespace ?? '' }))?.metadata.annotations?.[
      FINISH_WITHIN_ANNOTATION
    ];
  // Someone who asks for time but mistypes it still wants time.
  const askedMs = asked === undefined ? 0 : (parseDuration(asked.trim()) ?? Infinity);
  const grantedMs = Math.min(askedMs, settings.maxFinishTime);
  if (!hasPassed(grantedMs, timing)) {
    const note =
      askedMs === Infinity ? ` (${FINISH_WITHIN_ANNOTATION} is not a duration such as 2h)` : '';
    return `may finish until ${isoTime(timing.startedAt + grantedMs)}${note}`;
  }
  const refusal = await (fault ? evictForFault(context, pod, fault) : evictPod(client, pod));
  return refusal && `cannot be evicted: ${refusal}`;
}

/** The dry run spares a pod that a PodDisruptionBudget keeps for days two writes at each try. */
async function evictForFault(context: PodContext, pod: Pod, fault: PodCondition) {
  const { client } = context;
  const mayBeRefused = await evictPod(client, pod, { dryRun: true }).catch(messageOf);
  if (mayBeRefused) {
    // A webhook may refuse each dry run, or move the workload only for a real eviction.
    const refusal = await evictPod(client, pod);
    if (!refusal) await setConditions(context, pod, [fault]);
    return refusal;
  }
  await setConditions(context, pod, [fault]);
  try {
    const refusal = await evictPod(client, pod);
    if (refusal) await withdrawIfStayed(context, pod);
    return refusal;
  } catch (error) {
    await withdrawIfStayed(context, pod);
    throw error;
  }
}

export function hasPassed(waitMs: number, { startedAt, requeueAfter }: EvictionTiming): boolean {
  const remainingMs = startedAt + waitMs - clock.now();
  if (remainingMs > 0) requeueAfter(remainingMs);
  return remainingMs <= 0;
}
