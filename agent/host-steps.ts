import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CustomCommand } from '../adapters/host/custom-command.ts';
import { driverContainerRoot } from '../vendors/nvidia/host/driver-container.ts';
import { describeRun, succeeded, type SmiRun } from '../vendors/nvidia/smi/run.ts';
import { readPciBus, removeFromBus, rescanBus } from '../adapters/host/pci-bus.ts';
import { hasKernelModesetting, isVirtualMachine, loadedModules } from '../adapters/host/procfs.ts';
import { findProgram, runProgram } from '../adapters/host/programs.ts';
import { saysDraining } from '../vendors/nvidia/smi/query.ts';
import { pause } from '../adapters/timing.ts';
import { UPGRADE_UNDER_WAY } from '../checks/driver-upgrade.ts';
import type { HostChecks } from './host/host-checks.ts';
import type { Slot } from './host/slot.ts';
import {
  judgeResetFailure,
  saysInUse,
  type ResetSetting,
} from '../vendors/nvidia/host/reset-failure.ts';
import { clock } from '../model/clock.ts';
import { POLICY_TABLE } from '../model/reasons.ts';
import { isPresent, type Order } from '../model/resources/gpu-node.ts';
import type { AgentSettings } from '../model/settings/definitions.ts';
import { isoTime } from '../model/time.ts';
import { LettingGo } from './letting-go.ts';
import type { Pauses } from './pauses.ts';
import { Blocked, Refusal, StillInUse } from './refusal.ts';

const POLL_MS = 50;
/** Someone's nvidia-smi is gone in a moment, and another order would stop the monitors again. */
const RESET_TRIES = 3;
const RESET_RETRY_MS = 700;
const RESET_ERRORS = { Passing: Refusal, InUse: StillInUse, Blocked, Failed: Error };
/** These keep hold of the driver's last GPU. */
const CLINGING_MODULES = ['nvidia_drm', 'nvidia_uvm'];

/** What the agent can do to its host. Each step can be repeated, and returns what it did. */
export class HostSteps {
  readonly #host: HostChecks;
  readonly #settings: AgentSettings;
  readonly #pauses: Pauses;
  readonly #lettingGo: LettingGo;

  constructor(host: HostChecks, settings: AgentSettings, pauses: Pauses) {
    this.#host = host;
    this.#settings = settings;
    this.#pauses = pauses;
    this.#lettingGo = new LettingGo(host, settings, pauses);
  }

  async rescan(): Promise<string> {
    await rescanBus(this.#settings.hostRoot, this.#settings.orderTimeout);
    // The driver names a new GPU only once something has made it initialise the card.
    await this.#host.readSmi();
    return 'Rescanned the PCI bus';
  }

  async reboot(): Promise<string> {
    const { rebootCommand: command, hostRoot, orderTimeout: timeout } = this.#settings;
    if (!command) throw new Refusal('the agent has no --reboot-command');
    const outcome = await new CustomCommand({ command, onHost: true, timeout }, hostRoot, {})
      .outcome;
    if ('problem' in outcome) throw new Error(`the reboot command ${outcome.problem}`);
    const { exitCode, stdout, stderr } = outcome;
    if (exitCode !== 0)
      throw new Error(`the reboot command exited with ${exitCode}: ${stderr || stdout}`);
    return `Ran ${command.join(' ')}`;
  }

  async reset(order: Order): Promise<string> {
    const { uuid } = order;
    await this.#lookAfresh();
    const slot = this.#host.inventory.find(uuid);
    if (!slot || !isPresent(slot)) throw new Refusal(`${uuid} is not on this host`);

    const startedAt = isoTime(clock.now());
    // A reset forgets the readings that this is made of.
    const setting = await this.#settingOf(slot);
    await this.#lettingGo.bringAbout(slot, order);
    let run = await this.#tryReset(slot, uuid);
    for (let tries = 1; tries < RESET_TRIES && !succeeded(run) && saysInUse(run.output); tries++) {
      await pause(RESET_RETRY_MS);
      run = await this.#tryReset(slot, uuid);
    }
    if (!succeeded(run)) await this.#explainFailure(slot, run, setting);

    slot.logged.clear(
      ({ reason, since }) =>
        since <= startedAt && ['None', 'Reset'].includes(POLICY_TABLE[reason].remedy),
    );
    return `Reset ${slot.pciAddress}`;
  }

  async remove(order: Order): Promise<string> {
    const { uuid, unnamed } = order;
    await this.#lookAfresh();
    const { inventory } = this.#host;
    const known = inventory.find(uuid);
    const nameless = inventory.all().filter((slot) => isPresent(slot) && !slot.uuid);
    if (!known && !unnamed && nameless.length > 0)
      throw new Refusal(`${uuid || 'it'} could be one of the GPUs that the driver has not named`);

    const suspects = known
      ? [known]
      : nameless.filter(({ pciAddress }) => unnamed?.includes(pciAddress));
    const slots = suspects.filter(({ presence }) => presence !== 'Removed');
    if (slots.length === 0) return `${uuid || 'The GPU'} is not on this host`;
    for (const slot of slots) await this.#removeSlot(slot, order);
    return `Removed ${slots.map(({ pciAddress }) => pciAddress).join(', ')} from the host`;
  }

  async #settingOf({ pciAddress, model, row, trends, isBound }: Slot): Promise<ResetSetting> {
    const { hostRoot } = this.#settings;
    // A faulty GPU may give no row of its own.
    const [driverVersion] = this.#host.inventory
      .all()
      .flatMap((slot) => slot.row?.text('driver_version') ?? slot.row?.text('kmd_version') ?? []);
    return {
      ...{ pciAddress, model, driverVersion },
      hasNvLinks: Boolean(trends.bestLinks?.nvlinks),
      hasMig: row?.flag('mig.mode.current') ?? false,
      hasModesetting: await hasKernelModesetting(hostRoot),
      isVirtual: await isVirtualMachine(hostRoot),
      isDriverStarting: this.#host.state.isSettling || !isBound,
    };
  }

  #tryReset(slot: Slot, uuid: string): Promise<SmiRun> {
    return this.#ifReleased(slot, uuid, () => this.#run(['--gpu-reset', '-i', uuid]));
  }

  /** Always throws. An upgrade that has begun, or a process that has come, explains any failure. */
  async #explainFailure(slot: Slot, run: SmiRun, setting: ResetSetting): Promise<never> {
    if (this.#host.state.upgrade) throw new Refusal(UPGRADE_UNDER_WAY.message);
    if (saysInUse(run.output)) await this.#lettingGo.refuseIfHeld(slot);
    const { kind, why } = judgeResetFailure(run.output, setting);
    throw new RESET_ERRORS[kind](why ? `${why} (${describeRun(run)})` : describeRun(run));
  }

  async #removeSlot(slot: Slot, order: Order): Promise<void> {
    if (slot.presence === 'DriverOnly')
      throw new Refusal('sysfs does not show the GPU, so its removal could not be confirmed');
    const driver = slot.bus?.driver;
    if (driver && driver !== 'nvidia')
      throw new Refusal(`the GPU is bound to ${driver}, whose users cannot be seen`);

    const { uuid } = slot;
    await this.#lettingGo.bringAbout(slot, order);
    await this.#ifReleased(slot, uuid, async () => {
      if (slot.presence === 'OnBus') await this.#takeOffBus(slot);
      slot.presence = 'Removed';
      if (slot.minor === undefined) return;
      const roots = [this.#settings.hostRoot, driverContainerRoot(this.#settings)];
      for (const root of roots) {
        if (root) await rm(join(root, `dev/nvidia${slot.minor}`), { force: true });
      }
    });
  }

  /** Addresses and minors pass from one GPU to the next. */
  async #lookAfresh(): Promise<void> {
    if (!(await this.#host.readInventory())) throw new Refusal('sysfs or procfs cannot be read');
    if (this.#host.state.upgrade) throw new Refusal(UPGRADE_UNDER_WAY.message);
  }

  /** Runs a change if the slot still has that GPU, and nothing has it open. */
  async #ifReleased<T>(slot: Slot, uuid: string | undefined, change: () => Promise<T>): Promise<T> {
    const { pciAddress } = slot;
    await this.#lookAfresh();
    if (this.#host.inventory.at(pciAddress) !== slot || slot.uuid !== uuid)
      throw new Refusal(`another GPU is at ${pciAddress} now`);
    await this.#lettingGo.refuseIfHeld(slot);

    slot.beginChange();
    try {
      return await change();
    } finally {
      slot.endChange();
    }
  }

  async #takeOffBus(slot: Slot): Promise<void> {
    const { hostRoot, orderTimeout } = this.#settings;
    const { uuid, pciAddress } = slot;
    const drain = (...args: string[]) => ['drain', '-p', pciAddress, ...args];
    const isUsable = uuid && slot.isBound && slot.bus?.answers && slot.answer?.kind !== 'lost';
    if (isUsable) {
      await this.#pauses.note({ kind: 'Drain', name: uuid });
      if (!saysDraining(await this.#host.smi.run(drain('-q'), orderTimeout)))
        await this.#smi(drain('-m', '1'));
    }

    const hasOthers = this.#host.inventory
      .all()
      .some((other) => other !== slot && isPresent(other) && other.isBound);
    const isHostDriversLast = slot.isBound && !hasOthers && !driverContainerRoot(this.#settings);
    if (isHostDriversLast) await this.#unloadModules();
    // `drain -r` works neither in a virtual machine nor on a host driver's last GPU.
    if (isUsable && !isHostDriversLast && !(await isVirtualMachine(hostRoot)))
      await this.#smi(drain('-r'));
    else await removeFromBus(hostRoot, pciAddress, orderTimeout);
    await this.#awaitDeparture(slot);
  }

  async #unloadModules(): Promise<void> {
    const { hostRoot, orderTimeout } = this.#settings;
    const loaded = await loadedModules(hostRoot);
    for (const name of CLINGING_MODULES.filter((name) => loaded.includes(name))) {
      if (!findProgram(hostRoot, 'modprobe'))
        throw new Refusal(`${name} has to be unloaded, and the host has no modprobe`);
      await this.#pauses.note({ kind: 'Module', name });
      await runProgram(hostRoot, ['modprobe', '-r', '--', name], orderTimeout);
    }
  }

  async #awaitDeparture({ pciAddress }: Slot): Promise<void> {
    const { hostRoot, orderTimeout } = this.#settings;
    const deadline = performance.now() + orderTimeout;
    while ((await readPciBus(hostRoot)).gpus.some((gpu) => gpu.pciAddress === pciAddress)) {
      if (performance.now() > deadline)
        throw new Error(`${pciAddress} is still on the PCI bus after its removal`);
      await pause(POLL_MS);
    }
  }

  async #smi(args: string[]): Promise<void> {
    const run = await this.#run(args);
    if (succeeded(run)) return;
    throw saysInUse(run.output) ? new Refusal(describeRun(run)) : new Error(describeRun(run));
  }

  /** Refuses if nvidia-smi could not be started. */
  async #run(args: string[]): Promise<SmiRun> {
    const wasHung = this.#host.smi.isHung;
    const run = await this.#host.smi.run(args, this.#settings.orderTimeout);
    // The one that hangs has the GPUs open.
    if (wasHung && run.outcome === 'hung') throw new StillInUse(describeRun(run));
    if (run.outcome === 'unavailable') throw new Refusal(describeRun(run));
    return run;
  }
}
