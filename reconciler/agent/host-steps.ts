import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describeRun, succeeded } from '../../adapters/host/nvidia-smi.ts';
import { listPciGpus, removeFromBus, rescanBus } from '../../adapters/host/pci-bus.ts';
import { isVirtualMachine } from '../../adapters/host/procfs.ts';
import { saysDraining } from '../../adapters/host/smi-query.ts';
import { pause } from '../../adapters/timing.ts';
import { isPersistenceDaemon } from '../../checks/holders.ts';
import type { HostChecks } from '../../checks/host/host-checks.ts';
import type { Slot } from '../../checks/host/slot.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { describeHolder, isPresent } from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { listSome } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';

const IN_USE = /in use by|being used by/i;
const POLL_MS = 50;

/** The order was not tried, and may be given again. */
export class Refusal extends Error {}

/** What the agent can do to its host. Each step can be repeated, and returns what it did. */
export class HostSteps {
  readonly #host: HostChecks;
  readonly #settings: AgentSettings;

  constructor(host: HostChecks, settings: AgentSettings) {
    this.#host = host;
    this.#settings = settings;
  }

  async rescan(): Promise<string> {
    await rescanBus(this.#settings.hostRoot, this.#settings.orderTimeout);
    return 'Rescanned the PCI bus';
  }

  async reset(uuid: string): Promise<string> {
    const slot = await this.#locate(uuid);
    if (!slot || !isPresent(slot)) throw new Refusal(`${uuid} is not on this host`);

    const startedAt = isoTime(Date.now());
    await this.#whileReleased(slot, uuid, { restore: 'always' }, () =>
      this.#smi(['--gpu-reset', '-i', uuid]),
    );
    slot.logged.clear(
      ({ reason, since }) =>
        since <= startedAt && ['None', 'Reset'].includes(POLICY_TABLE[reason].remedy),
    );
    return `Reset ${slot.pciAddress}`;
  }

  async remove(uuid: string): Promise<string> {
    const slot = await this.#locate(uuid);
    if (!slot && this.#host.inventory.all().some((other) => isPresent(other) && !other.uuid)) {
      throw new Refusal(`${uuid} could be one of the GPUs that the driver has not named`);
    }
    if (!slot || slot.presence === 'Removed') return `${uuid} is not on this host`;
    if (slot.presence === 'DriverOnly')
      throw new Refusal('sysfs does not show the GPU, so its removal could not be confirmed');
    const driver = slot.bus?.driver;
    if (driver && driver !== 'nvidia')
      throw new Refusal(`the GPU is bound to ${driver}, whose users cannot be seen`);

    await this.#whileReleased(slot, uuid, { restore: 'onFailure' }, async () => {
      if (slot.presence === 'OnBus') await this.#takeOffBus(slot);
      slot.presence = 'Removed';
      if (slot.minor !== undefined)
        await rm(join(this.#settings.hostRoot, `dev/nvidia${slot.minor}`), { force: true });
    });
    return `Removed ${slot.pciAddress} from the host`;
  }

  /** Looks afresh, since addresses and minors pass from one GPU to the next. */
  async #locate(uuid: string): Promise<Slot | undefined> {
    if (!(await this.#host.readInventory())) throw new Refusal('sysfs or procfs cannot be read');
    return this.#host.inventory.find(uuid);
  }

  /** Runs a change once nothing has the GPU open. Persistence mode counts as an opening. */
  async #whileReleased(
    slot: Slot,
    uuid: string,
    { restore }: { restore: 'always' | 'onFailure' },
    change: () => Promise<unknown>,
  ): Promise<void> {
    await this.#refuseIfHeld(slot, { exceptPersistenceDaemon: true });
    const wasPersistent =
      slot.row?.text('persistence_mode') === 'Enabled' || (slot.holders ?? []).length > 0;
    const setPersistence = (mode: string) =>
      this.#host.smi.run(['-i', uuid, '-pm', mode], this.#settings.orderTimeout);

    slot.beginChange();
    let shouldRestore = wasPersistent;
    try {
      // A faulty GPU may reject this. If that matters, the next look or the driver will say so.
      if (slot.presence !== 'Missing') await setPersistence('0');
      await this.#refuseIfHeld(slot, { exceptPersistenceDaemon: false });
      await change();
      shouldRestore &&= restore === 'always';
    } finally {
      if (shouldRestore) await setPersistence('1');
      slot.endChange();
    }
  }

  async #refuseIfHeld(
    slot: Slot,
    { exceptPersistenceDaemon }: { exceptPersistenceDaemon: boolean },
  ): Promise<void> {
    if (!(await this.#host.holders.scanAll())) throw new Refusal('processes cannot be listed');
    const couldBeOpen = isPresent(slot) && (slot.isBound || slot.bus?.driver || slot.row);
    if (!slot.holders && couldBeOpen)
      throw new Refusal('procfs gives no device minor, so no holder could be found');
    const holders = (slot.holders ?? []).filter(
      (holder) => !(exceptPersistenceDaemon && isPersistenceDaemon(holder)),
    );
    if (holders.length > 0) {
      throw new Refusal(
        `/dev/nvidia${slot.minor} is held by ${listSome(holders.map((holder) => describeHolder(holder)))}`,
      );
    }
  }

  async #takeOffBus(slot: Slot): Promise<void> {
    const { hostRoot, orderTimeout } = this.#settings;
    const drain = (...args: string[]) => ['drain', '-p', slot.pciAddress, ...args];
    const hasDriver = slot.isBound && slot.bus?.answers && slot.answer?.kind !== 'lost';
    if (!hasDriver) {
      await removeFromBus(hostRoot, slot.pciAddress, orderTimeout);
      return this.#awaitDeparture(slot);
    }

    if (!saysDraining(await this.#host.smi.run(drain('-q'), orderTimeout)))
      await this.#smi(drain('-m', '1'));
    try {
      // `drain -r` works neither in a virtual machine nor on the driver's last GPU.
      const isLast =
        this.#host.inventory.all().filter((other) => isPresent(other) && other.isBound).length ===
        1;
      if (isLast || (await isVirtualMachine(hostRoot)))
        await removeFromBus(hostRoot, slot.pciAddress, orderTimeout);
      else await this.#smi(drain('-r'));
      await this.#awaitDeparture(slot);
    } catch (error) {
      await this.#host.smi.run(drain('-m', '0'), orderTimeout);
      throw error;
    }
  }

  async #awaitDeparture({ pciAddress }: Slot): Promise<void> {
    const { hostRoot, orderTimeout } = this.#settings;
    const deadline = performance.now() + orderTimeout;
    while ((await listPciGpus(hostRoot)).some((gpu) => gpu.pciAddress === pciAddress)) {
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
