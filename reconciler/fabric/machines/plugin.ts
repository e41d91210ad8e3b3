import { clock } from '../../../model/clock.ts';
import { outstandingOrder, showsGpu } from '../../../model/resources/gpu-node.ts';
import { holdsInForce } from '../../../model/resources/gpu.ts';
import { msSince } from '../../../model/time.ts';
import { usesDevicePlugin } from '../../cache/isolation.ts';
import { listPluginPods, pluginOn } from '../../cache/plugin-pods.ts';
import type { Context } from '../../node/context.ts';
import { stopPluginPods } from '../../node/repair/stop-plugin.ts';
import { isEnforced, schedulerWaitMs } from '../../node/taint/enforcement.ts';
import { identify } from './identity.ts';
import type { ResourceRun } from './resource-run.ts';

/** Whether the node's plugin offers a GPU. Nothing while that cannot be told. */
export function isOffered(run: ResourceRun, uuid: string): boolean | undefined {
  const { view, node } = run;
  if (usesDevicePlugin(run, node)) {
    const kubelet = view.liveReport(node)?.podResources;
    return kubelet && !kubelet.problem ? kubelet.allocatable.includes(uuid) : undefined;
  }
  const published = view.published(node);
  return published.isComplete ? published.of(uuid).length > 0 : undefined;
}

/**
 * The plugin lists GPUs only when it starts. This restarts it on the run's node, once in an
 * operation: the pods' UIDs are stored first, so that a crash cannot take down their successors.
 */
export async function restartPlugin(
  context: Pick<Context, 'view' | 'settings' | 'reader' | 'client' | 'ages'>,
  run: ResourceRun,
): Promise<'restarted' | 'absent' | 'waiting'> {
  const { step, message, pluginPods } = run.operation;
  if (pluginPods?.length === 0) return 'restarted';
  if (!areNewcomersHeld(run)) return 'waiting';
  const waitMs = gateWaitMs(context, run);
  if (waitMs > 0) {
    run.requeueAfter(waitMs);
    return 'waiting';
  }

  const pods = await listPluginPods(context, run.node);
  if (!pluginPods && pods.length === 0) return 'absent';

  const uids = pluginPods ?? pods.map(({ metadata }) => metadata.uid);
  await run.proceed(step, message, { operation: { pluginPods: uids } });
  if (!(await stopPluginPods(context, run.node, pods, uids))) {
    run.requeueAfter(run.settings.retryDelay);
    return 'waiting';
  }
  await run.proceed(step, message, { operation: { pluginPods: [] } });
  return 'restarted';
}

/** A restart publishes every GPU of the node, including one that has not passed its checks. */
export function areNewcomersHeld(run: ResourceRun): boolean {
  const { view, node } = run;
  const report = view.liveReport(node);
  if (!report) return true;
  if (outstandingOrder(view.gpuNodes.get(node))?.action === 'Rescan') return false;
  return run.siblings().every((sibling) => {
    const { status } = sibling;
    // The host shows its GPU, which gets its hold only once the UUID is stored.
    const lacksUuid = status?.state === 'Attaching' && status.cdi_device_id && !status.device_id;
    if (lacksUuid) return identify({ view, resource: sibling }).state !== 'Known';
    const isUnchecked = status?.machine && (status.state === 'Attaching' || status.fault);
    if (!isUnchecked || !showsGpu(report, status.device_id ?? '')) return true;
    const gpu = view.gpuOn(node, status.device_id);
    // The stored minor shows that the rules derive from this report.
    const minor = report.gpus.find(({ uuid }) => uuid === status.device_id)?.minor;
    return !gpu || (gpu.minor === minor && gpu.holds.length > 0 && isEnforced(run, gpu));
  });
}

/** Until the scheduler has a new GPU's rule, a pod could get the GPU ahead of a required check. */
function gateWaitMs(
  context: Pick<Context, 'view' | 'settings' | 'ages'>,
  run: ResourceRun,
): number {
  const { view, node } = run;
  if (!view.activeChecks.all().some(({ spec }) => spec.requiredForAcceptance)) return 0;
  const unpublished = view
    .gpusOn(node)
    .filter((gpu) => holdsInForce(gpu).some(({ owner }) => owner === 'Attach'))
    .filter((gpu) => isEnforced(run, gpu) && !isOffered(run, gpu.uuid));
  return Math.max(0, ...unpublished.map((gpu) => schedulerWaitMs(context, gpu)));
}

/** Says what a wait for the plugin is stuck on, if it is. */
export async function awaitPlugin(
  run: ResourceRun,
  plugin: Awaited<ReturnType<typeof restartPlugin>>,
): Promise<void> {
  const { retryDelay, arrivalTimeout } = run.settings;
  const { step, stepStartedAt } = run.operation;
  const subject = pluginOn(run, run.node);
  if (plugin === 'absent') {
    run.requeueAfter(retryDelay);
    // Another resource has just deleted the pod, and its successor is due.
    const isRestarting = run.siblings().some(({ status }) => status?.operation?.pluginPods);
    if (!isRestarting) return run.block(step, `no pod of ${subject} is on ${run.node}`);
  }
  const problem = run.view.liveReport(run.node)?.podResources?.problem;
  if (problem && usesDevicePlugin(run, run.node)) return run.block(step, problem);
  const remainingMs = arrivalTimeout - msSince(stepStartedAt, clock.now());
  if (remainingMs > 0) return run.requeueAfter(remainingMs);
  const list = usesDevicePlugin(run, run.node) ? 'devices' : 'slice';
  return run.block(
    step,
    `${subject} on ${run.node} has not updated its ${list} since ${stepStartedAt}`,
  );
}
