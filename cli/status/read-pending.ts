import type { KubeClient, Scope } from '../../adapters/kube/client.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { isPending, lastTold, pendingOf, type Pending } from '../../model/pending-pod.ts';
import { EVENTS, usesClaim, type Pod } from '../../model/resources/core.ts';
import { podsOfClaim, RESOURCE_CLAIMS } from '../../model/resources/dra.ts';
import type { KubeObject, ResourceKind } from '../../model/resources/metadata.ts';

/** Says that a kind cannot be read. The answer then does without it. */
export type LeaveOut = (kind: string) => (error: unknown) => undefined;

const OWN_POD_EVENTS = 'source=gpuwarden,involvedObject.kind=Pod';

/** What each of these pods that has no node waits for. */
export async function readPending(
  client: KubeClient,
  pods: Pod[],
  leaveOut: LeaveOut,
): Promise<Map<Pod, Pending>> {
  const list = async <T extends KubeObject>(kind: ResourceKind<T>, scope: Scope) =>
    (await listIfServed(client, kind, scope, () => undefined).catch(leaveOut(kind.plural))) ?? [];
  const unbound = pods.filter(isPending);
  const found = new Map<Pod, Pending>();
  for (const namespace of new Set(unbound.map(({ metadata }) => metadata.namespace))) {
    const [claims, events] = await Promise.all([
      list(RESOURCE_CLAIMS, { namespace }),
      list(EVENTS, { namespace, fieldSelector: OWN_POD_EVENTS }),
    ]);
    for (const pod of unbound.filter(({ metadata }) => metadata.namespace === namespace)) {
      const { uid } = pod.metadata;
      // The scheduler makes a claim of its own for an extended resource.
      const own = claims.filter(
        (claim) =>
          usesClaim(pod, claim.metadata.name) || podsOfClaim(claim).some((one) => one.uid === uid),
      );
      const told = lastTold(events.filter(({ involvedObject }) => involvedObject.uid === uid));
      found.set(pod, pendingOf(pod, own, told));
    }
  }
  return found;
}
