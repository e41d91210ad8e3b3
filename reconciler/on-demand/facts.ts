// All that attach on demand decides by. `gather/` reads it from the caches, and `plan/` is pure.
import type { Obstacle } from '../../model/on-demand.ts';
import type { FailureCondition } from '../../model/resources/pool-offer.ts';
import type { OnDemandModel } from '../../model/settings/on-demand-settings.ts';

/** A node on the fabric. */
export interface FabricNode {
  name: string;
  hostname: string;
  labels: Record<string, string>;
  pool: string;
  /** Why it takes no new GPU, as the rest of a sentence that starts with its name. */
  whyClosed?: string;
}

export type GpuState =
  /** The scheduler can allocate it now. */
  | 'Ready'
  /** It will be within seconds: a check has it, or its plugin restarts. */
  | 'AlmostReady'
  /** On its way, or at the gate. */
  | 'Attaching'
  /** The fabric has not been asked for it yet. */
  | 'Queued'
  | 'Failed'
  | 'InUse'
  /** Split by MIG, tainted by someone else, or undrained with its fault. It goes back like an idle one. */
  | 'Unusable'
  | 'Held'
  | 'Leaving';

/** A GPU of the fabric in any state, or a built-in one that is idle. */
export interface KnownGpu {
  node: string;
  state: GpuState;
  /** The driver's name for its model. */
  product?: string;
  /** It is AlmostReady because its DRA plugin does not list it now. */
  isUnpublished?: boolean;
  /** It is Held because it has failed a required check. */
  hasFailedGate?: boolean;
  resource?: {
    name: string;
    model: string;
    isOwn: boolean;
    /** The pool's count no longer includes it. */
    isCounted: boolean;
    idleSince?: number;
    /** What its attach is at. */
    progress: string;
    failure?: Obstacle;
    /** It is Leaving, and nothing keeps it from being free and good soon. */
    willBeFree?: boolean;
  };
}

export interface PoolCount {
  pool: string;
  model: string;
  /** Free and not known to be bad, when the fabric was last asked. */
  free: number;
  /** The UUIDs of those that are left out. */
  knownBad: string[];
  problem?: string;
}

/** One device that the scheduler has allocated for a pod. */
export interface WantedGpu {
  /** Set if that is a placeholder. It is empty for a model that is no longer offered. */
  model?: string;
  /** The real GPUs that its request may select. */
  products: string[];
}

export interface Signal extends Obstacle {
  type: FailureCondition;
}

export interface PendingPod {
  namespace: string;
  name: string;
  uid: string;
  since: string;
  mayRunOn: (node: string) => boolean;
  /** Set while it has placeholders. */
  allocation?: {
    node: string;
    at: string;
    gpus: WantedGpu[];
    signal?: Signal;
    /** One of its real GPUs is being detached, and cannot go until the pod lets go of it. */
    hasLeavingGpu?: boolean;
  };
  /** Set once the scheduler has found no place for it: how many it needs of each model that fits. */
  unserved?: { counts: Map<string, number>; message: string; mayUseDevicePlugin?: boolean };
  /** The same for pods that may run on the same nodes. */
  placement: string;
  /** Set if its claim asks for all devices or for admin access, and so takes any placeholder in sight. */
  takesAll?: boolean;
  /** The scheduler has stopped at one of its selectors, perhaps on a placeholder. */
  hasSelectorError?: boolean;
  /** With either of those: it may run on a node that has real GPUs. */
  canDoWithout?: boolean;
  /** The scheduler has given it real GPUs only. */
  isServed?: boolean;
}

export interface OnDemandFacts {
  now: number;
  models: OnDemandModel[];
  idleMs: number;
  retryDelay: number;
  stoppedBy: Obstacle | undefined;
  nodes: Map<string, FabricNode>;
  gpus: KnownGpu[];
  pools: PoolCount[];
  pods: PendingPod[];
}

export const isIdle = ({ state }: KnownGpu) => state === 'Ready' || state === 'AlmostReady';
/** It serves no pod, and goes back to the pool in time. */
export const isUnused = (gpu: KnownGpu) => isIdle(gpu) || gpu.state === 'Unusable';
export const isComing = ({ state }: KnownGpu) => state === 'Attaching' || state === 'Queued';
