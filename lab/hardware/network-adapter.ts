import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import type { HostTree } from './host-tree.ts';

const EMPTY_GID = '0000:0000:0000:0000:0000:0000:0000:0000';
const GID_SLOTS = 32;
const CONFIG = Buffer.from([0xb3, 0x15, 0x21, 0x10]);

export interface AdapterSpec {
  linkLayer?: 'InfiniBand' | 'Ethernet';
  gigabits?: number;
  model?: string;
  isCabled?: boolean;
}

/** A made-up ConnectX function with one port, behind a bridge, as sysfs shows it. */
export class SimulatedAdapter {
  readonly pciAddress: string;
  readonly #tree: HostTree;
  readonly #spec: Required<AdapterSpec>;
  readonly #folder: string;
  readonly #interface: string;
  #name = '';
  #losses = 0;

  constructor(tree: HostTree, name: string, bus: string, spec: AdapterSpec = {}) {
    this.pciAddress = `0000:${bus}:00.0`;
    this.#tree = tree;
    this.#spec = { linkLayer: 'Ethernet', gigabits: 400, model: 'MT4129', isCabled: true, ...spec };
    this.#folder = `sys/devices/pci0000:00/0001:${bus}:01.0/${this.pciAddress}`;
    this.#interface = `ens${bus}np0`;
    this.write('vendor', '0x15b3');
    this.write('class', this.#spec.linkLayer === 'Ethernet' ? '0x020000' : '0x020700');
    tree.write(`${this.#folder}/config`, CONFIG);
    for (const of of ['current', 'max', '../max']) {
      this.write(`${of}_link_width`, 16);
      this.write(`${of}_link_speed`, '32.0 GT/s PCIe');
    }
    this.setPcieErrors(0, 0);
    this.#link(`sys/bus/pci/devices/${this.pciAddress}`, this.#folder);
    this.loadDriver(name);
  }

  /** A file of the PCI function. */
  write(file: string, value: string | number): void {
    this.#tree.write(`${this.#folder}/${file}`, `${value}\n`);
  }

  writePort(file: string, value: string | number): void {
    this.write(`infiniband/${this.#name}/ports/1/${file}`, value);
  }

  loadDriver(name: string): void {
    const { linkLayer, model, isCabled } = this.#spec;
    const device = `${this.#folder}/infiniband/${name}`;
    this.#name = name;
    this.write(`infiniband/${name}/hca_type`, model);
    this.#link(`${device}/device`, this.#folder);
    this.writePort('link_layer', linkLayer);
    for (const counter of ['link_downed', 'symbol_error', 'port_rcv_errors', 'port_rcv_packets'])
      this.writePort(`counters/${counter}`, 0);
    this.writePort('hw_counters/packet_seq_err', 0);
    this.returnFromPod();
    this.setLink(isCabled);
    if (linkLayer === 'Ethernet') this.setAddress(isCabled ? 2 : undefined);
    this.#link(`sys/class/infiniband/${name}`, device);
  }

  /** A pod that is given the RDMA device for itself hides it in the same way. */
  unloadDriver(): void {
    this.#remove(`sys/class/infiniband/${this.#name}`, `${this.#folder}/infiniband`);
  }

  setLink(isUp: boolean, gigabits = this.#spec.gigabits): void {
    const isEthernet = this.#spec.linkLayer === 'Ethernet';
    const down = isEthernet ? '3: Disabled' : '2: Polling';
    this.writePort('state', isUp ? '4: ACTIVE' : '1: DOWN');
    this.writePort('phys_state', isUp ? '5: LinkUp' : down);
    this.writePort('rate', isUp ? `${gigabits} Gb/sec (4X NDR)` : '40 Gb/sec (4X QDR)');
  }

  /** The link goes and comes back between two readings. */
  flap(times: number): void {
    this.#losses += times;
    this.write(`net/${this.#interface}/carrier_down_count`, this.#losses);
    if (this.#spec.linkLayer === 'InfiniBand')
      this.writePort('counters/link_downed', Math.min(this.#losses, 255));
  }

  /** Each address takes two slots, for RoCE v1 and v2. The link-local one is always there. */
  setAddress(slot: number | undefined, owner = this.#interface): void {
    const gids = new Map([[0, 'fe80:0000:0000:0000:0200:00ff:fe00:0001']]);
    if (slot !== undefined) gids.set(slot, '0000:0000:0000:0000:0000:ffff:c000:0201');
    for (let index = 0; index < GID_SLOTS; index++) {
      const gid = gids.get(index - (index % 2));
      this.writePort(`gids/${index}`, gid ?? EMPTY_GID);
      if (!gid) continue;
      this.writePort(`gid_attrs/types/${index}`, index % 2 ? 'RoCE v2' : 'IB/RoCE v1');
      this.writePort(`gid_attrs/ndevs/${index}`, index < 2 ? this.#interface : owner);
    }
  }

  setPcieErrors(correctable: number, nonFatal: number): void {
    this.write(
      'aer_dev_correctable',
      `RxErr 0\nBadTLP ${correctable}\nTOTAL_ERR_COR ${correctable}`,
    );
    this.write('aer_dev_nonfatal', `CmpltTO ${nonFatal}\nTOTAL_ERR_NONFATAL ${nonFatal}`);
    this.write('aer_dev_fatal', 'DLP 0\nTOTAL_ERR_FATAL 0');
  }

  /** Only the network interface moves, and it loses its link and address. */
  moveIntoPod(): void {
    this.#remove(`sys/class/net/${this.#interface}`, `${this.#folder}/net/${this.#interface}`);
    this.setLink(false);
    this.setAddress(undefined);
  }

  returnFromPod(): void {
    this.flap(0);
    this.#link(`sys/class/net/${this.#interface}`, `${this.#folder}/net/${this.#interface}`);
  }

  /** It stays listed, and every register reads as all ones. */
  stopAnswering(): void {
    this.#tree.write(`${this.#folder}/config`, Buffer.alloc(64, 0xff));
    this.write('current_link_width', 63);
    this.write('current_link_speed', 'Unknown');
  }

  leaveBus(): void {
    this.unloadDriver();
    this.#remove(`sys/bus/pci/devices/${this.pciAddress}`, this.#folder);
  }

  #link(from: string, to: string): void {
    const path = this.#tree.path(from);
    mkdirSync(dirname(path), { recursive: true });
    rmSync(path, { force: true });
    symlinkSync(this.#tree.path(to), path);
  }

  #remove(...paths: string[]): void {
    for (const path of paths) rmSync(this.#tree.path(path), { recursive: true, force: true });
  }
}
