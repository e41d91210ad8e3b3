import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { removeFromBus } from '../../../adapters/host/pci-bus.ts';
import { isVirtualMachine, loadedModules } from '../../../adapters/host/procfs.ts';
import { findProgram, runProgram } from '../../../adapters/host/programs.ts';
import { Blocked, Refusal, StillInUse } from '../../../model/order-errors.ts';
import type { Pause } from '../../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../../model/settings/definitions.ts';
import type {
  DriverSteps,
  FailedReset,
  GpuToRemove,
  GpuToReset,
  PauseList,
  PersistentGpu,
} from '../../driver-steps.ts';
import { isPersistenceDaemon } from '../holders.ts';
import { saysDraining } from '../smi/query.ts';
import { describeRun, succeeded, type NvidiaSmi, type SmiRun } from '../smi/run.ts';
import { driverContainerRoot, persistenceDaemonOf } from './driver-container.ts';
import { hasKernelModesetting } from './procfs.ts';
import { judgeResetFailure, saysInUse } from './reset-failure.ts';

const RESET_ERRORS = { Passing: Refusal, InUse: StillInUse, Blocked, Failed: Error };
/** These keep the driver's last GPU open. */
const DEPENDENT_MODULES = ['nvidia_drm', 'nvidia_uvm'];

export class NvidiaSteps implements DriverSteps {
  readonly #smi: NvidiaSmi;
  readonly #settings: AgentSettings;

  constructor(smi: NvidiaSmi, settings: AgentSettings) {
    this.#smi = smi;
    this.#settings = settings;
  }

  async reset(gpu: GpuToReset): Promise<FailedReset | undefined> {
    const run = await this.#run(['--gpu-reset', '-i', gpu.uuid]);
    if (succeeded(run)) return undefined;
    const { hostRoot } = this.#settings;
    const { kind, why } = judgeResetFailure(run.output, {
      ...gpu,
      hasModesetting: await hasKernelModesetting(hostRoot),
      isVirtual: await isVirtualMachine(hostRoot),
    });
    const message = why ? `${why} (${describeRun(run)})` : describeRun(run);
    return { isInUse: saysInUse(run.output), error: new RESET_ERRORS[kind](message) };
  }

  async takeOffBus(gpu: GpuToRemove, pauses: PauseList): Promise<void> {
    const { hostRoot, orderTimeout } = this.#settings;
    const { uuid, pciAddress } = gpu;
    const drain = (...args: string[]) => ['drain', '-p', pciAddress, ...args];
    if (uuid) {
      await pauses.note({ kind: 'Drain', name: uuid });
      if (!saysDraining(await this.#smi.run(drain('-q'), orderTimeout)))
        await this.#runOrThrow(drain('-m', '1'));
    }

    const isHostDriversLast = gpu.isDriversLast && !driverContainerRoot(this.#settings);
    if (isHostDriversLast) await this.#unloadModules(pauses);
    // `drain -r` works neither in a virtual machine nor on a host driver's last GPU.
    if (uuid && !isHostDriversLast && !(await isVirtualMachine(hostRoot)))
      await this.#runOrThrow(drain('-r'));
    else await removeFromBus(hostRoot, pciAddress, orderTimeout);
  }

  async removeDeviceFile(minor: number): Promise<void> {
    for (const root of [this.#settings.hostRoot, driverContainerRoot(this.#settings)]) {
      if (root) await rm(join(root, `dev/nvidia${minor}`), { force: true });
    }
  }

  async endPersistence(gpu: PersistentGpu, pauses: PauseList): Promise<void> {
    const mode = { kind: 'PersistenceMode', name: gpu.uuid } as const;
    const isNoted = pauses.has(mode);
    if (gpu.isPersistent || gpu.holders.some(isPersistenceDaemon)) await pauses.note(mode);
    const run = await this.#smi.run(['-i', gpu.uuid, '-pm', '0'], this.#settings.orderTimeout);
    // A faulty GPU may reject this. If that matters, the next look or the driver will say so.
    if (!succeeded(run) && !isNoted) pauses.drop(mode);
  }

  async stopDaemon(pid: number, pauses: PauseList): Promise<boolean> {
    const container = driverContainerRoot(this.#settings);
    if (!container || (await persistenceDaemonOf(container)) !== pid) return false;
    await pauses.note({ kind: 'PersistenceDaemon', name: 'nvidia-persistenced' });
    // On SIGTERM it would first end persistence mode on every other GPU too.
    process.kill(pid, 'SIGKILL');
    return true;
  }

  async resume({ kind, name }: Pause, pciAddress: string | undefined): Promise<void> {
    if (kind === 'PersistenceDaemon') return this.#startPersistenceDaemon();
    // A GPU that has gone needs nothing.
    if (!pciAddress) return;
    const args =
      kind === 'Drain' ? ['drain', '-p', pciAddress, '-m', '0'] : ['-i', name, '-pm', '1'];
    const run = await this.#smi.run(args, this.#settings.orderTimeout);
    if (!succeeded(run)) throw new Error(describeRun(run));
  }

  /** A container that has gone starts its own when it returns. */
  async #startPersistenceDaemon(): Promise<void> {
    const root = driverContainerRoot(this.#settings);
    if (!root || (await persistenceDaemonOf(root))) return;
    const { orderTimeout } = this.#settings;
    await runProgram(root, ['nvidia-persistenced', '--persistence-mode'], orderTimeout);
  }

  async #unloadModules(pauses: PauseList): Promise<void> {
    const { hostRoot, orderTimeout } = this.#settings;
    const loaded = await loadedModules(hostRoot);
    for (const name of DEPENDENT_MODULES.filter((name) => loaded.includes(name))) {
      if (!findProgram(hostRoot, 'modprobe'))
        throw new Refusal(`${name} has to be unloaded, and the host has no modprobe`);
      await pauses.note({ kind: 'Module', name });
      await runProgram(hostRoot, ['modprobe', '-r', '--', name], orderTimeout);
    }
  }

  async #runOrThrow(args: string[]): Promise<void> {
    const run = await this.#run(args);
    if (succeeded(run)) return;
    throw saysInUse(run.output) ? new Refusal(describeRun(run)) : new Error(describeRun(run));
  }

  /** Refuses if nvidia-smi could not be started. */
  async #run(args: string[]): Promise<SmiRun> {
    const wasHung = this.#smi.isHung;
    const run = await this.#smi.run(args, this.#settings.orderTimeout);
    // The one that hangs has the GPUs open.
    if (wasHung && run.outcome === 'hung') throw new StillInUse(describeRun(run));
    if (run.outcome === 'unavailable') throw new Refusal(describeRun(run));
    return run;
  }
}
