// The little that the rule for lemons needs of past incidents.
import { intern } from '../../../adapters/kube/intern.ts';
import type { IncidentSummary } from '../../../model/incidents.ts';
import { HOUR, MINUTE } from '../../../model/time.ts';

/** As for the alert GpuwardenCommonCause. */
const COMMON_CAUSE = { nodes: 3, withinMs: 15 * MINUTE };

export interface PastFault {
  incident: string;
  node: string;
  uuid: string | undefined;
  reason: string;
  start: number;
  /** Infinity while it is open. */
  end: number;
  hasHitPods: boolean;
  /** Other nodes had the same at that time. It stays set when their faults are forgotten. */
  isShared: boolean;
}

/** Nothing for a workload's fault, or for one that began under a drain, as when a cable is pulled. */
export function pastFaultOf(incident: IncidentSummary): PastFault | undefined {
  const { name, node, uuid, reason, startedAt, endedAt, pods, interventions } = incident;
  const wasDrained = interventions.some(({ action, at }) => action === 'Drain' && at <= startedAt);
  const [start, end] = [Date.parse(startedAt), endedAt ? Date.parse(endedAt) : Infinity];
  if (incident.faultClass !== 'Hardware' || wasDrained || !(start <= end)) return undefined;
  return {
    incident: name,
    node: intern(node),
    uuid: intern(uuid),
    reason: intern(reason),
    start,
    end,
    hasHitPods: pods.length > 0,
    isShared: false,
  };
}

class Groups<Key> {
  readonly #groups = new Map<Key, PastFault[]>();

  get(key: Key): PastFault[] {
    return this.#groups.get(key) ?? [];
  }

  all(): PastFault[][] {
    return [...this.#groups.values()];
  }

  // Unlike push, concat reserves no room for more, and most groups have one member.
  add(key: Key, fault: PastFault): void {
    this.#groups.set(key, this.get(key).concat(fault));
  }

  remove(key: Key, fault: PastFault): void {
    const rest = this.get(key).filter((other) => other !== fault);
    if (rest.length > 0) this.#groups.set(key, rest);
    else this.#groups.delete(key);
  }
}

const areClose = (a: PastFault, b: PastFault) =>
  Math.abs(a.start - b.start) <= COMMON_CAUSE.withinMs;
const hourOf = (time: number) => Math.floor(time / HOUR);

export class FaultHistory {
  readonly #byIncident = new Map<string, PastFault>();
  readonly #byNode = new Groups<string>();
  readonly #byGpu = new Groups<string>();
  readonly #byHour = new Groups<number>();

  get(incident: string): PastFault | undefined {
    return this.#byIncident.get(incident);
  }

  all(): PastFault[] {
    return [...this.#byIncident.values()];
  }

  onNode(node: string): PastFault[] {
    return this.#byNode.get(node);
  }

  ofGpu(uuid: string): PastFault[] {
    return this.#byGpu.get(uuid);
  }

  /** The faults of each node, and of each GPU. */
  groups(): PastFault[][] {
    return [...this.#byNode.all(), ...this.#byGpu.all()];
  }

  /** Takes the place of what was known of its incident. Returns the faults that turn out to be shared. */
  add(fault: PastFault): PastFault[] {
    const known = this.get(fault.incident);
    fault.isShared = known?.reason === fault.reason && known.isShared;
    this.remove(fault.incident);
    this.#byIncident.set(fault.incident, fault);
    this.#byNode.add(fault.node, fault);
    if (fault.uuid) this.#byGpu.add(fault.uuid, fault);
    this.#byHour.add(hourOf(fault.start), fault);

    // By node, or each fault of a node that flaps would be compared with all its others.
    const around = this.#around(fault);
    const byNode = new Map(around.map(({ node }) => [node, [] as PastFault[]]));
    for (const one of around) byNode.get(one.node)?.push(one);
    const nodesWith = (one: PastFault) =>
      [...byNode.values()].filter((faults) => faults.some((other) => areClose(one, other))).length;
    const shared = around.filter(
      (one) => !one.isShared && areClose(one, fault) && nodesWith(one) >= COMMON_CAUSE.nodes,
    );
    for (const one of shared) one.isShared = true;
    return shared;
  }

  remove(incident: string): void {
    const fault = this.get(incident);
    if (!fault) return;
    this.#byIncident.delete(incident);
    this.#byNode.remove(fault.node, fault);
    if (fault.uuid) this.#byGpu.remove(fault.uuid, fault);
    this.#byHour.remove(hourOf(fault.start), fault);
  }

  /** Those with its reason that can be close to one that is close to it, itself included. */
  #around({ reason, start }: PastFault): PastFault[] {
    const ms = 2 * COMMON_CAUSE.withinMs;
    return [...new Set([hourOf(start - ms), hourOf(start + ms)])]
      .flatMap((hour) => this.#byHour.get(hour))
      .filter((other) => other.reason === reason && Math.abs(other.start - start) <= ms);
  }
}
