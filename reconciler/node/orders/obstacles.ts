import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import {
  groupsOfClaim,
  occupiedDevices,
  podsOfClaim,
  type ResourceClaim,
} from '../../../model/resources/dra.ts';
import { isPresent, type Order } from '../../../model/resources/gpu-node.ts';
import {
  deviceKey,
  holdsInForce,
  needsCordon,
  type GpuStatus,
} from '../../../model/resources/gpu.ts';
import type { Hold } from '../../../model/resources/hold.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import type { WAIT_STEPS } from '../../../model/resources/repair.ts';
import { sameJson } from '../../../model/same-json.ts';
import { listSome } from '../../../model/text.ts';
import { findGroupPods } from '../../cache/claim-pods.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import { findUnplacedInitUsers } from '../../cache/init-users.ts';
import { gpuResourcesOn } from '../../cache/isolation.ts';
import { whyAllocationsUnknown, findPluginUsers } from '../../cache/plugin-users.ts';
import type { Sources } from '../../cache/sources.ts';
import { isEnforced, schedulerWaitMs, schedulingFieldsOfNode } from '../taint/enforcement.ts';

export interface Obstacle {
  step: (typeof WAIT_STEPS)[number];
  message: string;
  /** False for a wait that ends by itself within seconds. */
  isBlocker: boolean;
}

export interface Subject {
  node: string;
  uuid: string;
  /** Whose hold has to be in force. */
  owner: Hold['owner'];
}

const blocked = (step: Obstacle['step'], message: string): Obstacle => ({
  step,
  message,
  isBlocker: true,
});
const waiting = (message: string): Obstacle => ({
  step: 'WaitForTaint',
  message,
  isBlocker: false,
});

/** A rescan takes nothing from anyone, and a reboot follows a drain of the whole node. */
export function takesGpuAway(action: Order['action']): boolean {
  return action === 'Reset' || action === 'Remove';
}

/**
 * What still forbids a reset or removal, going by the caches: the hold has to be stored, its rules
 * or cordon known to the scheduler, and the GPU free of allocations and of processes.
 */
export async function findObstacle(
  context: Pick<Sources, 'view' | 'settings' | 'reader' | 'podNames' | 'ages'>,
  subject: Subject,
  requeueAfter: RequeueAfter,
): Promise<Obstacle | undefined> {
  return findSilentAgent(context.view, subject.node) ?? findGpuUse(context, subject, requeueAfter);
}

/** The same for a node whose agent need not be there. */
export async function findGpuUse(
  context: Pick<Sources, 'view' | 'settings' | 'reader' | 'podNames' | 'ages'>,
  subject: Subject,
  requeueAfter: RequeueAfter,
): Promise<Obstacle | undefined> {
  const { view } = context;
  const { node, uuid } = subject;
  // A GPU that the driver has not named cannot be published, and the agent looks for its holders.
  if (!uuid) return undefined;
  const reported = view.liveReport(node)?.gpus.find((gpu) => gpu.uuid === uuid);
  const isOnHost = reported !== undefined && isPresent(reported);
  const status = view.gpu(uuid)?.status;
  // It has left the node already, and has no name there under which it could be allocated.
  if (status && (status.retiredAt || status.node !== node) && !isOnHost) return undefined;
  if (status?.node !== node || !holdsInForce(status).some(({ owner }) => owner === subject.owner)) {
    return waiting('the hold is being stored');
  }

  const obstacle =
    missingEnforcement(context, status, isOnHost) ??
    activeCheck(view, status) ??
    (await idleGroup(context, status, requeueAfter)) ??
    allocation(describeClaims(view.claimsOn(status.devices)), status) ??
    (await pluginAllocation(context, status, requeueAfter));
  if (obstacle) return obstacle;

  const vendor = view.vendorOf(node);
  const others = (reported?.holders ?? []).filter((holder) => !vendor.isPausableDaemon(holder));
  await context.podNames.learn(node, others);
  const holders = others.filter(
    (holder) => !(vendor.isMonitorInPod(holder) && context.podNames.isOfDaemonSet(holder)),
  );
  // Last, since a restart starts this wait again, and must not reset a blocked step's time.
  if (holders.length === 0) return schedulerWait(context, status, requeueAfter);
  const file = reported?.minor === undefined ? 'the GPU' : vendor.deviceFile(reported.minor);
  return blocked('WaitForHolders', `${file} is held by ${context.podNames.describe(holders)}`);
}

export function findSilentAgent(view: ClusterView, node: string): Obstacle | undefined {
  if (!view.nodes.get(node)) return blocked('WaitForAgent', `the Node ${node} does not exist`);
  return view.liveReport(node)
    ? undefined
    : blocked('WaitForAgent', `the agent on ${node} is silent`);
}

export function findDriverUpgrade(view: ClusterView, node: string): Obstacle | undefined {
  const step = view.driverUpgradeStep(node);
  if (!step) return undefined;
  const { name, activityAt } = view.vendorOf(node).operator;
  return blocked('WaitForAgent', `${name} is ${activityAt(step)} on ${node} (${step})`);
}

/** The last look before acting. It asks the API server, since a cache is always a moment behind. */
export async function findObstacleAfresh(
  { freshClaims, view, settings }: Pick<Sources, 'view' | 'settings' | 'freshClaims'>,
  { uuid, node }: Subject,
  requeueAfter: RequeueAfter,
): Promise<Obstacle | undefined> {
  const status = view.gpu(uuid)?.status;
  if (status?.node !== node) return undefined;
  if (needsCordon(status) && (await hasNodeChanged(view, node)))
    return waiting('the cordon is being written');
  if (status.devices.length === 0) return undefined;
  const keys = status.devices.map(deviceKey);
  const claims = (await freshClaims.read()).filter((claim) =>
    occupiedDevices(claim).some((device) => keys.includes(deviceKey(device))),
  );
  // The cache has not seen these claims come, so it may not see them go either.
  if (claims.length > 0) requeueAfter(settings.retryDelay);
  return allocation(describeClaims(claims), status);
}

/** A Node that has been deleted and has registered again has no cordon. */
async function hasNodeChanged({ nodes }: ClusterView, name: string): Promise<boolean> {
  const cached = nodes.get(name);
  await nodes.readBack({ name });
  const stored = nodes.get(name);
  return !sameJson(
    cached && schedulingFieldsOfNode(cached),
    stored && schedulingFieldsOfNode(stored),
  );
}

/** Whether the kubelet has to be asked too. Not where no plugin ever registered. */
export function hasPluginAllocations(view: ClusterView, node: string, uuid: string): boolean {
  const gpu = view.gpuOn(node, uuid);
  const isOfPlugin = gpu?.isolation?.cause === 'DevicePlugin' || gpu?.devices.length === 0;
  return isOfPlugin && gpuResourcesOn(view, node).length > 0;
}

const enforcementOf = (status: GpuStatus) => (needsCordon(status) ? 'cordon' : 'DeviceTaintRule');

function missingEnforcement(
  context: Pick<Sources, 'view' | 'settings'>,
  status: GpuStatus,
  isOnHost: boolean,
): Obstacle | undefined {
  if (status.devices.length === 0 && isOnHost && !needsCordon(status)) {
    return blocked(
      'WaitForTaint',
      'no ResourceSlice has ever named the GPU, so it cannot be tainted',
    );
  }
  return isEnforced(context, status)
    ? undefined
    : waiting(`the ${enforcementOf(status)} is being written`);
}

/** Its Job counts before it has a claim, since a re-test tolerates the taint. */
function activeCheck(view: ClusterView, { uuid, devices }: GpuStatus): Obstacle | undefined {
  if (!view.checkJobs.isFresh)
    return blocked(
      'WaitForClaims',
      'the controller cannot watch Jobs, so an active check may be about to start',
    );
  const claim = view.claimsOn(devices).find((claim) => view.isCheckClaim(claim));
  const run = view.runsByGpu.get(uuid)[0] ?? claim;
  if (!run) return undefined;
  const message = `waiting for the active check ${objectKey(run.metadata)} to stop`;
  return { step: 'WaitForClaims', message, isBlocker: false };
}

function describeClaims(claims: ResourceClaim[]): string[] {
  return claims.map((claim) => {
    const pods = podsOfClaim(claim).map(({ name }) => name);
    const users = [...(pods.length > 0 ? [`pod ${listSome(pods)}`] : []), ...groupsOfClaim(claim)];
    return `claim ${objectKey(claim.metadata)} (${listSome(users) || 'no pod'})`;
  });
}

/** A PodGroup keeps its claim when its pods have gone, so that no eviction can end this wait. */
async function idleGroup(
  context: Pick<Sources, 'view' | 'settings' | 'reader'>,
  { node, devices }: GpuStatus,
  requeueAfter: RequeueAfter,
): Promise<Obstacle | undefined> {
  for (const claim of context.view.claimsOn(devices)) {
    const groups = groupsOfClaim(claim);
    if (groups.length === 0) continue;
    requeueAfter(context.settings.retryDelay);
    if ((await findGroupPods(context.reader, node, claim)).length > 0) continue;
    return blocked(
      'WaitForClaims',
      `claim ${objectKey(claim.metadata)} has no pod here, and keeps the GPU until ${listSome(groups)} is deleted`,
    );
  }
  return undefined;
}

async function pluginAllocation(
  context: Pick<Sources, 'view' | 'settings' | 'reader' | 'podNames'>,
  status: GpuStatus,
  requeueAfter: RequeueAfter,
): Promise<Obstacle | undefined> {
  const { node, uuid } = status;
  // Without an agent, the caller has made sure that the machine is off.
  const isLive = context.view.agents.isAlive(node);
  const asksKubelet = isLive && hasPluginAllocations(context.view, node, uuid);
  const problem = asksKubelet && whyAllocationsUnknown(context.view, node);
  if (problem) return blocked('WaitForClaims', problem);
  const users = (await findPluginUsers(context, status))
    .filter(({ pod, isFinished }) => !isFinished && (isLive || pod))
    .map(({ name }) => `pod ${name}`);
  const unplaced = asksKubelet ? await findUnplacedInitUsers(context, node) : [];
  // No watch tells of a pod's end.
  if (users.length + unplaced.length > 0) requeueAfter(context.settings.retryDelay);
  if (users.length > 0 || unplaced.length === 0) return allocation(users, status);
  const pods = listSome(unplaced.map(({ metadata }) => objectKey(metadata)));
  return blocked(
    'WaitForClaims',
    `an init container of pod ${pods} has a GPU, and the kubelet does not say which; let it end, or delete the pod`,
  );
}

function allocation(users: string[], { evictionBlocker, holds }: GpuStatus): Obstacle | undefined {
  if (users.length === 0) return undefined;
  const message = `the GPU is allocated to ${listSome(users.sort())}`;
  if (evictionBlocker) return blocked('WaitForClaims', `${message}; ${evictionBlocker.message}`);
  return {
    step: 'WaitForClaims',
    message,
    isBlocker: !holds.some(({ evictingSince }) => evictingSince),
  };
}

function schedulerWait(
  context: Pick<Sources, 'view' | 'settings' | 'ages'>,
  status: GpuStatus,
  requeueAfter: RequeueAfter,
): Obstacle | undefined {
  const remainingMs = schedulerWaitMs(context, status);
  if (remainingMs <= 0) return undefined;
  requeueAfter(remainingMs);
  return waiting(`waiting for the scheduler to see the ${enforcementOf(status)}`);
}
