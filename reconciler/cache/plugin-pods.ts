import { isOfDaemonSet, PODS, type Pod } from '../../model/resources/core.ts';
import type { Context } from '../context.ts';
import { usesDevicePlugin } from './isolation.ts';

/** NVIDIA's chart has had two names, and the GPU Operator has a third. */
const CHART_NAMES = ['dra-driver-nvidia-gpu', 'nvidia-dra-driver-gpu', 'nvidia-dra-driver'];

/** The name label is on NVIDIA's controller too. */
export function isKubeletPlugin({ metadata: { name, labels = {} } }: Pod): boolean {
  return CHART_NAMES.some(
    (chart) =>
      name.startsWith(`${chart}-kubelet-plugin`) ||
      labels[`${chart}-component`] === 'kubelet-plugin',
  );
}

/** The GPU Operator's, the chart's, the plain one and GKE's share no label. Work needs MPS's daemon. */
export function isDevicePlugin(pod: Pod): boolean {
  const { name } = pod.metadata;
  const isOther = /mps-control|feature-discovery|validator/.test(name);
  return isOfDaemonSet(pod) && /nvidia-(gpu-)?device-plugin/.test(name) && !isOther;
}

/** For messages: whichever plugin offers a node's GPUs to the kubelet. */
export function pluginOn(context: Context, node: string): string {
  return usesDevicePlugin(context, node) ? "NVIDIA's device plugin" : "NVIDIA's DRA plugin";
}

export async function listPluginPods(context: Context, node: string): Promise<Pod[]> {
  const fieldSelector = `spec.nodeName=${node}`;
  if (usesDevicePlugin(context, node))
    return (await context.client.list(PODS, { fieldSelector })).filter(isDevicePlugin);
  const labelSelector = `app.kubernetes.io/name in (${CHART_NAMES.join(',')})`;
  return (await context.client.list(PODS, { fieldSelector, labelSelector })).filter(
    isKubeletPlugin,
  );
}

/**
 * Deletes those of the pods that have these UIDs, and returns whether that is enough to go on.
 * The kubelet fails a pod that is bound while a device plugin ends, so that has to be awaited.
 */
export async function stopPluginPods(
  context: Context,
  node: string,
  pods: Pod[],
  uids: string[],
): Promise<boolean> {
  const left = pods.map(({ metadata }) => metadata).filter(({ uid }) => uids.includes(uid));
  for (const metadata of left.filter(({ deletionTimestamp }) => !deletionTimestamp))
    await context.client.delete(PODS, metadata);
  return left.length === 0 || !usesDevicePlugin(context, node);
}
