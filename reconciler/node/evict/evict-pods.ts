import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import type { KubeClient } from '../../../adapters/kube/client.ts';
import { deleteAsDisrupted } from '../../../adapters/kube/pod-removal.ts';
import { clock } from '../../../model/clock.ts';
import { messageOf } from '../../../model/errors.ts';
import type { Notice } from '../../../model/notice.ts';
import { hasFinished, PODS, type Pod } from '../../../model/resources/core.ts';
import type { ResourceClaim } from '../../../model/resources/dra.ts';
import { hasWorkloadIn } from '../../../model/resources/gpu-node.ts';
import { holdsInForce, needsCordon, type GpuStatus } from '../../../model/resources/gpu.ts';
import type { Hold } from '../../../model/resources/hold.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import { listSome } from '../../../model/text.ts';
import { isoTime, msSince } from '../../../model/time.ts';
import { findGroupPods, readClaimedPods, type ClaimedPod } from '../../cache/claim-pods.ts';
import { hasPluginGpus } from '../../cache/isolation.ts';
import { whyAllocationsUnknown, findPluginUsers } from '../../cache/plugin-users.ts';
import type { Sources } from '../../cache/sources.ts';
import type { Context } from '../context.ts';
import { storeStatus, type GpuWithStatus } from '../store-status.ts';
import { isForcing, taintKey } from '../taint/desired-rules.ts';
import { evictsByRule } from '../taint/evict-by-rule.ts';
import { confirmUsers } from './confirm-users.ts';
import { drainPod, hasPassed, type EvictionTiming } from './drain-pod.ts';
import { toleratedMs } from './tolerations.ts';

interface User {
  pod: Pod;
  /** Absent for a device plugin's GPU. */
  claim?: ResourceClaim;
}

interface Eviction extends EvictionTiming {
  status: GpuStatus;
  hold: Hold;
}

/** Removes the pods from a GPU whose hold evicts, and records what keeps any of them there. */
export async function evictPods(
  context: Pick<
    Context,
    'view' | 'settings' | 'reader' | 'podNames' | 'client' | 'events' | 'evictions'
  >,
  gpu: GpuWithStatus,
  requeueAfter: RequeueAfter,
): Promise<GpuWithStatus> {
  const { status } = gpu;
  const evicting = holdsInForce(status).filter(({ evictingSince }) => evictingSince);
  const hold = evicting.find(isForcing) ?? evicting[0];
  if (!hold?.evictingSince) return gpu;

  requeueAfter(context.settings.retryDelay);
  const eviction = { status, hold, startedAt: Date.parse(hold.evictingSince), requeueAfter };
  const message = listSome(await removePods(context, eviction));
  if (message === (status.evictionBlocker?.message ?? '')) return gpu;

  const since = status.evictionBlocker?.since ?? isoTime(clock.now());
  const notices: Notice[] = message
    ? [{ type: 'Warning', reason: 'EvictionBlocked', message }]
    : [];
  return storeStatus(
    context,
    gpu,
    { ...status, evictionBlocker: message ? { message, since } : undefined },
    notices,
  );
}

async function removePods(
  context: Pick<
    Context,
    'view' | 'settings' | 'reader' | 'podNames' | 'client' | 'events' | 'evictions'
  >,
  eviction: Eviction,
): Promise<string[]> {
  const { status, hold } = eviction;
  // Kubernetes evicts most pods for a NoExecute rule by itself, and gets the first turn.
  const isKubernetesFirst =
    isForcing(hold) && !needsCordon(status) && evictsByRule(context, status);
  if (isKubernetesFirst && !hasPassed(context.settings.evictionBackstop, eviction)) return [];

  const blockers: string[] = [];
  for (const { pod, claim } of await findUsers(context, status)) {
    // One pod that an admission policy protects must not shield the others.
    const blocker = await removePod(context, eviction, pod, claim).catch(
      (error) => `cannot be removed: ${messageOf(error)}`,
    );
    if (blocker) blockers.push(`pod ${objectKey(pod.metadata)} ${blocker}`);
  }
  const hasPlugin = hasPluginGpus(context.view, status.node);
  const problem = hasPlugin ? whyAllocationsUnknown(context.view, status.node) : undefined;
  return [...new Set(blockers)].sort().concat(problem ?? []);
}

async function findUsers(
  context: Pick<Context, 'view' | 'reader' | 'podNames' | 'client'>,
  status: GpuStatus,
): Promise<User[]> {
  const users = await findClaimUsers(context, status);
  for (const claim of context.view.claimsOn(status.devices)) {
    const pods = await findGroupPods(context.reader, status.node, claim);
    const isNew = ({ metadata }: Pod) =>
      !users.some(({ pod }) => pod.metadata.uid === metadata.uid);
    users.push(...pods.filter(isNew).map((pod) => ({ pod, claim })));
  }
  const named = (await findPluginUsers(context, status)).flatMap(({ pod }) => pod ?? []);
  const confirmed = await confirmUsers(context, status, named);
  return [...users, ...confirmed.map((pod) => ({ pod }))];
}

/** A pod with adminAccess is a user only while it works on this very GPU. */
async function findClaimUsers(
  { reader, view }: Pick<Sources, 'view' | 'reader'>,
  { node, uuid, devices }: GpuStatus,
): Promise<ClaimedPod[]> {
  // An active check stops by itself, unless it is the GPU's re-test.
  const claims = view.claimsOn(devices).filter((claim) => !view.isCheckClaim(claim));
  const adminClaims = view.adminClaimsOn(devices);
  const holders = view.holdersOf(node, uuid);
  return [
    ...(await readClaimedPods(reader, claims)),
    ...(await readClaimedPods(reader, adminClaims, (pod) => hasWorkloadIn(holders, pod))),
  ];
}

/** Returns what stands in the way, if anything does. */
async function removePod(
  context: Pick<Context, 'settings' | 'client' | 'events' | 'evictions'>,
  eviction: Eviction,
  pod: Pod,
  claim: User['claim'],
): Promise<string | undefined> {
  const { status, hold } = eviction;
  const { deletionTimestamp } = pod.metadata;
  if (deletionTimestamp) {
    const isOverdue = msSince(deletionTimestamp, clock.now()) > 0;
    return isOverdue
      ? `should have ended by ${deletionTimestamp}, and is still terminating`
      : undefined;
  }
  if (hasFinished(pod)) return undefined;
  if (!pod.spec.nodeName) return 'has the GPU reserved, and is not bound yet';

  const message = `GPU ${status.uuid} on ${status.node} is held for ${hold.reason}: ${hold.message}`;
  const obstacle = isForcing(hold)
    ? await force(context.client, eviction, { pod, claim }, message)
    : await drainPod(context, eviction, pod);
  if (obstacle) return obstacle;
  context.evictions[isForcing(hold) ? 'ForceEvict' : 'Drain']++;
  context.events.record(PODS, pod, { type: 'Warning', reason: 'EvictedFromGpu', message });
  return undefined;
}

async function force(
  client: KubeClient,
  eviction: Eviction,
  { pod, claim }: User,
  message: string,
): Promise<string | undefined> {
  const { status, hold, startedAt } = eviction;
  const taint = { key: taintKey(hold), value: hold.reason };
  const tolerated = claim ? toleratedMs(claim, status.devices, taint) : 0;
  if (tolerated === Infinity) return 'tolerates the taint';
  if (!hasPassed(tolerated, eviction))
    return `tolerates the taint until ${isoTime(startedAt + tolerated)}`;
  await deleteAsDisrupted(client, pod, message);
  return undefined;
}
