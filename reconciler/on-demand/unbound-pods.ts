import type { PodWait } from '../../model/on-demand.ts';
import { isPending, pendingOf, type UnboundPod } from '../../model/pending-pod.ts';
import type { ClusterView } from '../cache/cluster-view.ts';

/** For the status page. A standby has no `waits`, and knows only what the claims say. */
export function unboundPodsIn(view: ClusterView, waits: PodWait[] = []): UnboundPod[] {
  const told = new Map(waits.map(({ uid, cause, message }) => [uid, { cause, message }]));
  return view.unboundPods.all().flatMap((pod) => {
    const { namespace = '', name, uid, creationTimestamp, ownerReferences = [] } = pod.metadata;
    const claims = view.claimsOf(pod);
    if (!isPending(pod) || (claims.length === 0 && !told.has(uid))) return [];
    const pending = pendingOf(pod, claims, told.get(uid));
    return { namespace, name, owners: ownerReferences, createdAt: creationTimestamp, pending };
  });
}
