import type { Observation } from '../../model/finding.ts';
import type { KnownPort, NodeReport } from '../../model/resources/gpu-node.ts';
import type { InfinibandPort } from '../../model/snapshots.ts';
import { checkPortFlaps, checkPortRates, checkPortStates } from '../../checks/infiniband.ts';
import { CounterGrowth } from '../../checks/history/counter-growth.ts';
import type { HostState } from './host-state.ts';
import { Lasting } from '../../checks/history/grace-period.ts';

/** Compares the host's InfiniBand ports with how they have been in this boot. */
export class InfinibandWatch {
  ports: InfinibandPort[] = [];
  known: KnownPort[];
  readonly #host: HostState;
  readonly #states: Lasting;
  #losses = new Map<string, CounterGrowth>();
  #flaps: Observation[] = [];

  constructor(host: HostState, restored: NodeReport | undefined) {
    this.#host = host;
    this.known = restored?.infinibandPorts ?? [];
    this.#states = new Lasting(restored?.findings.filter(({ check }) => check === 'infiniband'));
  }

  get observations(): Observation[] {
    return [...this.#states.confirmed, ...this.#flaps];
  }

  record(ports: InfinibandPort[], readAt: number): void {
    const { settings, linkGraceMs, isSettling } = this.#host;
    this.ports = ports;
    // A port that has left sysfs may have been handed to a pod, so only a count can miss it.
    this.known = ports.flatMap(({ name, isActive, gigabits = 0 }) => {
      const best = this.known.find((port) => port.name === name)?.gigabits;
      if (isActive) return [{ name, gigabits: Math.max(best ?? 0, gigabits) }];
      return best === undefined ? [] : [{ name, gigabits: best }];
    });
    const states = [
      ...checkPortStates(ports, this.known, settings.expectedInfinibandPorts),
      ...checkPortRates(ports, this.known),
    ];
    this.#states.record(states, readAt, linkGraceMs);

    const counters = new Map<string, CounterGrowth>();
    const recentLosses = new Map<string, number>();
    for (const { name, linkLosses } of ports) {
      const counter = this.#losses.get(name) ?? new CounterGrowth();
      if (isSettling) counter.rebase();
      counters.set(name, counter);
      recentLosses.set(name, counter.record(linkLosses, readAt, settings.errorWindow));
    }
    this.#losses = counters;
    this.#flaps = checkPortFlaps(recentLosses);
  }
}
