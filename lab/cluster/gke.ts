// What GKE runs on a GPU node. Google does not publish these manifests, so they follow its docs.
import { GKE_PLUGIN_NAME, MONITORS_AS } from './lab-pod.ts';
import { daemonSet, namespace } from './manifests.ts';

const ACCELERATOR = 'cloud.google.com/gke-accelerator';
const DRIVER_VERSION = 'cloud.google.com/gke-gpu-driver-version';
const TOLERATES_ALL = [{ operator: 'Exists' }];

export const GKE_LABELS = { [ACCELERATOR]: 'nvidia-h100-80gb', [DRIVER_VERSION]: 'latest' };

export const GKE_MANIFESTS = [
  namespace('gke-managed-system'),
  daemonSet(`${GKE_PLUGIN_NAME}-large-cos`, 'kube-system', {
    labels: { 'k8s-app': GKE_PLUGIN_NAME },
    tolerations: TOLERATES_ALL,
    nodeRequirements: [
      { key: ACCELERATOR, operator: 'Exists' },
      { key: 'gke-no-default-nvidia-gpu-device-plugin', operator: 'NotIn', values: ['true'] },
    ],
  }),
  daemonSet('dcgm-exporter', 'gke-managed-system', {
    labels: { app: 'dcgm-exporter' },
    annotations: { [MONITORS_AS]: 'dcgm-exporter' },
    tolerations: TOLERATES_ALL,
    nodeRequirements: [{ key: DRIVER_VERSION, operator: 'In', values: ['default', 'latest'] }],
  }),
];
