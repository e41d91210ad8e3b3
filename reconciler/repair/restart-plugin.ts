import type { Notice } from '../../adapters/kube/events.ts';
import { PODS } from '../../model/resources/core.ts';
import { outstandingOrder } from '../../model/resources/gpu-node.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import type { Context } from '../context.ts';
import { listPluginPods } from '../fleet/plugin-pods.ts';
import { storeStatus } from '../holds/store-status.ts';
import { areRulesInPlace, findDriverUpgrade } from '../orders/clearance.ts';
import type { Revisit } from '../work-queue.ts';

const PLUGIN = "NVIDIA's DRA plugin";

type Restart = NonNullable<GpuStatus['pluginRestart']>;

/**
 * Restarts the plugin once for all of a node's repaired GPUs, which clears its taints. The pods'
 * UIDs are stored first, so that a crash cannot take down their successors.
 */
export async function restartPluginAfterRepair(
  context: Context,
  node: string,
  revisit: Revisit,
): Promise<void> {
  const { client, view, settings } = context;
  const gpus = view.gpusByNode
    .get(node)
    .flatMap(({ status }) => (status?.retiredAt ? [] : (status ?? [])));
  const repaired = gpus.filter(({ pluginRestart }) => pluginRestart);
  if (repaired.length === 0) return;
  const update = (change: Partial<Restart> | undefined, notice?: Notice) =>
    storeRestart(context, repaired, change, notice);

  const obstacle = findObstacle(context, node, gpus);
  if (obstacle) return update({ message: `${PLUGIN} is not restarted while ${obstacle}` });
  const pods = await listPluginPods(client, node);
  const chosen = repaired.find(({ pluginRestart }) => pluginRestart?.pods)?.pluginRestart?.pods;
  if (!chosen && pods.length === 0) {
    revisit(settings.retryDelay);
    return update({ message: `no pod of ${PLUGIN} is on ${node}; restart it by hand` });
  }

  const uids = chosen ?? pods.map(({ metadata }) => metadata.uid);
  await update({ message: `${PLUGIN} is being restarted`, pods: uids });
  for (const { metadata } of pods.filter(({ metadata }) => uids.includes(metadata.uid))) {
    await client.delete(PODS, metadata);
  }
  const message = `Restarted ${PLUGIN} on ${node}, so that it forgets the fault`;
  await update(undefined, { type: 'Normal', reason: 'PluginRestarted', message });
}

/** A restart clears the driver's taints on every GPU, and it may not start again past a lost one. */
function findObstacle(context: Context, node: string, gpus: GpuStatus[]): string | undefined {
  const { view, settings } = context;
  if (settings.mode === 'observe') return 'the mode is observe';
  if (view.whyPaused) return view.whyPaused;
  const upgrade = findDriverUpgrade(context, node);
  if (upgrade) return upgrade.message;
  const isChanging = view.resourcesByNode.get(node).some(({ status }) => status?.operation);
  if (isChanging || outstandingOrder(view.gpuNodes.get(node)))
    return 'a GPU of the node is being reset, attached or detached';

  const unreadable = gpus.find(({ health }) => health === 'Lost' || health === 'Unknown');
  if (unreadable) return `${unreadable.uuid} is ${unreadable.health}`;
  const unguarded = gpus.find(
    (gpu) =>
      (gpu.holds.length === 0 && gpu.deferred.length > 0) ||
      gpu.deferred.some(({ cause }) => cause === 'CannotTaint') ||
      !areRulesInPlace(context, gpu),
  );
  return unguarded && `only its taint may keep pods off ${unguarded.uuid}`;
}

async function storeRestart(
  context: Context,
  repaired: GpuStatus[],
  change: Partial<Restart> | undefined,
  notice: Notice | undefined,
): Promise<void> {
  for (const { uuid } of repaired) {
    const gpu = context.view.gpu(uuid);
    if (!gpu?.status?.pluginRestart) continue;
    const pluginRestart = change && { ...gpu.status.pluginRestart, ...change };
    await storeStatus(context, gpu, { ...gpu.status, pluginRestart }, notice ? [notice] : []);
  }
}
