import { findProgram, runProgram } from '../../adapters/host/programs.ts';
import { pause } from '../../adapters/timing.ts';
import type { HostChecks } from '../host/host-checks.ts';
import type { Slot } from '../host/slot.ts';
import { messageOf } from '../../model/errors.ts';
import {
  describeHolder,
  isPresent,
  type Holder,
  type Order,
} from '../../model/resources/gpu-node.ts';
import type { AgentSettings } from '../../model/settings/definitions.ts';
import { listSome } from '../../model/text.ts';
import type { DriverSteps } from '../../vendors/driver-steps.ts';
import type { VendorProfile } from '../../vendors/vendor-profile.ts';
import type { Pauses } from './pauses.ts';
import { Refusal, StillInUse } from '../../model/order-errors.ts';

const POLL_MS = 50;

/** Gets a GPU's daemons and monitors to close it. A workload is never touched. */
export class HolderRelease {
  readonly #host: HostChecks;
  readonly #settings: AgentSettings;
  readonly #pauses: Pauses;
  readonly #profile: VendorProfile;
  readonly #driver: DriverSteps;

  constructor(host: HostChecks, settings: AgentSettings, pauses: Pauses) {
    this.#host = host;
    this.#settings = settings;
    this.#pauses = pauses;
    this.#profile = host.state.vendor.profile;
    this.#driver = host.state.driver.steps(settings);
  }

  /**
   * Disturbs nothing if someone else has the GPU open too. That includes a monitor which the order
   * does not name: nobody stops it, so a wait is of no use. The next order will name it.
   */
  async release(slot: Slot, { monitorPods = [] }: Order): Promise<void> {
    const { isMonitorInPod, isPausableDaemon } = this.#profile;
    const isNamed = (holder: Holder) =>
      isMonitorInPod(holder) && monitorPods.some((uid) => uid === holder.podUid);
    await this.refuseIfHeld(slot, (holder) => isPausableDaemon(holder) || isNamed(holder));
    await this.#endPersistence(slot);
    await this.#host.holders.recheckKnown();

    const leaving = (slot.holders ?? []).filter(isNamed);
    for (const holder of (slot.holders ?? []).filter(isPausableDaemon)) {
      if (await this.#stop(holder)) leaving.push(holder);
    }
    // The controller is stopping the monitoring pods meanwhile.
    const deadline = performance.now() + this.#settings.letGoTimeout;
    const isStillThere = ({ pid }: Holder) => slot.holders?.some((holder) => holder.pid === pid);
    while (leaving.some(isStillThere) && performance.now() < deadline) {
      await pause(POLL_MS);
      await this.#host.holders.recheckKnown();
    }
  }

  async refuseIfHeld(
    slot: Slot,
    isExcused: (holder: Holder) => boolean = () => false,
  ): Promise<void> {
    if (!(await this.#host.holders.scanAll())) throw new Refusal('processes cannot be listed');
    // A GPU that the driver has not listed has no device file.
    const couldBeOpen =
      isPresent(slot) && (slot.isBound || slot.readings || (slot.uuid && slot.bus?.driver));
    if (!slot.holders && couldBeOpen)
      throw new Refusal('procfs gives no device minor, so no holder could be found');
    const holders = (slot.holders ?? []).filter((holder) => !isExcused(holder));
    if (holders.length === 0) return;
    const message = `${this.#profile.deviceFile(slot.minor ?? 0)} is held by ${listSome(holders.map((holder) => describeHolder(holder)))}`;
    throw holders.every((holder) => this.#canBeStopped(holder))
      ? new StillInUse(message)
      : new Refusal(message);
  }

  #canBeStopped(holder: Holder): boolean {
    return this.#profile.isPausableDaemon(holder) || this.#profile.isMonitorInPod(holder);
  }

  async #endPersistence({ uuid, presence, readings, holders = [] }: Slot): Promise<void> {
    if (!uuid || presence === 'Missing') return;
    const isPersistent = readings?.driver?.isPersistent ?? false;
    await this.#driver.endPersistence({ uuid, isPersistent, holders }, this.#pauses);
  }

  /** Returns whether there was a way to stop it that can be undone. */
  async #stop({ pid, pausableUnit: unit }: Holder): Promise<boolean> {
    const { hostRoot, orderTimeout } = this.#settings;
    try {
      if (unit && findProgram(hostRoot, 'systemctl')) {
        await this.#pauses.note({ kind: 'Unit', name: unit });
        await runProgram(hostRoot, ['systemctl', 'stop', '--', unit], orderTimeout);
        return true;
      }
      return await this.#driver.stopDaemon(pid, this.#pauses);
    } catch (error) {
      // The report could not be stored, which is no fault of the daemon's.
      if (error instanceof Refusal) throw error;
      throw new StillInUse(`cannot stop process ${pid}: ${messageOf(error)}`);
    }
  }
}
