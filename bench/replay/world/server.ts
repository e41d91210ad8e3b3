import { appendFileSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { setBmc, type BmcState } from '../../../lab/hardware/bmc.ts';
import { HostTree, newGpuCard, type PluggedGpu } from '../../../lab/hardware/host-tree.ts';
import { addBlockDevice, writeDimms } from '../../../lab/hardware/memory-and-disks.ts';
import { SimulatedAdapter } from '../../../lab/hardware/network-adapter.ts';
import { DAY, SECOND } from '../../../model/time.ts';
import { GPUS_PER_NODE, range } from '../../plan.ts';

const MODEL = 'NVIDIA H100 80GB HBM3';
const NVLINKS = 18;
const PROCESS = 'proc/4242';
export const POD_UID = '00000000-0000-4000-8000-000000004242';

export interface Change {
  at: number;
  make: (server: Server) => void;
  /** When every source is read, so that none misses it. A fault is read as late as it could be. */
  readAfterMs?: number[];
}

/** By nvidia-smi's name for each field. */
type Fields = Record<string, string | number>;

/** A job holds every GPU at its power limit, and the hotter ones clock a little lower. */
const busy = (slot: number): Fields => ({
  'utilization.gpu': 98,
  'power.draw': 696.4,
  'clocks_throttle_reasons.active': '0x0000000000000004',
  'clocks.current.sm': 1830 - 15 * slot,
  'temperature.gpu': 60 + 2 * slot,
  'temperature.gpu.tlimit': 27 - 2 * slot,
  'pcie.link.gen.current': 5,
  'fabric.state': 'Completed',
  'fabric.status': 'Success',
});

/** Those beside the lab's fans and supplies. Each has its IPMI entity, and its healthy state. */
const SENSORS = {
  'PS4 Status': ['10.4', 'Presence detected'],
  'Fan Redundancy': ['7.1', 'Fully Redundant'],
  'CPU1 Status': ['3.1', 'Presence detected'],
  'CMOS Battery': ['7.1', 'Presence Detected'],
  'Riser1 Status': ['16.1', 'Device Installed'],
  'RAID PCIe Status': ['11.1', ''],
} as const;

/** A made-up training server in the lab's files: eight GPUs on NVSwitches, each with a RoCE adapter. */
export class Server {
  readonly tree: HostTree;
  isDown = false;
  isKubeletDown = false;
  isDriverHung = false;
  fans: BmcState['fans'] = [];
  supplies: BmcState['supplies'] = [];
  sensors: Partial<Record<keyof typeof SENSORS, string>> = {};
  bootedAt = 0;
  readonly #gpus: PluggedGpu[];
  readonly #adapters: SimulatedAdapter[];
  /** What `repair` has to undo. */
  readonly #changedFields: [slot: number, field: string][] = [];
  readonly #changedAdapters = new Set<number>();
  #sequence = 0;

  /** It has been at work for a month. */
  constructor(root: string) {
    const tree = new HostTree(root);
    this.tree = tree;
    mkdirSync(root, { recursive: true });
    this.#gpus = range(GPUS_PER_NODE).map(() => this.#plugGpu());
    this.#adapters = range(GPUS_PER_NODE).map((slot) => this.#fitAdapter(slot));
    new SimulatedAdapter(tree, 'mlx5_8', 'b0', { model: 'MT4125', isCabled: false });
    for (const bus of ['05', '06', '07', '08']) {
      const folder = `sys/bus/pci/devices/0000:${bus}:00.0`;
      tree.write(`${folder}/vendor`, '0x10de\n');
      tree.write(`${folder}/class`, '0x068000\n');
      tree.write(`${folder}/config`, Buffer.from([0xde, 0x10, 0xa3, 0x22]));
    }
    for (const disk of range(2)) {
      addBlockDevice(tree, `nvme${disk}n1`, { parent: 'pci0000:00', number: `259:${disk}` });
      tree.write(`sys/class/nvme/nvme${disk}/state`, 'live\n');
    }
    setBmc(tree);
    this.#startJob();
    this.repair();
    this.boot();
    this.bootedAt -= 30 * DAY;
  }

  get bmc(): BmcState {
    const otherSensors = Object.entries(SENSORS).map(
      ([name, [entity, healthy]]): [string, string, string, string] => {
        const states = this.sensors[name as keyof typeof SENSORS] ?? healthy;
        return [name, entity, 'ok', states];
      },
    );
    return { fans: this.fans, supplies: this.supplies, otherSensors };
  }

  addressOf(slot: number): string {
    return this.#gpus[slot]?.pciAddress ?? '';
  }

  /** The next repair undoes what is done to it. */
  adapter(slot: number): SimulatedAdapter {
    const adapter = this.#adapters[slot];
    if (!adapter) throw new Error(`there is no adapter ${slot}`);
    this.#changedAdapters.add(slot);
    return adapter;
  }

  /** Until the next repair. */
  setGpu(slot: number, fields: Fields): void {
    for (const field of Object.keys(fields)) this.#changedFields.push([slot, field]);
    this.#writeFields(this.addressOf(slot), fields);
  }

  /** For the counters that a card keeps for life. */
  addToCounter(slot: number, field: string, more: number): void {
    const address = this.addressOf(slot);
    this.#writeFields(address, { [field]: Number(this.tree.state(address, field) ?? 0) + more });
  }

  writePci(slot: number, file: string, content: string | Buffer): void {
    this.tree.write(`sys/bus/pci/devices/${this.addressOf(slot)}/${file}`, content);
  }

  setCorrectedErrors({ memory, pcie }: { memory: number; pcie: number }): void {
    writeDimms(this.tree, [{ label: 'CPU1_DIMM_A1', corrected: memory }]);
    this.writePci(0, 'aer_dev_correctable', `BadTLP ${pcie}\nTOTAL_ERR_COR ${pcie}\n`);
  }

  log(...lines: string[]): void {
    const microseconds = (performance.now() - this.bootedAt) * 1000;
    const records = lines.map((line) => `4,${++this.#sequence},${microseconds},-;${line}\n`);
    appendFileSync(this.tree.path('dev/kmsg'), records.join(''));
  }

  logXid(slot: number, code: number, text: string): void {
    const address = this.addressOf(slot).slice(0, -2);
    this.log(`NVRM: Xid (PCI:${address}): ${code}, pid=4242, name=python3, ${text}`);
  }

  updateUptime(): void {
    const seconds = (performance.now() - this.bootedAt) / SECOND;
    writeFileSync(this.tree.path('proc/uptime'), `${seconds} 0\n`);
  }

  /** All that can be put right while it runs. The kernel's view of the GPUs takes a boot. */
  repair(): void {
    this.isKubeletDown = false;
    this.fans = [8400, 8520, 8460, null];
    this.supplies = ['working', 'working', 'empty'];
    this.sensors = {};
    for (const [slot, field] of this.#changedFields.splice(0))
      this.tree.setState(this.addressOf(slot), field, busy(slot)[field]?.toString());
    for (const slot of this.#changedAdapters) this.#adapters[slot] = this.#fitAdapter(slot);
    this.#changedAdapters.clear();
  }

  replaceGpu(slot: number): void {
    this.tree.unplug(this.addressOf(slot));
    this.#gpus[slot] = this.#plugGpu(slot);
  }

  boot(): void {
    this.isDown = false;
    this.isDriverHung = false;
    this.bootedAt = performance.now();
    this.#sequence = 0;
    this.tree.boot();
    this.setCorrectedErrors({ memory: 0, pcie: 0 });
    this.log(
      'ACPI Error: Aborting method \\_SB.PMI0._GHL due to previous error (AE_NOT_EXIST) (20230628/psparse-529)',
      'EDAC MC0: Giving out device to module i10nm_edac controller Intel_10nm Socket#0 IMC#0: DEV 0000:7e:0c.0 (INTERRUPT)',
      'mlx5_core 0000:a0:00.0: mlx5_pcie_event:299:(pid 9): Detected insufficient power on the PCIe slot (27W).',
      'mlx5_core 0000:b0:00.0: Port module event: module 0, Cable unplugged',
      'mlx5_core 0000:b0:00.0 ensb0np0: Link down',
    );
  }

  #plugGpu(slot = this.tree.plugged().length): PluggedGpu {
    const gpu = this.tree.plug(newGpuCard({ model: MODEL }));
    this.#writeFields(gpu.pciAddress, { ...busy(slot), nvlinks: '1'.repeat(NVLINKS) });
    return gpu;
  }

  #fitAdapter(slot: number): SimulatedAdapter {
    return new SimulatedAdapter(this.tree, `mlx5_${slot}`, `a${slot}`);
  }

  #writeFields(pciAddress: string, fields: Fields): void {
    for (const [field, value] of Object.entries(fields))
      this.tree.setState(pciAddress, field, String(value));
  }

  /** One process of one pod has every GPU open. */
  #startJob(): void {
    const { tree } = this;
    tree.write(`${PROCESS}/comm`, 'python3\n');
    tree.write(`${PROCESS}/status`, 'PPid:\t1\n');
    tree.write(`${PROCESS}/cgroup`, `0::/kubepods/pod${POD_UID}/0\n`);
    mkdirSync(tree.path(`${PROCESS}/fd`));
    for (const minor of range(GPUS_PER_NODE))
      symlinkSync(tree.path(`dev/nvidia${minor}`), tree.path(`${PROCESS}/fd/${minor + 3}`));
  }
}
