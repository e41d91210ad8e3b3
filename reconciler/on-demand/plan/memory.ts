// What one pass tells the next. Its loss in a crash costs a pod one more try, and nothing else.
import type { Obstacle } from '../../../model/on-demand.ts';
import type { WantedGpu } from '../facts.ts';

/** A pod that was told to drop its placeholders, and has not been placed again. */
export interface Move {
  gpus: WantedGpu[];
  /** Where GPUs are kept for it. Absent if it is sent to any node that has room. */
  node?: string;
  /** Tells the allocation that it drops from a later one. */
  allocatedAt: string;
  until: number;
  isDropped?: boolean;
}

export interface PodMemory {
  move?: Move;
  /** How often it has left GPUs untouched that were ready for it, and when that is forgotten. */
  misses?: { count: number; until: number };
  /** It took this many placeholders on a node that had no room for them. */
  refusedWith?: { model: string; placeholders: number };
  /** When the offers were first withdrawn for its claim's sake. */
  offersWithdrawnAt?: number;
}

/** A node or a pool that has refused an attach, and is not asked again for a while. */
export interface Refusal extends Obstacle {
  model: string;
  node?: string;
  pool?: string;
  until: number;
  /** The node's GPUs, or the pool's free ones. A change for the better ends it early. */
  count: number;
}

export interface Memory {
  pods: Map<string, PodMemory>;
  refusals: Refusal[];
  /** By node: since when its DRA plugin has not listed an idle GPU. */
  unpublishedSince: Map<string, number>;
}

export const newMemory = (): Memory => ({
  pods: new Map(),
  refusals: [],
  unpublishedSince: new Map(),
});
