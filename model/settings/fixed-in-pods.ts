/** The settings that a pod's own layout decides, and that the chart and an AgentPool do not take. */
export const FIXED_IN_PODS = [
  'node',
  'namespace',
  'hostRoot',
  'kubeconfig',
  'standalone',
  'slurm',
  'metricsBindAddress',
  'healthProbeBindAddress',
];
