import {
  appendFileSync,
  closeSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  openSync,
  realpathSync,
  rmSync,
  symlinkSync,
  truncateSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { builtFile, type Bundle } from '../built-file.ts';
import type { LabProcess, Supervisor } from '../processes/supervisor.ts';
import { Daemons, type Owner } from './daemons.ts';
import { HostTree, type BoundGpu, type GpuCard, type PluggedGpu } from './host-tree.ts';
import { noteOpened } from './open-gpus.ts';

const KERNEL_POLL_MS = 50;
const XID_TEXTS: Record<number, string> = {
  13: 'Graphics SM Warp Exception on (GPC 1, TPC 2, SM 0): Out Of Range Address',
  48: 'An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer.',
  79: 'GPU has fallen off the bus.',
};

/** A made-up GPU host: the kernel's part, the faults, and real processes that hold its GPUs. */
export class SimulatedHost {
  readonly tree: HostTree;
  readonly nvidiaSmi: string;
  readonly daemons = new Daemons(this);
  /** For an agent's PATH: its chroot plays the host's own programs. */
  readonly programFolder: string;
  readonly #supervisor: Supervisor;
  /** With the UUIDs that each holds. */
  readonly #processes = new Map<LabProcess, string[]>();
  readonly #kernel: NodeJS.Timeout;
  #sequence = 0;

  constructor(
    root: string,
    cards: GpuCard[],
    { supervisor, signal }: { supervisor: Supervisor; signal: AbortSignal },
  ) {
    this.#supervisor = supervisor;
    this.tree = new HostTree(root);
    mkdirSync(root, { recursive: true });
    for (const card of cards) this.tree.plug(card);
    this.tree.boot();

    // Whatever package the temporary folder happens to lie in, the launchers are CommonJS.
    this.tree.write('smi/package.json', '{}');
    this.nvidiaSmi = this.#install('smi/nvidia-smi', 'lab-nvidia-smi');
    this.programFolder = dirname(this.#install('smi/bin/chroot', 'lab-chroot'));
    for (const program of [
      'usr/bin/env',
      'usr/bin/systemctl',
      'usr/bin/touch',
      'usr/sbin/modprobe',
    ])
      this.tree.write(program, '');

    this.#kernel = setInterval(() => {
      this.#obeySysfsWrites();
      this.daemons.obey();
    }, KERNEL_POLL_MS);
    signal.addEventListener('abort', () => this.halt());
  }

  /** Its files stay, and nothing obeys writes to them any more. */
  halt(): void {
    clearInterval(this.#kernel);
  }

  gpu(uuid: string): BoundGpu {
    const gpu = this.tree.bound().find((bound) => bound.uuid === uuid);
    if (!gpu) throw new Error(`${uuid} is not on the host`);
    return gpu;
  }

  /** As GKE does: the tools and NVIDIA's libraries in a folder, and nothing else of a system. */
  installDriverIn(folder: string): void {
    for (const file of [`${folder}/bin/nvidia-smi`, `${folder}/lib64/libnvidia-ml.so.1`])
      this.tree.write(file, '');
  }

  /** Sets what nvidia-smi prints for a field. */
  setReading(uuid: string, field: string, value: string | undefined): void {
    this.tree.setState(this.gpu(uuid).pciAddress, field, value);
  }

  /** Gives an InfiniBand adapter one port. */
  setPort(device: string, { state = '4: ACTIVE', rate = 400, losses = 0 } = {}): void {
    const files = {
      link_layer: 'InfiniBand',
      rate: `${rate} Gb/sec (4X NDR)`,
      'counters/link_downed': losses,
      state,
    };
    for (const [file, value] of Object.entries(files))
      this.tree.write(`sys/class/infiniband/${device}/ports/1/${file}`, `${value}\n`);
  }

  /** Priority 4 is a warning from the kernel; 8 and above come from user space. */
  logKernel(text: string, { priority = 4, times = 1 } = {}): void {
    const records = Array.from(
      { length: times },
      () => `${this.nextKernelRecord(text, priority)}\n`,
    );
    appendFileSync(this.tree.path('dev/kmsg'), records.join(''));
  }

  nextKernelRecord(text: string, priority = 4): string {
    return `${priority},${++this.#sequence},${Math.round(performance.now() * 1000)},-;${text}`;
  }

  xidLine(uuid: string, code: number, text = XID_TEXTS[code] ?? 'Ch 00000008'): string {
    return `NVRM: Xid (PCI:${this.gpu(uuid).pciAddress.slice(0, -2)}): ${code}, pid='<unknown>', name=<unknown>, ${text}`;
  }

  logXid(uuid: string, code: number, text?: string): void {
    this.logKernel(this.xidLine(uuid, code, text));
  }

  /** The GPU stops answering, but stays listed in sysfs and procfs. */
  dropOffBus(uuid: string): void {
    const { pciAddress } = this.gpu(uuid);
    this.tree.setState(pciAddress, 'lost', 'yes');
    this.tree.write(`sys/bus/pci/devices/${pciAddress}/config`, Buffer.alloc(64, 0xff));
  }

  /** Starts a real process that keeps the GPU's device file open. */
  startProcess(uuid: string, owner: Owner): LabProcess {
    return this.hold([uuid], [deviceFileOf(this.gpu(uuid))], owner, 'link');
  }

  /** The same for every GPU, as a program that truly has the name. */
  startMonitor(owner: Owner): LabProcess {
    const gpus = this.tree.bound();
    const uuids = gpus.map(({ uuid }) => uuid);
    return this.hold(uuids, gpus.map(deviceFileOf), owner, 'copy');
  }

  isHeld(uuid: string): boolean {
    return [...this.#processes.values()].flat().includes(uuid);
  }

  /** `cat` waits for input for ever. A process is named after the link it was started by. */
  protected hold(uuids: string[], files: string[], owner: Owner, as: 'link' | 'copy'): LabProcess {
    const install = as === 'link' ? symlinkSync : copyFileSync;
    const program = this.tree.path(`programs/${owner.command}`);
    mkdirSync(dirname(program), { recursive: true });
    if (!existsSync(program)) install('/bin/cat', program);
    const holding = files.map((file) => openSync(this.tree.path(file), 'r'));
    const started = this.#supervisor.start('gpu-process', program, [], { holding, argv0: 'cat' });
    for (const descriptor of holding) closeSync(descriptor);
    for (const uuid of uuids) noteOpened(this.tree, uuid, started.pid);

    const folder = `proc/${started.pid}`;
    this.tree.write(`${folder}/cgroup`, `0::${cgroupOf(owner)}\n`);
    symlinkSync(realpathSync(program), this.tree.path(`${folder}/exe`));
    for (const name of ['comm', 'status', 'fd'])
      symlinkSync(`/${folder}/${name}`, this.tree.path(`${folder}/${name}`));
    this.#processes.set(started, uuids);
    void started.exited.then(() => {
      this.#processes.delete(started);
      rmSync(this.tree.path(folder), { recursive: true, force: true });
    });
    return started;
  }

  async reboot(probeOrder?: PluggedGpu[]): Promise<void> {
    await Promise.all([...this.#processes.keys()].map((running) => running.stop()));
    this.#sequence = 0;
    this.tree.boot(probeOrder);
  }

  #install(path: string, bundle: Bundle): string {
    const program = JSON.stringify(builtFile(bundle));
    const launcher = `require(${program}).main(${JSON.stringify(this.tree.root)}, process.argv.slice(2));`;
    this.tree.write(path, `#!/usr/bin/env node\n${launcher}\n`, 0o755);
    return this.tree.path(path);
  }

  #obeySysfsWrites(): void {
    const { tree } = this;
    for (const pciAddress of tree.slots()) {
      if (tree.read(`sys/bus/pci/devices/${pciAddress}/remove`) && !this.#isRemovalStuck())
        tree.unbind(pciAddress);
    }
    if (!tree.read('sys/bus/pci/rescan')) return;
    for (const gpu of tree.plugged()) {
      if (!tree.isOnBus(gpu.pciAddress)) tree.bind(gpu);
    }
    truncateSync(tree.path('sys/bus/pci/rescan'));
  }

  #isRemovalStuck(): boolean {
    const { tree } = this;
    const isClungTo =
      tree.bound().length === 1 && tree.modules.some((name) => name.startsWith('nvidia_'));
    return isClungTo || tree.behaviour.removalFails === true;
  }
}

function deviceFileOf({ minor }: BoundGpu): string {
  return `dev/nvidia${minor}`;
}

function cgroupOf({ podUid, unit }: Owner): string {
  if (unit) return `/system.slice/${unit}`;
  if (!podUid) return '/user.slice';
  return `/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod${podUid.replaceAll('-', '_')}.slice/cri-containerd-0.scope`;
}
