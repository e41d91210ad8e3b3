import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  rmSync,
  symlinkSync,
  truncateSync,
} from 'node:fs';
import { pathToFileURL } from 'node:url';
import { builtFile } from '../built-file.ts';
import type { LabProcess, Supervisor } from '../processes/supervisor.ts';
import { HostTree, type BoundGpu, type GpuCard, type PluggedGpu } from './host-tree.ts';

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
  readonly #supervisor: Supervisor;
  readonly #processes = new Set<LabProcess>();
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

    const program = JSON.stringify(pathToFileURL(builtFile('lab-nvidia-smi')).href);
    const launcher = `import(${program}).then(({ main }) => main(${JSON.stringify(root)}, process.argv.slice(2)));`;
    this.tree.write('smi/nvidia-smi', `#!/usr/bin/env node\n${launcher}\n`, 0o755);
    this.nvidiaSmi = this.tree.path('smi/nvidia-smi');

    const kernel = setInterval(() => this.#obeySysfsWrites(), KERNEL_POLL_MS);
    signal.addEventListener('abort', () => clearInterval(kernel));
  }

  gpu(uuid: string): BoundGpu {
    const gpu = this.tree.bound().find((bound) => bound.uuid === uuid);
    if (!gpu) throw new Error(`${uuid} is not on the host`);
    return gpu;
  }

  /** Sets what nvidia-smi prints for a field. */
  setReading(uuid: string, field: string, value: string | undefined): void {
    this.tree.setState(this.gpu(uuid).pciAddress, field, value);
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
  startProcess(
    uuid: string,
    { command, podUid }: { command: string; podUid?: string },
  ): LabProcess {
    // A process is named after the link it was started by. `cat` waits for input for ever.
    const program = this.tree.path(`programs/${command}`);
    mkdirSync(this.tree.path('programs'), { recursive: true });
    if (!existsSync(program)) symlinkSync('/bin/cat', program);
    const holding = openSync(this.tree.path(`dev/nvidia${this.gpu(uuid).minor}`), 'r');
    const started = this.#supervisor.start('gpu-process', program, [], { holding, argv0: 'cat' });
    closeSync(holding);

    const folder = `proc/${started.pid}`;
    const cgroup = podUid
      ? `/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod${podUid.replaceAll('-', '_')}.slice/cri-containerd-0.scope`
      : '/user.slice';
    this.tree.write(`${folder}/cgroup`, `0::${cgroup}\n`);
    for (const name of ['comm', 'exe', 'status', 'fd'])
      symlinkSync(`/${folder}/${name}`, this.tree.path(`${folder}/${name}`));
    this.#processes.add(started);
    void started.exited.then(() => {
      this.#processes.delete(started);
      rmSync(this.tree.path(folder), { recursive: true, force: true });
    });
    return started;
  }

  async reboot(probeOrder?: PluggedGpu[]): Promise<void> {
    await Promise.all([...this.#processes].map((running) => running.stop()));
    this.#sequence = 0;
    this.tree.boot(probeOrder);
  }

  #obeySysfsWrites(): void {
    const { tree } = this;
    const bound = tree.bound();
    for (const { pciAddress } of bound) {
      if (tree.read(`sys/bus/pci/devices/${pciAddress}/remove`) && !tree.behaviour.removalFails)
        tree.unbind(pciAddress);
    }
    if (!tree.read('sys/bus/pci/rescan')) return;
    truncateSync(tree.path('sys/bus/pci/rescan'));
    for (const gpu of tree.plugged()) {
      if (!existsSync(tree.path(`sys/bus/pci/devices/${gpu.pciAddress}`))) tree.bind(gpu);
    }
  }
}
