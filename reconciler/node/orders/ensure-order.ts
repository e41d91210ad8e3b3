import { hash } from 'node:crypto';
import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import { gpuName } from '../../../model/gpu-uuid.ts';
import {
  describeOrder,
  GPU_NODES,
  outstandingOrder,
  resultOf,
  type Order,
} from '../../../model/resources/gpu-node.ts';
import type { Progress } from '../../../model/resources/repair.ts';
import { sameJson } from '../../../model/same-json.ts';
import { isoTime, MINUTE } from '../../../model/time.ts';
import { findPluginUsers } from '../../cache/plugin-users.ts';
import type { Context, OrderContext } from '../context.ts';
import {
  findObstacleAfresh,
  findDriverUpgrade,
  findObstacle,
  findSilentAgent,
  hasPluginAllocations,
  takesGpuAway,
  type Obstacle,
  type Subject,
} from './obstacles.ts';
import { monitorPodsOn } from './monitoring-pods.ts';
import { isBackingOff } from './progress.ts';

const ORDER_LIFE_MS = MINUTE;

export interface OrderRequest extends Subject {
  action: Order['action'];
  unnamed?: Order['unnamed'];
  /** Used in the order's id where the UUID is not known. */
  fallbackId?: string;
  /** Must be stored already: the order's id derives from it, so that a restart finds the same one. */
  progress: Progress;
  /** An order that is placed already is still followed. */
  isWithheld?: boolean;
}

export type OrderState =
  | { state: 'Succeeded' | 'Refused' | 'Failed' | 'Pending'; message: string; isBlocked?: boolean }
  | { state: 'Obstructed'; obstacle: Obstacle }
  | { state: 'BackingOff' };

/** Places an order once that is safe, and returns its state. */
export async function ensureOrder(
  context: OrderContext,
  request: OrderRequest,
  requeueAfter: RequeueAfter,
): Promise<OrderState> {
  const { node, uuid, action, progress, fallbackId = '' } = request;
  const id = [
    action.toLowerCase(),
    uuid ? gpuName(uuid) : hash('sha256', fallbackId).slice(0, 16),
    Date.parse(progress.startedAt),
    progress.failures ?? 0,
  ].join('-');
  const gpuNode = context.view.gpuNodes.get(node);
  const result = resultOf(gpuNode, id);
  if (result && result.state !== 'Running') return { ...result, state: result.state };

  const outstanding = outstandingOrder(gpuNode);
  const silentAgent = findSilentAgent(context.view, node);
  if (silentAgent) return { state: 'Obstructed', obstacle: silentAgent };
  const placed = {
    state: 'Pending',
    message: `the agent on ${node} is ordered to ${action.toLowerCase()}`,
  } as const;
  if (outstanding?.id === id) return placed;
  if (request.isWithheld) return { state: 'BackingOff' };
  const upgrade = findDriverUpgrade(context.view, node);
  if (upgrade) return { state: 'Obstructed', obstacle: upgrade };

  const needsUnusedGpu = takesGpuAway(action);
  const deviceNames = () => context.view.gpu(uuid)?.status?.devices;
  const checkedNames = deviceNames();
  let obstacle = needsUnusedGpu ? await findObstacle(context, request, requeueAfter) : undefined;
  if (obstacle) return { state: 'Obstructed', obstacle };
  if (isBackingOff(progress, requeueAfter)) return { state: 'BackingOff' };
  if (outstanding)
    return {
      state: 'Pending',
      message: `the agent is busy with ${describeOrder(outstanding)}`,
    };
  obstacle = needsUnusedGpu ? await findObstacleAfresh(context, request, requeueAfter) : undefined;
  if (obstacle) return { state: 'Obstructed', obstacle };

  await context.locks.withLock(node, async () => {
    // A reboot can rename the GPU during these checks. The next pass then checks the new name.
    const isRenamed = needsUnusedGpu && !sameJson(deviceNames(), checkedNames);
    if (!isRenamed) await place(context, request, id);
  });
  return placed;
}

// The fresh read of the claims can take a while, so the GpuNode is looked at again.
async function place(
  context: Pick<Context, 'view' | 'reader' | 'podNames' | 'client'>,
  { node, uuid, action, unnamed }: OrderRequest,
  id: string,
): Promise<void> {
  const { client, view } = context;
  const asksKubelet = takesGpuAway(action) && hasPluginAllocations(view, node, uuid);
  const users = asksKubelet ? await findPluginUsers(context, { node, uuid }) : [];
  const finishedPods = users.filter(({ isFinished }) => isFinished).map(({ name }) => name);
  const gpuNode = view.gpuNodes.get(node);
  if (!gpuNode?.status || outstandingOrder(gpuNode) || findDriverUpgrade(view, node)) return;
  const monitors = takesGpuAway(action) ? monitorPodsOn(view, node, uuid) : [];
  const order = {
    ...{ id, action, uuid },
    bootId: gpuNode.status.bootId,
    expiresAt: isoTime(clock.now() + ORDER_LIFE_MS),
    // The patch is a merge, in which only null takes the last order's lists away.
    unnamed: unnamed ?? null,
    askKubelet: asksKubelet ? { finishedPods } : null,
    monitorPods: monitors.length > 0 ? monitors : null,
  };
  view.gpuNodes.remember(await client.patch(GPU_NODES, gpuNode, { spec: { order } }));
}

/** Takes back an order that has not started and no longer should. If it just has, this conflicts. */
export async function withdrawExpiredOrder(
  { client, view, settings }: Pick<Context, 'view' | 'settings' | 'client'>,
  node: string,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const gpuNode = view.gpuNodes.get(node);
  const order = outstandingOrder(gpuNode);
  if (!gpuNode || !order || resultOf(gpuNode, order.id)) return;
  const remainingMs = Date.parse(order.expiresAt) - clock.now();
  if (remainingMs > 0 && settings.mode === 'enforce') return requeueAfter(remainingMs);
  view.gpuNodes.remember(await client.patch(GPU_NODES, gpuNode, { spec: { order: null } }));
}
