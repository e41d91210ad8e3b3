import { PODS, type Pod } from '../../model/resources/core.ts';
import { objectPath, type KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

/** Asks the Eviction API, and returns its reason if it refuses. */
export async function evictPod(
  client: KubeClient,
  pod: Pod,
  { dryRun = false } = {},
): Promise<string | undefined> {
  const { name, namespace, uid } = pod.metadata;
  try {
    await client.transport.json({
      method: 'POST',
      path: objectPath(PODS, 'v1', { name, namespace, subresource: 'eviction' }),
      query: { dryRun: dryRun ? 'All' : undefined },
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
