import { PODS } from '../../model/resources/core.ts';
import { outstandingOrder, showsGpu } from '../../model/resources/gpu-node.ts';
import { msSince } from '../../model/time.ts';
import { listPluginPods } from '../fleet/plugin-pods.ts';
import { areRulesInPlace } from '../orders/clearance.ts';
import type { ResourceRun } from './resource-run.ts';

/**
 * The plugin lists GPUs only when it starts. This restarts it on the run's node, once in an
 * operation: the pods' UIDs are stored first, so that a crash cannot take down their successors.
 */
export async function restartPlugin(run: ResourceRun): Promise<'restarted' | 'absent' | 'waiting'> {
  const { step, message, pluginPods } = run.operation;
  if (pluginPods?.length === 0) return 'restarted';
  if (!areNewcomersTainted(run)) return 'waiting';

  const { client } = run.context;
  const pods = await listPluginPods(client, run.node);
  if (!pluginPods && pods.length === 0) return 'absent';

  const uids = pluginPods ?? pods.map(({ metadata }) => metadata.uid);
  await run.proceed(step, message, { operation: { pluginPods: uids } });
  for (const { metadata } of pods.filter(({ metadata }) => uids.includes(metadata.uid))) {
    await client.delete(PODS, metadata);
  }
  await run.proceed(step, message, { operation: { pluginPods: [] } });
  return 'restarted';
}

/** A restart publishes every GPU of the node, including one that has not passed its checks. */
function areNewcomersTainted(run: ResourceRun): boolean {
  const { context, node } = run;
  const { view } = context;
  const report = view.liveReport(node);
  if (!report || !view.rules.isServed) return true;
  if (outstandingOrder(view.gpuNodes.get(node))?.action === 'Rescan') return false;
  return run.siblings().every(({ status }) => {
    const isUnchecked = status?.machine && (status.state === 'Attaching' || status.fault);
    if (!isUnchecked || !showsGpu(report, status.device_id ?? '')) return true;
    const gpu = view.resident(node, status.device_id);
    // The stored minor shows that the rules derive from this report.
    const minor = report.gpus.find(({ uuid }) => uuid === status.device_id)?.minor;
    return !gpu || (gpu.minor === minor && gpu.holds.length > 0 && areRulesInPlace(context, gpu));
  });
}

/** Says what a wait for the plugin's slice is stuck on, if it is. */
export async function awaitPlugin(
  run: ResourceRun,
  plugin: Awaited<ReturnType<typeof restartPlugin>>,
): Promise<void> {
  const { retryDelay, arrivalTimeout } = run.context.settings;
  const { step, stepStartedAt } = run.operation;
  const subject = `NVIDIA's DRA kubelet plugin`;
  if (plugin === 'absent') {
    run.revisit(retryDelay);
    return run.block(step, `no pod of ${subject} is on ${run.node}`);
  }
  const remainingMs = arrivalTimeout - msSince(stepStartedAt, Date.now());
  if (remainingMs > 0) return run.revisit(remainingMs);
  return run.block(
    step,
    `${subject} on ${run.node} has not updated its slice since ${stepStartedAt}`,
  );
}
