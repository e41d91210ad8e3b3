// Why a pod waits for a GPU of the fabric's pool, and what the exporter shows of that.

export const WAIT_CAUSES = {
  Attaching: 'A GPU is being attached and checked for it.',
  Rescheduling: 'A GPU is there, and the scheduler is placing the pod again.',
  PoolEmpty: 'The pool has too few free GPUs that are not known to be bad.',
  NoRoom: 'No node that the pod may run on can take the GPUs now.',
  AttachFailed: "The attach to the pod's node keeps failing.",
  TooManyGpus: 'It asks for more GPUs than `maxPerNode`.',
  ClaimNotSupported: 'Its claim asks for all devices or for admin access.',
  ClaimNotMet: 'The GPUs that were attached for it do not meet its claim, or a selector fails.',
  NotTaken: 'GPUs are on offer, and something else keeps the scheduler from placing it.',
  ObserveMode: 'The mode is observe.',
  Paused: 'The fleet is paused.',
  FabricDown: 'The fabric manager does not answer, or does not count its pool.',
  CohdiActive: "CoHDI's operator runs, or its DRA driver has an offer.",
  GateOff: 'The cluster has no binding conditions.',
  NotOffered: 'The model of its placeholder is no longer in `onDemand`.',
};

export type WaitCause = keyof typeof WAIT_CAUSES;

export interface Obstacle {
  cause: WaitCause;
  message: string;
}

export interface PodWait extends Obstacle {
  namespace: string;
  name: string;
  uid: string;
  /** When the pod was created. */
  since: string;
  model: string;
  /** Where its GPU is, or is being attached. */
  node?: string;
}

export interface OnDemandSnapshot {
  /** Why nothing at all is on offer. */
  stoppedBy: Obstacle | undefined;
  waits: PodWait[];
  /** By model, as the fabric counts them. */
  freeGpus: Record<string, number>;
  models: {
    model: string;
    /** Free in the pool and not known to be bad, less what is about to be attached. */
    available: number;
    /** Of gpuwarden's own requests. */
    gpus: Record<'attaching' | 'in_use' | 'idle' | 'held', number>;
  }[];
}

/** The reasons of a pod's Events. The second one's message starts with the cause. */
export const ATTACHING_EVENT = 'AttachingGpu';
export const NO_GPU_EVENT = 'NoGpuOnDemand';
