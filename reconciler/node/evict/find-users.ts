// The pods that an eviction from a GPU has to remove.
import type { Pod } from '../../../model/resources/core.ts';
import type { ResourceClaim } from '../../../model/resources/dra.ts';
import { hasWorkloadIn } from '../../../model/resources/gpu-node.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { findGroupPods, readClaimedPods, type ClaimedPod } from '../../cache/claim-pods.ts';
import { findPluginUsers } from '../../cache/plugin-users.ts';
import type { Sources } from '../../cache/sources.ts';
import type { Context } from '../context.ts';
import { confirmUsers } from './confirm-users.ts';

export interface User {
  pod: Pod;
  /** Absent for a device plugin's GPU. */
  claim?: ResourceClaim;
}

export async function findUsers(
  context: Pick<Context, 'view' | 'reader' | 'podNames' | 'client'>,
  status: GpuStatus,
): Promise<User[]> {
  const claimed = await findClaimUsers(context, status);
  const named = (await findPluginUsers(context, status)).flatMap(({ pod }) => pod ?? []);
  const confirmed = await confirmUsers(context, status, named);
  return [...claimed, ...confirmed.map((pod) => ({ pod }))];
}

/** A pod with adminAccess is a user only while it works on this very GPU. */
export async function findClaimUsers(
  { reader, view }: Pick<Sources, 'view' | 'reader'>,
  { node, uuid, devices }: GpuStatus,
): Promise<ClaimedPod[]> {
  // An active check stops by itself, unless it is the GPU's re-test.
  const claims = view.claimsOn(devices).filter((claim) => !view.isCheckClaim(claim));
  const adminClaims = view.adminClaimsOn(devices);
  const holders = view.holdersOf(node, uuid);
  const users = [
    ...(await readClaimedPods(reader, claims)),
    ...(await readClaimedPods(reader, adminClaims, (pod) => hasWorkloadIn(holders, pod))),
  ];
  for (const claim of view.claimsOn(devices)) {
    const pods = await findGroupPods(reader, node, claim);
    const isNew = ({ metadata }: Pod) =>
      !users.some(({ pod }) => pod.metadata.uid === metadata.uid);
    users.push(...pods.filter(isNew).map((pod) => ({ pod, claim })));
  }
  return users;
}
