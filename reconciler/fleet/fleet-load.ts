import type { Index } from '../../adapters/kube/store.ts';
import type { FaultClass } from '../../model/reasons.ts';
import { keepsPodsAway } from '../../model/resources/dra.ts';
import { holdsInForce, needsCordon, type Gpu, type GpuStatus } from '../../model/resources/gpu.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import { msSince } from '../../model/time.ts';
import { countsAgainst, type LoadElsewhere } from '../holds/brakes.ts';
import type { ClusterView } from './cluster-view.ts';

/**
 * What the brakes need to know of the whole fleet. It derives from stored Gpu statuses, so it
 * survives a restart, and from statuses whose write is still in flight.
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

  constructor(view: ClusterView, settings: ControllerSettings) {
    const { gpus } = view;
    this.#view = view;
    this.byIsolation = gpus.index(({ status }) => [
      status?.isolation && (status.isolation.cause ?? ''),
    ]);
    this.#settings = settings;
    this.byHealth = gpus.index(({ status }) => [status?.retiredAt ? undefined : status?.health]);
    this.byFinding = gpus.index(({ status }) => status?.findings.map(({ reason }) => reason) ?? []);
    this.#byRole = gpus.index(({ status }) => [
      holdsInForce(status).length > 0 || status?.deferred.length ? 'troubled' : undefined,
      status?.lastEvictionAt ? 'evicted' : undefined,
      status?.pluginRestart || status?.driverTaints?.some(keepsPodsAway) ? 'marked' : undefined,
    ]);
  }

  get limit(): number {
    const attached = this.byHealth
      .keys()
      .reduce((sum, health) => sum + this.byHealth.count(health), 0);
    const { budgetGpus, budgetPercent } = this.#settings;
    return Math.max(budgetGpus, Math.floor((attached * budgetPercent) / 100));
  }

  /** GPUs with a hold or a deferred action. */
  troubled(): GpuStatus[] {
    return this.#stored('troubled');
  }

  /** GPUs that NVIDIA's plugin keeps pods away from. */
  markedByDriver(): GpuStatus[] {
    return this.#stored('marked');
  }

  /** How many GPUs these statuses' holds of one class make unschedulable. */
  countTakenOut(statuses: GpuStatus[], budget: FaultClass): number {
    const onNode = (node: string) => this.#inFlight.get(node) ?? this.#view.residents(node);
    const takenOut = statuses
      .filter((status) => countsAgainst(status, budget))
      .flatMap((status) => (needsCordon(status) ? onNode(status.node) : [status]))
      .filter(({ retiredAt }) => !retiredAt);
    return new Set(takenOut.map(({ uuid }) => uuid)).size;
  }

  /** Call with the planned statuses before writing them, and with none once they are stored. */
  setInFlight(node: string, statuses: GpuStatus[]): void {
    if (statuses.length > 0) this.#inFlight.set(node, statuses);
    else this.#inFlight.delete(node);
  }

  elsewhereThan(node: string): LoadElsewhere {
    const inFlight = () => [...this.#inFlight.values()].flat();
    const elsewhere = (statuses: GpuStatus[]) => statuses.filter((status) => status.node !== node);
    return {
      limit: () => this.limit,
      held: (budget: FaultClass) =>
        this.countTakenOut(elsewhere([...this.troubled(), ...inFlight()]), budget),
      waiting: () => elsewhere(this.troubled()).filter(({ deferred }) => deferred.length > 0),
      evictingNodes: (now: number) => {
        const recent = [...this.#stored('evicted'), ...inFlight()].filter(
          ({ lastEvictionAt }) =>
            lastEvictionAt && msSince(lastEvictionAt, now) < this.#settings.evictionWindow,
        );
        return new Set(recent.map((status) => status.node));
      },
    };
  }

  #stored(role: 'troubled' | 'evicted' | 'marked'): GpuStatus[] {
    return this.#byRole.get(role).flatMap(({ status }) => (status ? [status] : []));
  }
}
