import type { RequeueAfter } from '../../../adapters/background/work-queue.ts';
import { clock } from '../../../model/clock.ts';
import type { Notice } from '../../../model/notice.ts';
import type { Pod } from '../../../model/resources/core.ts';
import { outstandingOrder } from '../../../model/resources/gpu-node.ts';
import type { GpuStatus } from '../../../model/resources/gpu.ts';
import { isForProfile } from '../../../model/resources/hold.ts';
import { findCondition } from '../../../model/resources/metadata.ts';
import { listPluginPods, pluginOn } from '../../cache/plugin-pods.ts';
import type { Sources } from '../../cache/sources.ts';
import { conditionsOf } from '../../policy/conditions.ts';
import type { Context } from '../context.ts';
import { findDriverUpgrade } from '../orders/obstacles.ts';
import { storeStatus } from '../store-status.ts';
import { isEnforced } from '../taint/enforcement.ts';
import { stopPluginPods } from './stop-plugin.ts';

type Restart = NonNullable<GpuStatus['pluginRestart']>;

/**
 * Restarts the plugin once for all of a node's repaired GPUs, which clears its taints. The pods'
 * UIDs are stored first, so that a crash cannot take down their successors.
 */
export async function restartPluginAfterRepair(
  context: Pick<Context, 'view' | 'settings' | 'reader' | 'client' | 'events'>,
  node: string,
  requeueAfter: RequeueAfter,
): Promise<void> {
  const { view, settings } = context;
  const gpus = view.gpusOn(node);
  const repaired = gpus.filter(({ pluginRestart }) => pluginRestart);
  if (repaired.length === 0) return;
  const update = (change: Partial<Restart> | undefined, notice?: Notice) =>
    storeRestart(context, repaired, change, notice);

  const plugin = pluginOn(context, node);
  const obstacle = findObstacle(context, node, gpus);
  if (obstacle) return update({ message: `${plugin} is not restarted while ${obstacle}` });
  const pods = await listPluginPods(context, node);
  const chosen = repaired.find(({ pluginRestart }) => pluginRestart?.pods)?.pluginRestart?.pods;
  if (!chosen && pods.length === 0) {
    requeueAfter(settings.retryDelay);
    return update({ message: `no pod of ${plugin} is on ${node}; restart it by hand` });
  }

  const uids =
    chosen ?? pods.filter((pod) => mayMarkFault(pod, repaired)).map(({ metadata }) => metadata.uid);
  if (uids.length === 0) return update(undefined);
  await update({ message: `${plugin} is being restarted`, pods: uids });
  if (!(await stopPluginPods(context, node, pods, uids))) return requeueAfter(settings.retryDelay);
  const message = `Restarted ${plugin} on ${node}, so that it no longer marks the fault`;
  await update(undefined, { type: 'Normal', reason: 'PluginRestarted', message });
}

/** A device plugin is stopped for a reset, and its successor offers nothing until it has started. */
function mayMarkFault({ metadata }: Pod, repaired: GpuStatus[]): boolean {
  return repaired.some(({ isolation, faultTimes }) => {
    const isYounger = Date.parse(metadata.creationTimestamp) > Date.parse(faultTimes.at(-1) ?? '');
    return isolation?.cause !== 'DevicePlugin' || !isYounger;
  });
}

/** A restart clears the driver's taints on every GPU, and it may not start again past a lost one. */
export function findObstacle(
  context: Pick<Sources, 'view' | 'settings'>,
  node: string,
  gpus: GpuStatus[],
): string | undefined {
  const { view, settings } = context;
  if (settings.mode === 'observe') return 'the mode is observe';
  if (view.whyPaused) return view.whyPaused;
  const upgrade = findDriverUpgrade(view, node);
  if (upgrade) return upgrade.message;
  const isChanging = view.resourcesByNode.get(node).some(({ status }) => status?.operation);
  if (isChanging || outstandingOrder(view.gpuNodes.get(node)))
    return 'a GPU of the node is being reset, attached or detached';

  const unreadable = gpus.find(({ health }) => health === 'Lost' || health === 'Unknown');
  if (unreadable) return `${unreadable.uuid} is ${unreadable.health}`;
  const unguarded = gpus.find(
    (gpu) =>
      (gpu.holds.length === 0 && gpu.deferred.some((deferral) => !isForProfile(deferral))) ||
      gpu.deferred.some(({ cause }) => cause === 'CannotTaint') ||
      !isEnforced(context, gpu),
  );
  return unguarded && `its taint may be all that keeps pods off ${unguarded.uuid}`;
}

async function storeRestart(
  context: Pick<Context, 'view' | 'client' | 'events'>,
  repaired: GpuStatus[],
  change: Partial<Restart> | undefined,
  notice: Notice | undefined,
): Promise<void> {
  for (const { uuid } of repaired) {
    const gpu = context.view.gpu(uuid);
    if (!gpu?.status?.pluginRestart) continue;
    const pluginRestart = change && { ...gpu.status.pluginRestart, ...change };
    const status = { ...gpu.status, pluginRestart };
    // The spec may be newer by now, and no hold has been planned from that yet.
    const generation = findCondition(status, 'Ready')?.observedGeneration;
    const conditions = conditionsOf(status, status.conditions, generation, clock.now());
    await storeStatus(context, gpu, { ...status, conditions }, notice ? [notice] : []);
  }
}
