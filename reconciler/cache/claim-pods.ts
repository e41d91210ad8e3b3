import type { KubeReader } from '../../adapters/kube/client.ts';
import { hasFinished, PODS, usesClaim, type Pod } from '../../model/resources/core.ts';
import {
  groupsOfClaim,
  podsOfClaim,
  type PodReference,
  type ResourceClaim,
} from '../../model/resources/dra.ts';

/** The pods on a node that have a claim by way of a PodGroup. The claim does not list them. */
export async function findGroupPods(
  reader: KubeReader,
  node: string,
  claim: ResourceClaim,
): Promise<Pod[]> {
  if (groupsOfClaim(claim).length === 0) return [];
  const { name, namespace } = claim.metadata;
  const pods = await reader.list(PODS, { namespace, fieldSelector: `spec.nodeName=${node}` });
  return pods.filter((pod) => usesClaim(pod, name) && !hasFinished(pod));
}

export interface ClaimedPod {
  pod: Pod;
  claim: ResourceClaim;
}

/** Reads the pods that these claims are reserved for, and leaves out those that have gone. */
export async function readClaimedPods(
  reader: KubeReader,
  claims: ResourceClaim[],
  isWanted: (pod: PodReference) => boolean = () => true,
): Promise<ClaimedPod[]> {
  const found: ClaimedPod[] = [];
  for (const claim of claims) {
    for (const reference of podsOfClaim(claim).filter(isWanted)) {
      const pod = await reader.get(PODS, reference);
      if (pod?.metadata.uid === reference.uid) found.push({ pod, claim });
    }
  }
  return found;
}
