// The scheduler checks no taint for a claim that is allocated already. So a pod that replaces an
// evicted one joins the claim, on the same GPU, and keeps it allocated. Only a cordon stops that.
import { evicts } from '../../../model/health.ts';
import { groupsOfClaim, type ResourceClaim } from '../../../model/resources/dra.ts';
import { holdsInForce, type GpuStatus } from '../../../model/resources/gpu.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import { readClaimedPods } from '../../cache/claim-pods.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { Sources } from '../../cache/sources.ts';
import { isForcing, taintKey } from '../taint/desired-rules.ts';
import { claimsOnNewNames, findLatePods } from './late-pods.ts';
import { toleratedMs } from './tolerations.ts';

/** Kubernetes puts these on the claims that it makes for one pod. */
const OF_ONE_POD = [
  'resource.kubernetes.io/pod-claim-name',
  'resource.kubernetes.io/extended-resource-claim',
];

const isNamed = ({ metadata }: ResourceClaim) =>
  !OF_ONE_POD.some((key) => metadata.annotations?.[key] !== undefined);

/** Whether a cordon that was placed for such a claim is still needed. */
export function hasNamedClaimToFree(
  context: Pick<Sources, 'view' | 'settings'>,
  status: GpuStatus,
): boolean {
  return [...claimsToEmpty(context.view, status), ...claimsOnNewNames(context, status)].some(
    isNamed,
  );
}

/** Why the node needs a cordon before the GPU's pods go, if it does. */
export async function explainNamedClaim(
  context: Pick<Sources, 'view' | 'settings' | 'reader'>,
  status: GpuStatus,
): Promise<string | undefined> {
  const evictingSince = holdsInForce(status).find((hold) => hold.evictingSince)?.evictingSince;
  const claims = evictingSince ? claimsToEmpty(context.view, status).filter(isNamed) : [];
  const ofGroup = claims.find((claim) => groupsOfClaim(claim).length > 0);
  // A look-up that fails must not keep the rule from being written.
  const pods = await Promise.all([
    readClaimedPods(context.reader, claims),
    findLatePods(context, status),
  ]).catch(() => []);
  const replaced = pods.flat().find(({ pod: { metadata }, claim }) => {
    const isReplacement = Date.parse(metadata.creationTimestamp) > Date.parse(evictingSince ?? '');
    return isNamed(claim) && (isReplacement || (metadata.ownerReferences ?? []).length > 0);
  });
  const claim = ofGroup ?? replaced?.claim;
  return (
    claim &&
    `New pods would join the claim ${objectKey(claim.metadata)} on ${status.uuid}, which is held for ${status.reason}. The cordon goes once that claim is free`
  );
}

function claimsToEmpty(view: ClusterView, status: GpuStatus): ResourceClaim[] {
  const hold = holdsInForce(status).find(({ action }) => evicts(action));
  if (!hold) return [];
  const taint = { key: taintKey(hold), value: hold.reason };
  const mayStay = (claim: ResourceClaim) =>
    isForcing(hold) && toleratedMs(claim, status.devices, taint) === Infinity;
  return view
    .claimsOn(status.devices)
    .filter((claim) => !view.isCheckClaim(claim) && !mayStay(claim));
}
