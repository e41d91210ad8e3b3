import { ACTIONS, type Action } from '../../model/health.ts';
import {
  isLoss,
  POLICY_TABLE,
  type FaultClass,
  type HoldReason,
  type Reason,
} from '../../model/reasons.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import { findDeferral, type Deferral } from '../../model/resources/hold.ts';

/** The rest of the fleet, as one node's decisions see it. */
export interface LoadElsewhere {
  limit(): number;
  held(budget: FaultClass): number;
  nodeLimit(): number;
  /** How many other nodes use the node budget. */
  heldNodes(): number;
  /** GPUs that wait for a budget. */
  waiting(): Iterable<GpuStatus>;
  /** This node's last plan, if its write was put off or has failed. It keeps its places. */
  unstored?: GpuStatus[];
  /** Includes this node. */
  evictingNodes(now: number): Set<string>;
}

export interface Urgency {
  reason: HoldReason;
  action: Action;
  since: string;
}

/** Worst first, and among equals the one that has waited longest. */
export function byUrgency(a: Urgency, b: Urgency): number {
  const rank = ({ reason, action }: Urgency) =>
    ACTIONS.indexOf(action) * 2 + Number(isLoss(reason));
  return rank(b) - rank(a) || a.since.localeCompare(b.since);
}

export function countsAgainst(status: GpuStatus | undefined, budget: FaultClass): boolean {
  return holdsInForce(status).some((hold) => hold.budget === budget);
}

/** A lost GPU is tainted even past the budget; it counts then, but has not been admitted. */
export function isAdmitted(status: GpuStatus | undefined, budget: FaultClass): boolean {
  const isPastBudget = (reason: HoldReason) =>
    findDeferral(status?.deferred ?? [], reason, 'Budget');
  // RepeatOffender is added to another hold, whether that was admitted or not.
  const holds = holdsInForce(status).filter(({ reason }) => reason !== 'RepeatOffender');
  return holds.some((hold) => hold.budget === budget && !isPastBudget(hold.reason));
}

/** Limits how much of the fleet findings may take out, during one pass over one node. */
export class Brakes {
  readonly #load: LoadElsewhere;
  readonly #collateral: string[];
  readonly #held: Record<FaultClass, Set<string>> = { Hardware: new Set(), Workload: new Set() };
  readonly #admitted: Record<FaultClass, Set<string>> = {
    Hardware: new Set(),
    Workload: new Set(),
  };

  /**
   * Holds that this pass ends still count, until that is stored. `collateral` are the GPUs that
   * any hold on this node takes along, as a cordon does.
   */
  constructor(load: LoadElsewhere, lastStatuses: GpuStatus[], collateral: string[]) {
    this.#load = load;
    this.#collateral = collateral;
    for (const budget of ['Hardware', 'Workload'] as const) {
      for (const lastStatus of [...lastStatuses, ...(load.unstored ?? [])]) {
        if (countsAgainst(lastStatus, budget)) this.#held[budget].add(lastStatus.uuid);
        if (isAdmitted(lastStatus, budget)) this.#record([lastStatus.uuid], budget);
      }
    }
  }

  /** Its hold was lost in a crash, or has just ended. The GPU keeps its place while the rule stands. */
  countRuleWithoutHold(uuid: string, reason: Reason): void {
    const budget = POLICY_TABLE[reason].faultClass;
    // A lost GPU may have been tainted past the budget, and a cordon would take more than this GPU.
    if (isLoss(reason) || this.#collateral.length > 0) this.countPastBudget(uuid, budget);
    else this.#record([uuid], budget);
  }

  /** Admits all of these GPUs, or none that was not admitted before. */
  admit(uuids: string[], budget: FaultClass, urgency: Urgency): boolean {
    if (uuids.every((uuid) => this.#admitted[budget].has(uuid))) return true;
    const wanted = new Set([...uuids, ...this.#collateral]);
    const held = this.#load.held(budget) + new Set([...this.#held[budget], ...wanted]).size;
    const limit = this.#load.limit();
    // A node with more GPUs than the budget would otherwise wait for ever. A drain for a reboot is
    // no fault, and takes healthy GPUs.
    const isOnlyFault = held === wanted.size && limit > 0 && urgency.reason !== 'NodeReboot';
    const spare = Math.max(limit - held, isOnlyFault ? 0 : -1);
    if (spare < 0 || this.#hasMoreAhead(spare, budget, urgency)) return false;
    this.#record(uuids, budget);
    return true;
  }

  countPastBudget(uuid: string, budget: FaultClass): void {
    this.#held[budget].add(uuid);
  }

  mayStartEvicting(node: string, maxNodes: number, now: number): boolean {
    const nodes = this.#load.evictingNodes(now);
    return nodes.has(node) || nodes.size < maxNodes;
  }

  #record(admitted: string[], budget: FaultClass): void {
    for (const uuid of [...admitted, ...this.#collateral]) {
      this.#held[budget].add(uuid);
      this.#admitted[budget].add(uuid);
    }
  }

  #hasMoreAhead(than: number, budget: FaultClass, urgency: Urgency): boolean {
    const isAhead = (deferral: Deferral) =>
      deferral.cause === 'Budget' && deferral.budget === budget && byUrgency(deferral, urgency) < 0;
    let ahead = 0;
    for (const status of this.#load.waiting()) {
      if (!countsAgainst(status, budget) && status.deferred.some(isAhead)) ahead++;
      if (ahead > than) return true;
    }
    return false;
  }
}
