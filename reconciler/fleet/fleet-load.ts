import type { Index, Store } from '../../adapters/kube/store.ts';
import type { FaultClass } from '../../model/reasons.ts';
import { keepsPodsAway } from '../../model/resources/dra.ts';
import { holdsInForce, type Gpu, type GpuStatus } from '../../model/resources/gpu.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import { msSince } from '../../model/time.ts';
import { countsAgainst, type LoadElsewhere } from '../holds/brakes.ts';

/**
 * What the brakes need to know of the whole fleet. It derives from stored Gpu statuses, so it
 * survives a restart, and from statuses whose write is still in flight.
 */
export class FleetLoad {
  readonly byHealth: Index<Gpu>;
  readonly #settings: ControllerSettings;
  readonly #byRole: Index<Gpu>;
  readonly #inFlight = new Map<string, GpuStatus[]>();

  constructor(gpus: Store<Gpu>, settings: ControllerSettings) {
    this.#settings = settings;
    this.byHealth = gpus.index(({ status }) => [status?.retiredAt ? undefined : status?.health]);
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

  /** GPUs that NVIDIA's DRA plugin keeps pods away from. */
  markedByDriver(): GpuStatus[] {
    return this.#stored('marked');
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
      held: (budget: FaultClass) => {
        const held = elsewhere([...this.troubled(), ...inFlight()]).filter((status) =>
          countsAgainst(status, budget),
        );
        return new Set(held.map(({ uuid }) => uuid)).size;
      },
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
