import { clock } from '../../model/clock.ts';
import { PODS, type Pod } from '../../model/resources/core.ts';
import { isoTime } from '../../model/time.ts';
import { objectPath, type KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

/** Asks the Eviction API, and returns its reason if it refuses. */
export async function evictPod(client: KubeClient, pod: Pod): Promise<string | undefined> {
  const { name, namespace, uid } = pod.metadata;
  try {
    await client.transport.json({
      method: 'POST',
      path: objectPath(PODS, 'v1', { name, namespace, subresource: 'eviction' }),
      body: {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name, namespace },
        deleteOptions: { preconditions: { uid } },
      },
      throttleIsFinal: true,
    });
  } catch (error) {
    // 500 is the answer for a pod that several budgets cover.
    if (hasStatus(error, 429, 500)) return error.message;
    if (!hasStatus(error, 404, 409)) throw error;
  }
  return undefined;
}

/** Deletes a pod as Kubernetes does for a device taint, so that one podFailurePolicy fits both. */
export async function deleteAsDisrupted(
  client: KubeClient,
  pod: Pod,
  message: string,
  furtherCondition?: string,
): Promise<void> {
  const { name, namespace, uid } = pod.metadata;
  const condition = {
    type: 'DisruptionTarget',
    status: 'True',
    reason: 'DeletionByGpuwarden',
    message,
    lastTransitionTime: isoTime(clock.now()),
  };
  const further = furtherCondition ? [{ ...condition, type: furtherCondition }] : [];
  try {
    await client.transport.json({
      method: 'PATCH',
      path: objectPath(PODS, 'v1', { name, namespace, subresource: 'status' }),
      contentType: 'application/strategic-merge-patch+json',
      body: { metadata: { uid }, status: { conditions: [condition, ...further] } },
    });
  } catch (error) {
    if (!hasStatus(error, 404, 409)) throw error;
  }
  await client.delete(PODS, pod.metadata);
}
