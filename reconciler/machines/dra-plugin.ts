import { PODS, type Pod } from '../../model/resources/core.ts';
import type { ResourceRun } from './resource-run.ts';

const CHART_NAMES = ['dra-driver-nvidia-gpu', 'nvidia-dra-driver-gpu'];

/** The name label is on NVIDIA's controller too. */
function isKubeletPlugin({ metadata: { name, labels = {} } }: Pod): boolean {
  return CHART_NAMES.some(
    (chart) =>
      name.startsWith(`${chart}-kubelet-plugin`) ||
      labels[`${chart}-component`] === 'kubelet-plugin',
  );
}

/**
 * The plugin lists GPUs only when it starts. This restarts it on the run's node, once in an
 * operation: the pods' UIDs are stored first, so that a crash cannot take down their successors.
 */
export async function restartPlugin(run: ResourceRun): Promise<'restarted' | 'absent'> {
  const { step, message, pluginPods } = run.operation;
  if (pluginPods?.length === 0) return 'restarted';

  const { client } = run.context;
  const candidates = await client.list(PODS, {
    fieldSelector: `spec.nodeName=${run.node}`,
    labelSelector: `app.kubernetes.io/name in (${CHART_NAMES.join(',')})`,
  });
  const pods = candidates.filter(isKubeletPlugin);
  if (!pluginPods && pods.length === 0) return 'absent';

  const uids = pluginPods ?? pods.map(({ metadata }) => metadata.uid);
  await run.proceed(step, message, { operation: { pluginPods: uids } });
  for (const { metadata } of pods.filter(({ metadata }) => uids.includes(metadata.uid))) {
    await client.delete(PODS, metadata);
  }
  await run.proceed(step, message, { operation: { pluginPods: [] } });
  return 'restarted';
}

export async function blockOnAbsentPlugin(run: ResourceRun): Promise<void> {
  run.revisit(run.context.settings.retryDelay);
  await run.block(run.operation.step, `no pod of NVIDIA's DRA kubelet plugin is on ${run.node}`);
}
