import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CustomCommand } from '../../adapters/host/custom-command.ts';
import { driverContainerRoot } from '../../adapters/host/driver-container.ts';
import { describeRun, succeeded } from '../../adapters/host/nvidia-smi.ts';
import { readPciBus, removeFromBus, rescanBus } from '../../adapters/host/pci-bus.ts';
import { isVirtualMachine, loadedModules } from '../../adapters/host/procfs.ts';
import { findProgram, runProgram } from '../../adapters/host/programs.ts';
import { saysDraining } from '../../adapters/host/smi-query.ts';
import { pause } from '../../adapters/timing.ts';
import { UPGRADE_UNDER_WAY } from '../../checks/driver-upgrade.ts';
import type { HostChecks } from '../../checks/host/host-checks.ts';
import type { Slot } from '../../checks/host/slot.ts';
import { clock } from '../../model/clock.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { isPresent, type Order } from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { isoTime } from '../../model/time.ts';
import { LettingGo } from './letting-go.ts';
import type { Pauses } from './pauses.ts';
import { Refusal } from './refusal.ts';

const IN_USE = /in use by|being used by/i;
const POLL_MS = 50;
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

  async reset(uuid: string): Promise<string> {
    await this.#lookAfresh();
    const slot = this.#host.inventory.find(uuid);
    if (!slot || !isPresent(slot)) throw new Refusal(`${uuid} is not on this host`);

    const startedAt = isoTime(clock.now());
    await this.#whileReleased(slot, () => this.#smi(['--gpu-reset', '-i', uuid]));
    slot.logged.clear(
      ({ reason, since }) =>
        since <= startedAt && ['None', 'Reset'].includes(POLICY_TABLE[reason].remedy),
    );
    return `Reset ${slot.pciAddress}`;
  }

  async remove({ uuid, unnamed }: Order): Promise<string> {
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
    for (const slot of slots) await this.#removeSlot(slot);
    return `Removed ${slots.map(({ pciAddress }) => pciAddress).join(', ')} from the host`;
  }

  async #removeSlot(slot: Slot): Promise<void> {
    if (slot.presence === 'DriverOnly')
      throw new Refusal('sysfs does not show the GPU, so its removal could not be confirmed');
    const driver = slot.bus?.driver;
    if (driver && driver !== 'nvidia')
      throw new Refusal(`the GPU is bound to ${driver}, whose users cannot be seen`);

    await this.#whileReleased(slot, async () => {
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

  /** Runs a change once nothing has the GPU open. */
  async #whileReleased(slot: Slot, change: () => Promise<unknown>): Promise<void> {
    const { uuid, pciAddress } = slot;
    await this.#lettingGo.bringAbout(slot);
    await this.#lookAfresh();
    if (this.#host.inventory.at(pciAddress) !== slot || slot.uuid !== uuid)
      throw new Refusal(`another GPU is at ${pciAddress} now`);
    await this.#lettingGo.refuseIfHeld(slot);

    slot.beginChange();
    try {
      await change();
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
    const wasBlocked = this.#host.smi.isHung;
    const run = await this.#host.smi.run(args, this.#settings.orderTimeout);
    if (succeeded(run)) return;
    const wasTried = !wasBlocked && run.outcome !== 'unavailable' && !IN_USE.test(run.output);
    throw wasTried ? new Error(describeRun(run)) : new Refusal(describeRun(run));
  }
}
