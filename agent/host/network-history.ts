import type { Numbers } from '../../checks/check.ts';
import {
  adaptersInUse,
  gidKey,
  portKey,
  type RdmaPort,
  type RdmaReading,
} from '../../model/rdma.ts';
import type { KnownAdapter, KnownNetwork } from '../../model/resources/known-network.ts';
import type { HostStart } from './host-state.ts';

const unlessEmpty = <T>(list: T[]) => (list.length > 0 ? list : undefined);
const higher = (a = 0, b = 0) => Math.max(a, b) || undefined;

/** Keeps the past of the node's InfiniBand and RoCE, in the form in which the report stores it. */
export class NetworkHistory {
  readonly known: KnownNetwork;

  constructor({ stored, restored }: HostStart) {
    // A reboot that does not bring a lost adapter back must not pass for a repair.
    const hadLoss = stored?.findings.some(({ reason }) => reason === 'NetworkAdapterLost');
    const ofEarlierBoot = (hadLoss ? stored?.networkAdapters : undefined)?.map(
      ({ pciAddress, name, linkLayer }) => ({ pciAddress, name, linkLayer }),
    );
    this.known = {
      infinibandPorts: restored?.infinibandPorts,
      rocePorts: restored?.rocePorts,
      networkAdapters: restored ? restored.networkAdapters : ofEarlierBoot,
    };
  }

  /** An older release stored its ports by name alone, which the reading gives an address. */
  peaks(reading: RdmaReading | undefined): Numbers {
    const { infinibandPorts = [], rocePorts = [] } = this.known;
    const peaks: Numbers = {};
    for (const port of [...infinibandPorts, ...rocePorts]) {
      const named = reading?.infinibandPorts.find(({ name }) => name === port.name);
      peaks[portKey(port.pciAddress ? port : (named ?? port))] = port.gigabits;
    }
    for (const port of rocePorts) if (port.hadGid) peaks[gidKey(port)] = 1;
    return peaks;
  }

  notePorts({ infinibandPorts, rocePorts }: RdmaReading, peaks: Numbers): void {
    const known = ({ name, pciAddress }: RdmaPort) => {
      const gigabits = peaks[portKey({ name, pciAddress })];
      return gigabits === undefined ? [] : [{ name, pciAddress, gigabits }];
    };
    this.known.infinibandPorts = unlessEmpty(infinibandPorts.flatMap(known));
    this.known.rocePorts = unlessEmpty(
      rocePorts.flatMap(known).map((port) => ({ ...port, hadGid: peaks[gidKey(port)] === 1 })),
    );
  }

  /** Returns the reading with all adapters that have been in use. */
  noteAdapters(reading: RdmaReading): RdmaReading {
    const known = new Map<string, KnownAdapter>(
      this.known.networkAdapters?.map((adapter) => [adapter.pciAddress, adapter]),
    );
    for (const adapter of adaptersInUse(reading)) {
      const { pciAddress, name, linkLayer, link } = adapter;
      if (!pciAddress || adapter.isVirtualFunction) continue;
      const before = known.get(pciAddress);
      // A new adapter stands for one of its kind that has left the bus: it moved, or was replaced.
      const replaced = [...known.values()].find(
        (old) => old.linkLayer === linkLayer && reading.onBus?.has(old.pciAddress) === false,
      );
      if (!before && replaced) known.delete(replaced.pciAddress);
      known.set(pciAddress, {
        ...{ pciAddress, name, linkLayer },
        pcieWidth: higher(link.width, before?.pcieWidth),
        pcieGeneration: higher(link.generation, before?.pcieGeneration),
      });
    }
    this.known.networkAdapters = unlessEmpty([...known.values()]);
    return { ...reading, knownAdapters: this.known.networkAdapters };
  }
}
