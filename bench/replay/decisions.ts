// What the controller saw and decided. Times are in milliseconds from the trace's start.
import type { PROFILES } from '../../model/policy.ts';
import type { HoldReason, Reason } from '../../model/reasons.ts';

export type Profile = (typeof PROFILES)[number];

/** Of one node and its GPUs, from `at` until its next state. */
export interface NodeState {
  at: number;
  findings: { reason: Reason; since: number }[];
  holds: { uuid: string; reason: HoldReason; wholeNode: boolean; isRecovering: boolean }[];
  /** The reasons whose hold or eviction a brake defers. */
  braked: HoldReason[];
}

/** By node, in order. */
export type Decisions = Map<string, NodeState[]>;
