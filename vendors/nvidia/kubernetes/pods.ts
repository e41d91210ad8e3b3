// NVIDIA's pods on a node, as its charts, the GPU Operator and GKE run them.
import { isOfDaemonSet, PAUSED_PREFIX, type Pod } from '../../../model/resources/core.ts';
import type { OffSwitch, VendorPods } from '../../vendor-profile.ts';

/** NVIDIA's chart has had two names, and the GPU Operator has a third. */
const CHART_NAMES = ['dra-driver-nvidia-gpu', 'nvidia-dra-driver-gpu', 'nvidia-dra-driver'];

/** The name label is on NVIDIA's controller too. */
function isDraPlugin({ metadata: { name, labels = {} } }: Pod): boolean {
  return CHART_NAMES.some(
    (chart) =>
      name.startsWith(`${chart}-kubelet-plugin`) ||
      labels[`${chart}-component`] === 'kubelet-plugin',
  );
}

/** The GPU Operator's, the chart's, the plain one and GKE's share no label. Work needs MPS's daemon. */
function isDevicePlugin(pod: Pod): boolean {
  const { name } = pod.metadata;
  const isOther = /mps-control|feature-discovery|validator/.test(name);
  return isOfDaemonSet(pod) && /nvidia-(gpu-)?device-plugin/.test(name) && !isOther;
}

/** The GPU Operator runs each of these on a node only while its label there is "true". */
const DEPLOY_LABELS = [
  'dcgm',
  'dcgm-dra',
  'dcgm-exporter',
  'dcgm-exporter-dra',
  'device-plugin',
  'dra-driver',
  'dra-validator',
  'gpu-feature-discovery',
].map((operand) => `nvidia.com/gpu.deploy.${operand}`);

const GKE_NODE_LABEL = 'cloud.google.com/gke-accelerator';
const GKE_DRIVER_LABEL = 'cloud.google.com/gke-gpu-driver-version';

/** GKE's own pods tolerate any taint. These are the labels that Google has people set for a reset. */
const GKE_SWITCHES: OffSwitch[] = [
  {
    label: 'gke-no-default-nvidia-gpu-device-plugin',
    off: 'true',
    annotation: `${PAUSED_PREFIX}gke-device-plugin`,
    controls: ({ metadata: { namespace, name } }, labels) =>
      GKE_NODE_LABEL in labels &&
      namespace === 'kube-system' &&
      name.startsWith('nvidia-gpu-device-plugin'),
  },
  {
    label: GKE_DRIVER_LABEL,
    off: 'reset',
    annotation: `${PAUSED_PREFIX}gke-dcgm-exporter`,
    // Google's driver installer runs where the label is absent, and must not be stopped by one.
    controls: ({ metadata: { namespace, name } }, labels) =>
      GKE_NODE_LABEL in labels &&
      GKE_DRIVER_LABEL in labels &&
      namespace === 'gke-managed-system' &&
      name.startsWith('dcgm-exporter'),
  },
];

export const NVIDIA_PODS: VendorPods = {
  draPluginSelector: `app.kubernetes.io/name in (${CHART_NAMES.join(',')})`,
  isDraPlugin,
  isDevicePlugin,
  driverSelector: 'app.kubernetes.io/component=nvidia-driver',
  deployLabels: DEPLOY_LABELS,
  offSwitches: GKE_SWITCHES,
  monitorsOfWholeNode: (labels) =>
    labels.some((label) => label.endsWith('-dra')) ? "DCGM's pods" : undefined,
};
