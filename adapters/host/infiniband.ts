import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { attempt } from '../../model/errors.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import type { RdmaReading, RocePort } from '../../model/rdma.ts';
import { GidTable } from './gid-table.ts';
import { readFromMemory, readKernelFiles } from './kernel-files.ts';
import { readNetworkFunctions } from './pci-bus.ts';
import { COUNTER_FILES, RdmaListing, STATE_FILES, TRAFFIC_FILE } from './rdma-listing.ts';

const ADAPTER_FILES = [
  'hca_type',
  ...['current', 'max', '../max'].flatMap((of) => [
    `device/${of}_link_width`,
    `device/${of}_link_speed`,
  ]),
  ...['correctable', 'nonfatal', 'fatal'].map((kind) => `device/aer_dev_${kind}`),
];
/** Firmware can refuse a function's counters, and the driver logs an error for every try. */
const READINGS_BETWEEN_TRIES = 120;

const namesIn = (folder: string) => attempt(() => readdirSync(folder));

/** Reads InfiniBand and RoCE, with one child. It remembers what is not worth reading again. */
export class RdmaSysfs {
  #gidTables = new Map<string, GidTable>();
  /** For each counter, the readings until its next try. */
  #counters = new Map<string, number | 'works'>();

  /** Empty on a host without them. Can block on an adapter whose firmware is stuck. */
  async read(hostRoot: string): Promise<RdmaReading> {
    const folder = join(hostRoot, 'sys/class/infiniband');
    const interfaces = join(hostRoot, 'sys/class/net');
    const listing = new RdmaListing();
    const files: string[] = [];
    const counters: string[] = [];
    const ofRoce = new Map<string, Partial<RocePort>>();
    const gidTables = new Map<string, GidTable>();

    for (const device of namesIn(folder) ?? []) {
      const parent = basename(attempt(() => readlinkSync(join(folder, device, 'device'))) ?? '');
      // Virtual functions and subfunctions come and go with pods, and share their parent's link.
      if (existsSync(join(folder, device, 'device/physfn')) || parent.includes('.sf.')) continue;
      const address = canonicalPciAddress(parent);
      if (address) listing.setOnDevice(device, 'address', address);
      files.push(...ADAPTER_FILES.map((file) => `${device}/${file}`));

      for (const number of namesIn(join(folder, device, 'ports')) ?? []) {
        const port = `${device}/ports/${number}`;
        const path = join(folder, port);
        const linkLayer = readFromMemory(join(path, 'link_layer')) ?? '';
        listing.setOnPort(device, number, 'link_layer', linkLayer);
        files.push(...STATE_FILES.map((file) => `${port}/${file}`));
        counters.push(...COUNTER_FILES.map((file) => `${port}/${file}`));
        if (linkLayer !== 'Ethernet') continue;

        counters.push(`${port}/${TRAFFIC_FILE}`);
        const table = this.#gidTables.get(path) ?? new GidTable(path, interfaces);
        gidTables.set(path, table);
        const own = namesIn(join(folder, device, 'device/net'));
        const name = own?.length === 1 ? own[0] : readFromMemory(join(path, 'gid_attrs/ndevs/0'));
        const losses = name && readFromMemory(join(interfaces, name, 'carrier_down_count'));
        if (losses) listing.setOnPort(device, number, 'carrier_down_count', losses);
        ofRoce.set(`${device}/${number}`, { hasGid: table.hasGid(), isInPod: own?.length === 0 });
      }
    }
    this.#gidTables = gidTables;

    const due = counters.filter((file) => this.#readingsLeft(file) === 0);
    const lines = await readKernelFiles(folder, [...files, ...due]);
    for (const line of lines) listing.read(line);
    this.#noteCounters(counters, lines);

    const reading = listing.reading();
    return {
      ...reading,
      rocePorts: reading.rocePorts.map((port) => ({ ...port, ...ofRoce.get(port.name) })),
      onBus: await readNetworkFunctions(hostRoot, { isAsked: existsSync(folder) }),
    };
  }

  #readingsLeft(counter: string): number {
    const left = this.#counters.get(counter);
    return typeof left === 'number' ? left : 0;
  }

  #noteCounters(counters: string[], lines: string[]): void {
    const answered = new Set(lines.map((line) => /^([^:]+):\d/.exec(line)?.[1]));
    this.#counters = new Map(
      counters.map((file): [string, number | 'works'] => {
        if (answered.has(file) || this.#counters.get(file) === 'works') return [file, 'works'];
        return [file, (this.#readingsLeft(file) || READINGS_BETWEEN_TRIES) - 1];
      }),
    );
  }
}
