import { hasFinished, PODS, usesClaim, type Pod } from '../../model/resources/core.ts';
import { groupsOfClaim, type ResourceClaim } from '../../model/resources/dra.ts';
import type { Context } from '../context.ts';

/** The pods on a node that have a claim by way of a PodGroup. Only they themselves say so. */
export async function findGroupPods(
  { client }: Context,
  node: string,
  claim: ResourceClaim,
): Promise<Pod[]> {
  if (groupsOfClaim(claim).length === 0) return [];
  const { name, namespace } = claim.metadata;
  const pods = await client.list(PODS, { namespace, fieldSelector: `spec.nodeName=${node}` });
  return pods.filter((pod) => usesClaim(pod, name) && !hasFinished(pod));
}
