// AMD's pods on a node, as its charts, its plain manifest and its GPU Operator run them.
import { isOfDaemonSet, type Pod } from '../../../model/resources/core.ts';
import type { VendorPods } from '../../vendor-profile.ts';

/** The GPU Operator names its DaemonSets after the user's DeviceConfig. */
const OPERATOR_LABEL = 'daemonset-name';

function isDraPlugin(pod: Pod): boolean {
  const { labels = {} } = pod.metadata;
  const isOfChart =
    labels['app.kubernetes.io/name']?.endsWith('k8s-gpu-dra-driver') &&
    labels['app.kubernetes.io/component'] === 'kubeletplugin';
  return (
    isOfDaemonSet(pod) && Boolean(isOfChart || labels[OPERATOR_LABEL]?.endsWith('-dra-driver'))
  );
}

/** Other operators of AMD's, such as that for its network adapters, may name theirs alike. */
function isDevicePlugin(pod: Pod): boolean {
  const { name, namespace = '', labels = {} } = pod.metadata;
  const config = labels[OPERATOR_LABEL];
  const isOfOperator =
    config !== undefined &&
    name.startsWith(`${config}-device-plugin-`) &&
    !`${namespace}/${name}`.includes('network');
  return isOfDaemonSet(pod) && (isOfOperator || /^amd-?gpu-device-plugin/.test(name));
}

/** No reset is ordered, so no pod has to be kept away. */
export const AMD_PODS: VendorPods = {
  isDraPlugin,
  isDevicePlugin,
  driverSelector: 'kmm.node.kubernetes.io/module.name',
  deployLabels: [],
  offSwitches: [],
  monitorsOfWholeNode: () => undefined,
};

/** With the naming strategy `mixed`, a resource is named after the layout, as amd.com/cpx_nps4 is. */
export function isPluginResource(name: string): boolean {
  return /^amd\.com\/(gpu|[a-z]px_nps\d+)$/.test(name);
}
