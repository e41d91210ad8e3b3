import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import { messageOf } from '../../../model/errors.ts';
import { isKnown } from '../../../model/open-enum.ts';
import {
  hasFinished,
  isOfDaemonSet,
  NODES,
  PODS,
  type Pod,
} from '../../../model/resources/core.ts';
import {
  describeHolder,
  GPU_NODES,
  REBOOT_STEPS,
  type Reboot,
} from '../../../model/resources/gpu-node.ts';
import { hasHold, type GpuStatus } from '../../../model/resources/gpu.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import { sameJson } from '../../../model/same-json.ts';
import { listSome, plainLine } from '../../../model/text.ts';
import { msSince } from '../../../model/time.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import type { Sources } from '../../cache/sources.ts';
import type { Context, OrderContext } from '../context.ts';
import { drainPod } from '../evict/drain-pod.ts';
import { hardwareFault, type PodContext } from '../evict/pod-conditions.ts';
import { findDriverUpgrade, findSilentAgent } from '../orders/obstacles.ts';
import { ensureOrder } from '../orders/ensure-order.ts';
import { advance, begin, countFailure } from '../orders/progress.ts';

const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

interface Attempt {
  node: string;
  gpus: GpuStatus[];
  reboot: Reboot;
  requeueAfter: RequeueAfter;
}

/** Empties a node whose GPUs are held for a reboot, and then has its agent run the command. */
export async function rebootNode(
  context: OrderContext & PodContext & Pick<Context, 'evictions'>,
  node: string,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { view } = context;
  const gpuNode = view.gpuNodes.get(node);
  const gpus = view.gpusOn(node);
  const bootId = gpuNode?.status?.bootId;
  const isWanted =
    gpus.some((gpu) => hasHold(gpu, 'NodeReboot')) &&
    gpus.some(({ rebootRequest }) => rebootRequest?.state === 'Open');
  if (!isWanted || bootId === undefined) return store(context, node, undefined);

  const reboot = gpuNode?.spec?.reboot;
  if (reboot?.bootId !== bootId)
    return store(context, node, { ...begin('Drain', 'the node is being drained'), bootId });
  if (reboot.step === 'WaitForReboot' || !isKnown(REBOOT_STEPS, reboot.step)) return;
  return store(context, node, await nextStep(context, { node, gpus, reboot, requeueAfter }));
}

async function nextStep(
  context: OrderContext & PodContext & Pick<Context, 'evictions'>,
  attempt: Attempt,
): Promise<Reboot> {
  const { node, reboot, requeueAfter } = attempt;
  const obstacle = findDrainObstacle(context, attempt) ?? (await drain(context, attempt));
  const request = {
    node,
    uuid: '',
    fallbackId: node,
    owner: 'NodeCheck',
    action: 'Reboot',
  } as const;
  const order = await ensureOrder(
    context,
    { ...request, progress: reboot, isWithheld: obstacle !== undefined },
    requeueAfter,
  );
  switch (order.state) {
    case 'BackingOff':
      return obstacle ? advance(reboot, 'Drain', plainLine(obstacle, 1000)) : reboot;
    case 'Obstructed':
      return advance(reboot, reboot.step, order.obstacle.message);
    case 'Pending':
      return advance(reboot, 'Command', order.message);
    case 'Succeeded':
      return advance(reboot, 'WaitForReboot', `${order.message}; waiting for the node to reboot`);
    default:
      return countFailure(advance(reboot, 'Command', order.message), context.settings.retryDelay);
  }
}

/** What forbids a drain of the node. */
function findDrainObstacle(
  context: Pick<Sources, 'view' | 'settings' | 'ages'>,
  { node, gpus, requeueAfter }: Attempt,
): string | undefined {
  const { view, settings, ages } = context;
  const obstacle = findSilentAgent(view, node) ?? findDriverUpgrade(view, node);
  if (obstacle ?? view.whyPaused) return obstacle?.message ?? view.whyPaused;
  for (const { uuid, deferred } of gpus) {
    const deferral = deferred.find(
      ({ reason, cause }) => reason === 'NodeReboot' && cause !== 'CannotTaint',
    );
    if (deferral) return `the drain of ${uuid} is deferred: ${deferral.cause}`;
  }
  if (view.resourcesByNode.get(node).some(({ status }) => status?.operation?.call))
    return 'the fabric is attaching or detaching a GPU';
  const remainingMs = settings.schedulerSettle - ages.cordons.ageMs(node);
  if (view.nodes.get(node)?.spec.unschedulable && remainingMs <= 0) return undefined;
  requeueAfter(remainingMs);
  return 'waiting for the scheduler to see the cordon';
}

/** Evicts the pods that have no GPU, since holds evict the others. Returns what is still there. */
async function drain(
  context: Pick<Context, 'view' | 'settings' | 'evictions'> & PodContext,
  { node, gpus, reboot, requeueAfter }: Attempt,
) {
  const pods = await context.client.list(PODS, { fieldSelector: `spec.nodeName=${node}` });
  const onGpus = gpus.flatMap((gpu) => gpu.pods);
  const message = `${node} is drained for a reboot, which one of its GPUs needs`;
  const blockers: string[] = [];
  for (const pod of pods.filter(mustLeave)) {
    const name = objectKey(pod.metadata);
    const isOurs = !onGpus.includes(name) && !pod.metadata.deletionTimestamp;
    const timing = { startedAt: Date.parse(reboot.startedAt), requeueAfter };
    const obstacle = isOurs
      ? await drainPod(context, timing, pod, hardwareFault('NodeReboot', message)).catch(messageOf)
      : 'has not ended yet';
    if (!obstacle) {
      context.evictions.Drain++;
      context.events.record(PODS, pod, { type: 'Warning', reason: 'EvictedForReboot', message });
    }
    blockers.push(`pod ${name} ${obstacle ?? 'has not ended yet'}`);
  }
  blockers.push(...hostWorkloads(context.view, node, gpus));
  if (blockers.length === 0) return undefined;
  requeueAfter(context.settings.retryDelay);
  return listSome(blockers.sort());
}

/** A process that is stuck in a lost GPU's driver never ends, and only the reboot removes it. */
function mustLeave(pod: Pod): boolean {
  const { deletionTimestamp, annotations } = pod.metadata;
  const isOverdue = deletionTimestamp !== undefined && msSince(deletionTimestamp, clock.now()) > 0;
  const belongsToNode = isOfDaemonSet(pod) || annotations?.[MIRROR_ANNOTATION] !== undefined;
  return !isOverdue && !belongsToNode && !hasFinished(pod);
}

/** Work that runs outside Kubernetes on a healthy GPU. */
function hostWorkloads(view: ClusterView, node: string, gpus: GpuStatus[]): string[] {
  const healthy = gpus.filter(({ rebootRequest }) => !rebootRequest).map(({ uuid }) => uuid);
  return (view.liveReport(node)?.gpus ?? [])
    .filter(({ uuid = '' }) => healthy.includes(uuid))
    .flatMap(({ holders = [] }) => holders)
    .filter(({ kind, podUid }) => kind === 'Workload' && !podUid)
    .map((holder) => `${describeHolder(holder)} is using a GPU`);
}

async function store(
  { client, view, events }: Pick<Context, 'view' | 'client' | 'events'>,
  name: string,
  reboot: Reboot | undefined,
): Promise<void> {
  const gpuNode = view.gpuNodes.get(name);
  const before = gpuNode?.spec?.reboot;
  if (!gpuNode || sameJson(before, reboot)) return;
  // In a merge patch, only null takes a value away.
  const value = reboot ? { failures: null, retryAt: null, ...reboot } : null;
  view.gpuNodes.remember(await client.patch(GPU_NODES, gpuNode, { spec: { reboot: value } }));
  const node = view.nodes.get(name);
  if (!node || !reboot || reboot.message === before?.message) return;
  const type = reboot.failures === before?.failures ? 'Normal' : 'Warning';
  events.record(NODES, node, { type, reason: 'Rebooting', message: reboot.message });
}
