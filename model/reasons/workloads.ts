// Pods and processes that use a GPU, or try to.
import { NOTICE, type ReasonRows } from './row.ts';

export const WORKLOAD_REASONS = {
  LeftoverProcess: {
    health: 'Healthy',
    remedy: 'None',
    action: 'Taint',
    faultClass: 'Workload',
    meaning: 'A workload process has the GPU open, but the GPU is not allocated to any claim.',
    nextStep: 'Stop the process, unless it should be there.',
  },
  StaleEviction: {
    health: 'Healthy',
    remedy: 'None',
    action: 'Taint',
    faultClass: 'Workload',
    meaning: 'Kubernetes evicts pods from the GPU for a NoExecute taint that is gone.',
    nextStep: 'Restart kube-controller-manager, then run `gpuwarden undrain UUID`.',
  },
  PrepareBlocked: {
    ...NOTICE,
    meaning: "A pod cannot start on the GPU, because of its claim or the DRA driver's state.",
    nextStep: "Read the pod's Events, then fix its claim or NVIDIA's DRA plugin.",
  },
  PrepareFailed: {
    health: 'Faulty',
    remedy: 'Reset',
    action: 'Taint',
    meaning: 'The DRA driver keeps failing to prepare the GPU for a pod. The pod is removed.',
    nextStep: "Reset the GPU and restart NVIDIA's DRA plugin. Its log has the error.",
  },
} satisfies ReasonRows;
