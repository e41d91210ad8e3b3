import { PODS, type Pod } from '../../../model/resources/core.ts';
import {
  DELETION_REASON,
  setConditions,
  withdrawIfStayed,
  type PodCondition,
  type PodContext,
} from './pod-conditions.ts';

/** Deletes a pod as Kubernetes does for a device taint, so that one podFailurePolicy fits both. */
export async function deleteAsDisrupted(
  context: PodContext,
  pod: Pod,
  message: string,
  further: (PodCondition | undefined)[],
): Promise<void> {
  const disruption = { type: 'DisruptionTarget', reason: DELETION_REASON, message };
  await setConditions(context, pod, [disruption, ...further.flatMap((one) => one ?? [])]);
  try {
    await context.client.delete(PODS, pod.metadata);
  } catch (error) {
    await withdrawIfStayed(context, pod);
    throw error;
  }
}
