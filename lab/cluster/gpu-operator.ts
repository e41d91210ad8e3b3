// The GPU Operator's operands, as far as they decide who has a GPU and when a pod can run.
import { DEVICE_PLUGIN_LABEL } from './device-plugin.ts';
import { pluginDaemonSet } from './dra-plugin.ts';
import { IGNORES_SIGTERM, MONITORS_AS, OPENS_NO_GPU } from './lab-pod.ts';
import { adminClaimSpec, daemonSet, type PodTemplate } from './manifests.ts';

export const OPERATOR_NAMESPACE = 'gpu-operator';

const deployLabel = (operand: string) => `nvidia.com/gpu.deploy.${operand}`;

/** What the Operator puts on a node that its DRA stack serves. */
export const DRA_STACK_LABELS = Object.fromEntries(
  ['dra-driver', 'dra-validator', 'dcgm-dra', 'dcgm-exporter-dra'].map((operand) => [
    deployLabel(operand),
    'true',
  ]),
);

function operand(name: string, label: string, template: Partial<PodTemplate>) {
  return daemonSet(name, OPERATOR_NAMESPACE, {
    labels: { app: name },
    nodeSelector: { [deployLabel(label)]: 'true' },
    tolerations: [{ key: 'nvidia.com/gpu', operator: 'Exists', effect: 'NoSchedule' }],
    ...template,
  });
}

/** None tolerates a device taint. */
function claimTemplate(name: string, allocationMode: 'All' | 'ExactCount') {
  return {
    apiVersion: 'resource.k8s.io/v1',
    kind: 'ResourceClaimTemplate',
    metadata: { name, namespace: OPERATOR_NAMESPACE },
    spec: { spec: adminClaimSpec(allocationMode) },
  };
}

export const DRA_STACK_MANIFESTS = [
  {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: {
      name: OPERATOR_NAMESPACE,
      labels: { 'resource.kubernetes.io/admin-access': 'true' },
    },
  },
  // The lab's usual plugin, from NVIDIA's chart, leaves the Operator's nodes to it.
  pluginDaemonSet(undefined, [{ key: deployLabel('dra-driver'), operator: 'DoesNotExist' }]),
  claimTemplate('all-gpus', 'All'),
  claimTemplate('one-gpu', 'ExactCount'),
  operand('nvidia-dra-driver-kubelet-plugin', 'dra-driver', {
    labels: { 'app.kubernetes.io/name': 'nvidia-dra-driver' },
  }),
  operand('nvidia-dcgm-dra', 'dcgm-dra', {
    annotations: { [MONITORS_AS]: 'nv-hostengine' },
    claimTemplate: 'all-gpus',
  }),
  // Beside DCGM's own pod, the exporter asks that, and has a claim all the same.
  operand('nvidia-dcgm-exporter-dra', 'dcgm-exporter-dra', {
    annotations: { [OPENS_NO_GPU]: 'true' },
    claimTemplate: 'all-gpus',
  }),
  // A shell that sleeps, and so takes its whole grace period to end. The real one is 30 seconds.
  operand('nvidia-dra-validator', 'dra-validator', {
    annotations: { [OPENS_NO_GPU]: 'true', [IGNORES_SIGTERM]: 'true' },
    claimTemplate: 'one-gpu',
    terminationGracePeriodSeconds: 2,
  }),
];

export const MPS_LABEL = 'nvidia.com/mps.capable';

/** It has no deploy label of its own. Its server, which opens GPUs, starts only with a client. */
export const MPS_DAEMON_SET = daemonSet('nvidia-device-plugin-mps-control-daemon', 'default', {
  labels: { app: 'nvidia-device-plugin-mps-control-daemon' },
  nodeSelector: { [DEVICE_PLUGIN_LABEL]: 'true', [MPS_LABEL]: 'true' },
});
