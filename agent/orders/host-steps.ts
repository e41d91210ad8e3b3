import { CustomCommand } from '../../adapters/host/custom-command.ts';
import { readPciBus, rescanBus } from '../../adapters/host/pci-bus.ts';
import { pause } from '../../adapters/timing.ts';
import { UPGRADE_UNDER_WAY } from '../../checks/node/driver-upgrade.ts';
import { clock } from '../../model/clock.ts';
import { Refusal } from '../../model/order-errors.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { isPresent, type Order } from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { isoTime } from '../../model/time.ts';
import type { DriverSteps, FailedReset, GpuToReset } from '../../vendors/driver-steps.ts';
import type { HostChecks } from '../host/host-checks.ts';
import type { Slot } from '../host/slot.ts';
import { HolderRelease } from './holder-release.ts';
import type { Pauses } from './pauses.ts';

const POLL_MS = 50;
/** Someone's query of the GPU is gone in a moment, and another order would stop the monitors again. */
const RESET_TRIES = 3;
const RESET_RETRY_MS = 700;

/** What the agent can do to its host. Each step can be repeated, and returns what it did. */
export class HostSteps {
  readonly #host: HostChecks;
  readonly #settings: AgentSettings;
  readonly #pauses: Pauses;
  readonly #driver: DriverSteps;
  readonly #holders: HolderRelease;

  constructor(host: HostChecks, settings: AgentSettings, pauses: Pauses) {
    this.#host = host;
    this.#settings = settings;
    this.#pauses = pauses;
    this.#driver = host.state.driver.steps(settings);
    this.#holders = new HolderRelease(host, settings, pauses);
  }

  async rescan(): Promise<string> {
    await rescanBus(this.#settings.hostRoot, this.#settings.orderTimeout);
    // The driver names a new GPU only once something has made it initialise the card.
    await this.#host.readTool();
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
    const gpu = this.#describe(slot, uuid);
    const tryReset = () => this.#ifReleased(slot, uuid, () => this.#driver.reset(gpu));
    await this.#holders.release(slot, order);
    let failure = await tryReset();
    for (let tries = 1; tries < RESET_TRIES && failure?.isInUse; tries++) {
      await pause(RESET_RETRY_MS);
      failure = await tryReset();
    }
    if (failure) await this.#explainFailure(slot, failure);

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

  #describe({ pciAddress, model, readings, checks, isBound }: Slot, uuid: string): GpuToReset {
    // A faulty GPU may give no readings of its own.
    const [driverVersion] = this.#host.inventory
      .all()
      .flatMap((slot) => slot.readings?.driver?.version ?? []);
    return {
      ...{ uuid, pciAddress, model, driverVersion },
      hasLinks: Boolean(checks.bestLinks?.nvlinks),
      hasMig: readings?.mig?.isEnabled ?? false,
      isDriverStarting: this.#host.state.isSettling || !isBound,
    };
  }

  /** Always throws. An upgrade that has begun, or a process that has come, explains any failure. */
  async #explainFailure(slot: Slot, { isInUse, error }: FailedReset): Promise<never> {
    if (this.#host.state.upgrade) throw new Refusal(UPGRADE_UNDER_WAY.message);
    if (isInUse) await this.#holders.refuseIfHeld(slot);
    throw error;
  }

  async #removeSlot(slot: Slot, order: Order): Promise<void> {
    if (slot.presence === 'DriverOnly')
      throw new Refusal('sysfs does not show the GPU, so its removal could not be confirmed');
    const driver = slot.bus?.driver;
    if (driver && driver !== this.#host.state.vendor.names.kernelDriver)
      throw new Refusal(`the GPU is bound to ${driver}, whose users cannot be seen`);

    const { uuid } = slot;
    await this.#holders.release(slot, order);
    await this.#ifReleased(slot, uuid, async () => {
      if (slot.presence === 'OnBus') await this.#takeOffBus(slot);
      slot.presence = 'Removed';
      if (slot.minor !== undefined) await this.#driver.removeDeviceFile(slot.minor);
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
    await this.#holders.refuseIfHeld(slot);

    slot.beginChange();
    try {
      return await change();
    } finally {
      slot.endChange();
    }
  }

  async #takeOffBus(slot: Slot): Promise<void> {
    const { pciAddress, isBound = false } = slot;
    const isUsable = isBound && slot.bus?.answers && slot.answer?.kind !== 'lost';
    const hasOthers = this.#host.inventory
      .all()
      .some((other) => other !== slot && isPresent(other) && other.isBound);
    await this.#driver.takeOffBus(
      { pciAddress, uuid: isUsable ? slot.uuid : undefined, isDriversLast: isBound && !hasOthers },
      this.#pauses,
    );
    await this.#waitUntilGone(pciAddress);
  }

  async #waitUntilGone(pciAddress: string): Promise<void> {
    const { hostRoot, orderTimeout } = this.#settings;
    const { pciVendorId, pciLayout } = this.#host.state.vendor;
    const readBus = () => readPciBus(hostRoot, pciVendorId, pciLayout);
    const deadline = performance.now() + orderTimeout;
    while ((await readBus()).gpus.some((gpu) => gpu.pciAddress === pciAddress)) {
      if (performance.now() > deadline)
        throw new Error(`${pciAddress} is still on the PCI bus after its removal`);
      await pause(POLL_MS);
    }
  }
}
