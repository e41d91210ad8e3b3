// What a pod is told before it is removed. A Job's podFailurePolicy matches a condition's type, and
// never its reason, so each cause has a type of its own.
import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import type { KubeClient } from '../../../adapters/kube/client.ts';
import { patchConditions, removalOf } from '../../../adapters/kube/conditions.ts';
import { hasStatus } from '../../../adapters/kube/errors.ts';
import { TIMED_OUT, within } from '../../../adapters/timing.ts';
import { clock } from '../../../model/clock.ts';
import { messageOf } from '../../../model/errors.ts';
import {
  HARDWARE_FAULT_CONDITION,
  hasFinished,
  PODS,
  type Pod,
} from '../../../model/resources/core.ts';
import { holdsInForce, type GpuStatus } from '../../../model/resources/gpu.ts';
import { isForHardware, type Hold } from '../../../model/resources/hold.ts';
import { plainLine } from '../../../model/text.ts';
import { DAY, isoTime, msSince, SECOND } from '../../../model/time.ts';
import type { Context } from '../context.ts';
import { isForcing } from '../taint/desired-rules.ts';

export const DELETION_REASON = 'DeletionByGpuwarden';

/** How long a removal waits for the pod's conditions. */
export const CONDITION_WAIT_MS = 3 * SECOND;

export type PodContext = Pick<Context, 'client' | 'events' | 'mayHavePodConditions'>;

export interface PodCondition {
  type: string;
  reason: string;
  message: string;
}

export function describeHold({ uuid, node }: GpuStatus, { reason, message }: Hold): string {
  return `GPU ${uuid} on ${node} is held for ${reason}: ${message}`;
}

/** For the GPU's pods, if a fault of the hardware is among the holds that remove them. */
export function hardwareFaultOn(status: GpuStatus): PodCondition | undefined {
  const hold = holdsInForce(status).find((hold) => hold.evictingSince && isForHardware(hold));
  return hold && hardwareFault(hold.reason, describeHold(status, hold));
}

export function hardwareFault(reason: Hold['reason'], message: string): PodCondition {
  return { type: HARDWARE_FAULT_CONDITION, reason, message };
}

/** Never throws, and never takes long: a pod has to leave a bad GPU even if it cannot be told why. */
export async function setConditions(context: PodContext, pod: Pod, wanted: PodCondition[]) {
  const { client, events, mayHavePodConditions } = context;
  mayHavePodConditions.set(pod.spec.nodeName ?? '', true);
  const lastTransitionTime = isoTime(clock.now());
  const conditions = wanted.map((condition) => ({
    ...condition,
    ...{ status: 'True', message: plainLine(condition.message, 1000), lastTransitionTime },
  }));
  const patch = () =>
    patchConditions(client, PODS, pod, { metadata: { uid: pod.metadata.uid }, conditions });
  const written = patch()
    .catch((error: unknown) => (hasStatus(error, 404, 409) ? undefined : patch()))
    .then(() => undefined, messageOf);
  const problem = await within(CONDITION_WAIT_MS, written);
  if (problem === undefined) return;
  const types = wanted.map(({ type }) => type).join(', ');
  const why = problem === TIMED_OUT ? 'the API server did not answer in time' : problem;
  const message = `Could not set ${types} on the pod: ${why}`;
  events.record(PODS, pod, { type: 'Warning', reason: 'ConditionNotSet', message });
}

/**
 * Takes our conditions off the pods that have stayed after all, or a later crash would be blamed on
 * the hardware. It comes after a pass's removals, and holds up nothing if it fails.
 */
export async function withdrawConditions(
  context: Pick<Context, 'view' | 'settings'> & PodContext,
  node: string,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { client, view, settings, mayHavePodConditions } = context;
  const gpus = view.gpusOn(node);
  if (!(mayHavePodConditions.get(node) ?? gpus.some(hasEvictedLately))) return;

  const isRuleEvicting = gpus.flatMap(holdsInForce).some(isForcing);
  // The API server keeps whole seconds.
  const ruleWaitMs = Math.max(settings.evictionBackstop, CONDITION_WAIT_MS) + SECOND;
  const pods = await listStayedPods(client, node).catch(() => undefined);
  let areAllGone = pods !== undefined;
  for (const pod of pods ?? []) {
    const setAt = ownConditionsOf(pod)[0]?.lastTransitionTime ?? '';
    const remainingMs = isRuleEvicting ? ruleWaitMs - msSince(setAt, clock.now()) : 0;
    if (remainingMs > 0) requeueAfter(remainingMs);
    else if (await withdraw(context, pod)) continue;
    else requeueAfter(settings.retryDelay);
    areAllGone = false;
  }
  mayHavePodConditions.set(node, !areAllGone);
}

/** For a pod whose removal has just failed. That may have landed all the same, so it is read again. */
export async function withdrawIfStayed(context: PodContext, { metadata }: Pod): Promise<void> {
  const pod = await context.client.get(PODS, metadata).catch(() => undefined);
  if (pod && hasStayedWithConditions(pod)) await withdraw(context, pod);
}

/** Returns whether it worked. */
function withdraw({ client }: PodContext, pod: Pod): Promise<boolean> {
  return removeOwnConditions(client, pod).then(
    () => true,
    () => false,
  );
}

/** It fails if the pod has changed, since that may be its deletion. */
export function removeOwnConditions(client: KubeClient, pod: Pod): Promise<Pod> {
  const metadata = { resourceVersion: pod.metadata.resourceVersion };
  const conditions = ownConditionsOf(pod).map(removalOf);
  return patchConditions(client, PODS, pod, { metadata, conditions });
}

/** A node's pods that have a condition of ours, and are not being removed. */
export async function listStayedPods(client: KubeClient, node: string): Promise<Pod[]> {
  const pods = await client.list(PODS, { fieldSelector: `spec.nodeName=${node}` });
  return pods.filter(hasStayedWithConditions);
}

/** The controller before this one may have stopped between a condition and the removal. */
export function hasEvictedLately({ lastEvictionAt, holds }: GpuStatus): boolean {
  const isRecent = lastEvictionAt !== undefined && msSince(lastEvictionAt, clock.now()) < DAY;
  return isRecent || holds.some(({ evictingSince }) => evictingSince);
}

function hasStayedWithConditions(pod: Pod): boolean {
  return !pod.metadata.deletionTimestamp && !hasFinished(pod) && ownConditionsOf(pod).length > 0;
}

function ownConditionsOf({ status }: Pod) {
  return (status?.conditions ?? []).filter(
    ({ type, reason }) => type === HARDWARE_FAULT_CONDITION || reason === DELETION_REASON,
  );
}
