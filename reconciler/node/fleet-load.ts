import type { Index } from '../../adapters/kube/store.ts';
import { clock } from '../../model/clock.ts';
import { knownHealth } from '../../model/health.ts';
import { FAULT_CLASSES, POLICY_TABLE, type FaultClass } from '../../model/reasons.ts';
import { keepsPodsAway } from '../../model/resources/dra.ts';
import {
  GPU_LABEL,
  holdsInForce,
  isInService,
  needsCordon,
  usesNodeBudget,
  type Gpu,
  type GpuStatus,
} from '../../model/resources/gpu.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import { countsAgainst, type LoadElsewhere } from '../policy/brakes.ts';
import { statusOnReturn } from '../policy/placement.ts';
import type { ClusterView } from '../cache/cluster-view.ts';
import { faultOfRule } from './taint/desired-rules.ts';

/**
 * What the brakes need to know of the whole fleet. It derives from stored Gpu statuses and rules, so
 * it survives a restart, and from statuses whose write is still in flight.
 */
export class FleetLoad {
  readonly byHealth: Index<Gpu>;
  readonly byFinding: Index<Gpu>;
  /** By the cause of a cordon, which is empty for device taints. */
  readonly byIsolation: Index<Gpu>;
  readonly #view: ClusterView;
  readonly #settings: ControllerSettings;
  readonly #byRole: Index<Gpu>;
  readonly #inFlight = new Map<string, GpuStatus[]>();
  // By node, and kept up to date, so that a decision costs the same however many GPUs are held.
  readonly #takenOut = { Hardware: new RunningSum(), Workload: new RunningSum() };
  readonly #heldNodes = new RunningSum();
  readonly #trainingNodes = new RunningSum();
  readonly #lastEvictions = new Map<string, number>();
  readonly #changedNodes = new Set<string>();

  constructor(view: ClusterView, settings: ControllerSettings) {
    const { gpus } = view;
    this.#view = view;
    this.byIsolation = gpus.index(({ status }) => [
      status?.isolation && (status.isolation.cause ?? ''),
    ]);
    this.#settings = settings;
    this.byHealth = gpus.index(({ status }) => [
      status && !status.retiredAt ? knownHealth(status.health) : undefined,
    ]);
    this.byFinding = gpus.index(({ status }) => status?.findings.map(({ reason }) => reason) ?? []);
    this.#byRole = gpus.index(({ status }) => [
      holdsInForce(status).length > 0 || status?.deferred.length ? 'heldOrDeferred' : undefined,
      status?.deferred.some(({ cause }) => cause === 'Budget' || cause === 'NodeBudget')
        ? 'waiting'
        : undefined,
      status?.pluginRestart || status?.driverTaints?.some(keepsPodsAway) ? 'marked' : undefined,
    ]);
    gpus.onChange((current, previous) => {
      for (const gpu of [current, previous])
        if (gpu?.status) this.#changedNodes.add(gpu.status.node);
    });
    view.nodes.onChange((current, previous) => {
      if (current && !previous) this.#changedNodes.add(current.metadata.name);
    });
    view.rules.onChange((current, previous) => {
      for (const rule of [current, previous])
        for (const node of view.rulesByNode.keysOf(rule)) this.#changedNodes.add(node);
    });
  }

  get limit(): number {
    const attached = this.byHealth
      .keys()
      .reduce((sum, health) => sum + this.byHealth.count(health), 0);
    const { budgetGpus, budgetPercent } = this.#settings;
    return Math.max(budgetGpus, Math.floor((attached * budgetPercent) / 100));
  }

  /** The budget of the training profile, in nodes. Other nodes do not add to it. */
  get nodeBudget(): { nodes: number; limit: number; used: number } {
    this.#recount();
    const { budgetNodes, budgetPercent } = this.#settings;
    const nodes = this.#trainingNodes.total;
    const limit = Math.max(budgetNodes, Math.floor((nodes * budgetPercent) / 100));
    return { nodes, limit, used: this.#heldNodes.total };
  }

  /** GPUs with a hold or a deferred action. */
  heldOrDeferred(): GpuStatus[] {
    return this.#stored('heldOrDeferred');
  }

  /** GPUs that the vendor's plugin keeps pods away from. */
  markedByDriver(): GpuStatus[] {
    return this.#stored('marked');
  }

  /** How many GPUs the holds of one class make unschedulable. */
  takenOut(budget: FaultClass): number {
    this.#recount();
    return this.#takenOut[budget].total;
  }

  /** Call with the planned statuses before writing them, and with none once they are stored. */
  setInFlight(node: string, statuses: GpuStatus[]): void {
    if (statuses.length > 0) this.#inFlight.set(node, statuses);
    else this.#inFlight.delete(node);
    this.#changedNodes.add(node);
    // Otherwise the next fault would wait for a count of each node that has had a pass since the last.
    if (statuses.length === 0) this.#recount();
  }

  elsewhereThan(node: string): LoadElsewhere {
    return {
      unstored: this.#inFlight.get(node),
      limit: () => this.limit,
      held: (budget) => this.takenOut(budget) - this.#takenOut[budget].of(node),
      nodeLimit: () => this.nodeBudget.limit,
      heldNodes: () => this.nodeBudget.used - this.#heldNodes.of(node),
      waiting: () => this.#waitingElsewhereThan(node),
      evictingNodes: (now) => {
        this.#recount();
        const recent = [...this.#lastEvictions].filter(
          ([, startedAt]) => now - startedAt < this.#settings.evictionWindow,
        );
        return new Set(recent.map(([name]) => name));
      },
    };
  }

  *#waitingElsewhereThan(node: string): Iterable<GpuStatus> {
    for (const { status } of this.#byRole.each('waiting')) {
      if (status && status.node !== node) yield status;
    }
  }

  #recount(): void {
    for (const node of this.#changedNodes) {
      const stored = this.#statusesOn(node);
      const planned = this.#inFlight.get(node);
      const statuses = [...stored, ...(planned ?? [])];
      for (const budget of FAULT_CLASSES) {
        const takenOut = statuses
          .filter((status) => countsAgainst(status, budget))
          .flatMap((status) => (needsCordon(status) ? (planned ?? stored) : [status]))
          .filter(({ retiredAt }) => !retiredAt);
        const all = [...takenOut, ...this.#taintedWithoutHold(node, budget)];
        this.#takenOut[budget].set(node, new Set(all.map(({ uuid }) => uuid)).size);
      }
      this.#heldNodes.set(node, Number(statuses.some(usesNodeBudget)));
      this.#trainingNodes.set(node, Number(statuses.some(({ profile }) => profile === 'training')));
      const evictions = statuses.flatMap(({ lastEvictionAt }) => lastEvictionAt ?? []);
      if (evictions.length === 0) this.#lastEvictions.delete(node);
      else this.#lastEvictions.set(node, Math.max(...evictions.map(Date.parse)));
    }
    this.#changedNodes.clear();
  }

  /** What comes back with a Node counts at once, since other nodes can be planned before it is stored. */
  #statusesOn(node: string): GpuStatus[] {
    const view = this.#view;
    const stored = view.gpusByNode.get(node).flatMap(({ status }) => status ?? []);
    if (!view.nodes.get(node)) return stored;
    const [report, resources] = [view.liveReport(node), view.managedResourcesOn(node)];
    const now = clock.now();
    return stored.map((status) => statusOnReturn(status, report, resources, now) ?? status);
  }

  /** A crash can come between a fault's rule and its hold. */
  #taintedWithoutHold(node: string, budget: FaultClass): GpuStatus[] {
    return this.#view.rulesByNode.get(node).flatMap((rule) => {
      const status = this.#view.gpuOn(node, rule.metadata.labels?.[GPU_LABEL]);
      const reason = faultOfRule(rule);
      if (!status || !isInService(status) || !reason) return [];
      return POLICY_TABLE[reason].faultClass === budget ? status : [];
    });
  }

  #stored(role: 'heldOrDeferred' | 'marked'): GpuStatus[] {
    return this.#byRole.get(role).flatMap(({ status }) => (status ? [status] : []));
  }
}

class RunningSum {
  total = 0;
  readonly #parts = new Map<string, number>();

  of(key: string): number {
    return this.#parts.get(key) ?? 0;
  }

  set(key: string, amount: number): void {
    this.total += amount - this.of(key);
    if (amount === 0) this.#parts.delete(key);
    else this.#parts.set(key, amount);
  }
}
