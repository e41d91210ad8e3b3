import type { KubeClient } from '../../adapters/kube/client.ts';
import { PODS, type Pod } from '../../model/resources/core.ts';

const CHART_NAMES = ['dra-driver-nvidia-gpu', 'nvidia-dra-driver-gpu'];

/** The name label is on NVIDIA's controller too. */
function isKubeletPlugin({ metadata: { name, labels = {} } }: Pod): boolean {
  return CHART_NAMES.some(
    (chart) =>
      name.startsWith(`${chart}-kubelet-plugin`) ||
      labels[`${chart}-component`] === 'kubelet-plugin',
  );
}

/** The pods of NVIDIA's DRA kubelet plugin on a node. */
export async function listPluginPods(client: KubeClient, node: string): Promise<Pod[]> {
  const candidates = await client.list(PODS, {
    fieldSelector: `spec.nodeName=${node}`,
    labelSelector: `app.kubernetes.io/name in (${CHART_NAMES.join(',')})`,
  });
  return candidates.filter(isKubeletPlugin);
}
