import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';

export const LAB_MODEL = 'NVIDIA H100 PCIe';
export const DRIVER_ROOT = 'run/nvidia/driver';
const MODESET_PARAMETER = 'sys/module/nvidia_drm/parameters/modeset';

export interface GpuCard {
  uuid: string;
  model: string;
  migDevices?: number;
  /** It takes these from slot to slot. `dead` never shows on a bus, and `nameless` gives no UUID. */
  defect?: 'dead' | 'nameless' | 'remapFailure';
}

export interface PluggedGpu extends GpuCard {
  pciAddress: string;
}

export interface BoundGpu extends PluggedGpu {
  minor: number;
}

/** The ways in which the simulated nvidia-smi can misbehave. */
export interface SmiBehaviour {
  /** `unkillable` goes on after SIGKILL, like a process that is stuck in the driver. */
  hang?: 'killable' | 'unkillable';
  failure?: { exitCode: number; output: string };
  /** No remapping and no recovery action in --query-gpu. One lost GPU silences the rest. */
  oldDriver?: boolean;
  /** The field that gives the driver's version, where it is not `driver_version`. */
  versionField?: 'kmd_version';
  reset?: 'fails' | 'doesNotHelp';
  /** A client that no process scan sees has every GPU open, for this many resets since the start. */
  unseenClient?: number | 'stays';
  /** The GPUs are NVLink peers that can only be reset in one command, as before Ampere. */
  resetsTogether?: boolean;
  /** The GPUs are a virtual machine's vGPUs. */
  isVgpuGuest?: boolean;
  removalFails?: boolean;
  /** nvidia-bug-report.sh's own. While it hangs, a child of it has every GPU open. */
  bugReport?: 'fails' | 'hangs' | 'grows' | 'hasNoGzip';
  /** A command that contains this takes effect, and then does not return until this is unset. */
  stallAfter?: string;
}

export function newGpuCard(extra: Partial<GpuCard> = {}): GpuCard {
  return { uuid: `GPU-${crypto.randomUUID()}`, model: LAB_MODEL, ...extra };
}

export function migUuid(parent: string, index: number): string {
  return `MIG-${parent.slice(4, -1)}${index}`;
}

/**
 * A made-up host's sys, proc and dev, with the hardware behind them in hardware/. All state is in
 * files, one value each, since the lab and the simulated nvidia-smi both change it.
 */
export class HostTree {
  readonly root: string;

  constructor(root: string) {
    this.root = root;
  }

  /** Starts a boot: a new id, an empty kernel log, and every plugged GPU probed in the given order. */
  boot(order = this.plugged()): void {
    for (const { pciAddress } of this.plugged()) this.unbind(pciAddress);
    mkdirSync(this.path('sys/bus/pci/devices'), { recursive: true });
    this.write('sys/bus/pci/rescan', '');
    this.write('proc/sys/kernel/random/boot_id', `${crypto.randomUUID()}\n`);
    this.write('proc/cpuinfo', 'flags\t\t: fpu vme\n');
    this.write('dev/kmsg', '6,0,0,-;Linux version 6.8.0 (made up for the gpuwarden lab)\n');
    for (const gpu of order) {
      this.reinitialise(gpu.pciAddress);
      this.bind(gpu);
    }
  }

  /** Puts a card in the first free slot. The kernel does not know of it until `bind`. */
  plug(card: GpuCard): PluggedGpu {
    const taken = this.plugged().map(({ pciAddress }) => pciAddress);
    const addresses = Array.from(
      { length: 32 },
      (_, slot) => `0000:${(0x3b + slot * 4).toString(16)}:00.0`,
    );
    const pciAddress = addresses.find((address) => !taken.includes(address));
    if (!pciAddress) throw new Error('the host has no free slot');
    const gpu = { ...card, pciAddress };
    this.write(`hardware/${pciAddress}/card.json`, JSON.stringify(gpu));
    return gpu;
  }

  unplug(pciAddress: string): void {
    this.unbind(pciAddress);
    rmSync(this.path(`hardware/${pciAddress}`), { recursive: true, force: true });
  }

  /** Their PCI addresses. */
  slots(): string[] {
    return existsSync(this.path('hardware')) ? readdirSync(this.path('hardware')).sort() : [];
  }

  plugged(): PluggedGpu[] {
    return this.slots().flatMap((slot) => {
      const card = this.read(`hardware/${slot}/card.json`);
      return card ? [JSON.parse(card) as PluggedGpu] : [];
    });
  }

  bound(): BoundGpu[] {
    return this.plugged().flatMap((gpu) => {
      const minor = this.state(gpu.pciAddress, 'minor');
      return minor ? [{ ...gpu, minor: Number(minor) }] : [];
    });
  }

  isOnBus(pciAddress: string): boolean {
    return existsSync(this.path(`sys/bus/pci/devices/${pciAddress}`));
  }

  /** Puts a card on the bus, where the driver takes it if there is one. */
  bind(gpu: PluggedGpu): void {
    if (gpu.defect === 'dead') return;
    const staging = `hardware/${gpu.pciAddress}/sysfs`;
    this.write(`${staging}/vendor`, '0x10de\n');
    this.write(`${staging}/class`, '0x030200\n');
    this.write(
      `${staging}/config`,
      Buffer.concat([Buffer.from([0xde, 0x10, 0x31, 0x23]), Buffer.alloc(60)]),
    );
    this.write(`${staging}/remove`, '');
    this.write(
      `${staging}/current_link_width`,
      this.state(gpu.pciAddress, 'pcie.link.width.current') ?? '16',
    );
    const hasDriver = this.driver !== 'absent';
    if (hasDriver) symlinkSync('../../drivers/nvidia', this.path(`${staging}/driver`));
    renameSync(this.path(staging), this.path(`sys/bus/pci/devices/${gpu.pciAddress}`));
    if (hasDriver) this.#probe(gpu);
  }

  /** As the driver does, this takes the lowest free minor. */
  #probe({ pciAddress, uuid, model, defect }: PluggedGpu): void {
    const minors = this.bound().map(({ minor }) => minor);
    let minor = 0;
    while (minors.includes(minor)) minor++;

    const information = {
      Model: model,
      ...(defect === 'nameless' ? {} : { 'GPU UUID': uuid }),
      'Bus Location': pciAddress,
      'Device Minor': minor,
    };
    const lines = Object.entries(information).map(([key, value]) => `${key}: \t ${value}\n`);
    if (defect === 'nameless') this.setState(pciAddress, 'hidden', 'yes');
    if (defect === 'remapFailure') this.setState(pciAddress, 'remapped_rows.failure', 'Yes');
    this.write(`dev/nvidia${minor}`, '');
    if (this.driver === 'container') this.write(`${DRIVER_ROOT}/dev/nvidia${minor}`, '');
    this.write(`proc/driver/nvidia/gpus/${pciAddress}/information`, lines.join(''));
    this.setState(pciAddress, 'minor', String(minor));
  }

  get driver(): 'host' | 'container' | 'absent' {
    return (this.read('smi/driver') ?? 'host') as HostTree['driver'];
  }

  /** Changes where the driver is installed, and probes the cards on the bus again. */
  set driver(driver: HostTree['driver']) {
    this.write('smi/driver', driver);
    rmSync(this.path(DRIVER_ROOT), { recursive: true, force: true });
    const programs = driver === 'container' ? ['nvidia-smi', 'nvidia-persistenced'] : [];
    for (const program of programs) this.write(`${DRIVER_ROOT}/usr/bin/${program}`, '');
    for (const gpu of this.plugged().filter(({ pciAddress }) => this.isOnBus(pciAddress))) {
      this.unbind(gpu.pciAddress);
      this.bind(gpu);
    }
  }

  get modules(): string[] {
    return this.read('proc/modules')?.match(/^\S+/gm) ?? [];
  }

  set modules(names: string[]) {
    this.write('proc/modules', names.map((name) => `${name} 4096 0 - Live 0x0\n`).join(''));
    if (!names.includes('nvidia_drm')) rmSync(this.path(MODESET_PARAMETER), { force: true });
  }

  /** Loads nvidia_drm, which with modeset opens every GPU from within the kernel. */
  loadDrm({ modeset }: { modeset: boolean }): void {
    this.modules = ['nvidia_drm', ...this.modules];
    this.write(MODESET_PARAMETER, modeset ? 'Y\n' : 'N\n');
  }

  get hasModeset(): boolean {
    return this.modules.includes('nvidia_drm') && this.read(MODESET_PARAMETER) === 'Y\n';
  }

  unbind(pciAddress: string): void {
    for (const key of ['minor', 'draining', 'lost']) this.setState(pciAddress, key, undefined);
    for (const folder of ['proc/driver/nvidia/gpus', 'sys/bus/pci/devices']) {
      // The kernel's folders go in one step.
      const grave = this.path(`hardware/${pciAddress}/gone`);
      if (existsSync(this.path(`${folder}/${pciAddress}`)))
        renameSync(this.path(`${folder}/${pciAddress}`), grave);
      rmSync(grave, { recursive: true, force: true });
    }
  }

  /** Hands a card to vfio-pci, for a virtual machine. */
  passThrough(pciAddress: string): void {
    const link = this.path(`sys/bus/pci/devices/${pciAddress}/driver`);
    rmSync(link);
    symlinkSync('../../drivers/vfio-pci', link);
    this.#release(pciAddress);
  }

  /** The cards stay on the bus. */
  unloadDriver(): void {
    this.write('smi/driver', 'absent');
    for (const { pciAddress } of this.bound()) {
      rmSync(this.path(`sys/bus/pci/devices/${pciAddress}/driver`));
      this.#release(pciAddress);
    }
  }

  /** The order decides the minors. */
  loadDriver(order = this.plugged()): void {
    this.write('smi/driver', existsSync(this.path(DRIVER_ROOT)) ? 'container' : 'host');
    for (const gpu of order) {
      symlinkSync(
        '../../drivers/nvidia',
        this.path(`sys/bus/pci/devices/${gpu.pciAddress}/driver`),
      );
      this.#probe(gpu);
    }
  }

  #release(pciAddress: string): void {
    rmSync(this.path(`proc/driver/nvidia/gpus/${pciAddress}`), { recursive: true });
    this.setState(pciAddress, 'minor', undefined);
  }

  /** What a reset or a boot clears. */
  reinitialise(pciAddress: string): void {
    const cleared = [
      'gpu_recovery_action',
      'remapped_rows.pending',
      'Channel Repair Pending',
      'TPC Repair Pending',
      'ecc.errors.uncorrected.volatile.total',
    ];
    for (const field of cleared) this.setState(pciAddress, field, undefined);
  }

  /** One value of a GPU: a --query-gpu field, or `minor`, `draining`, `lost`, `nvlinks` or `inforomCorrupt`. */
  state(pciAddress: string, key: string): string | undefined {
    return this.read(`hardware/${pciAddress}/state/${key}`);
  }

  setState(pciAddress: string, key: string, value: string | undefined): void {
    const file = `hardware/${pciAddress}/state/${key}`;
    if (value === undefined) rmSync(this.path(file), { force: true });
    else this.write(file, value);
  }

  get behaviour(): SmiBehaviour {
    return JSON.parse(this.read('smi/behaviour.json') ?? '{}') as SmiBehaviour;
  }

  set behaviour(behaviour: SmiBehaviour) {
    this.write('smi/behaviour.json', JSON.stringify(behaviour));
  }

  recordSmiCall(args: string[]): void {
    appendFileSync(this.path('smi/calls'), `${args.join(' ')}\n`);
  }

  smiCalls(): string[] {
    return (this.read('smi/calls') ?? '').split('\n').filter(Boolean);
  }

  path(relative: string): string {
    return join(this.root, relative);
  }

  read(relative: string): string | undefined {
    const path = this.path(relative);
    try {
      // Most values are not set, and an error for each is slow.
      return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
    } catch {
      return undefined;
    }
  }

  /** No reader ever sees half a file. */
  write(relative: string, content: string | Buffer, mode = 0o644): void {
    const staging = this.path(`.writing-${process.pid}`);
    mkdirSync(dirname(this.path(relative)), { recursive: true });
    writeFileSync(staging, content, { mode });
    renameSync(staging, this.path(relative));
  }
}
