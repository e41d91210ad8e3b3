import {
  driverContainerRoot,
  persistenceDaemonOf,
} from '../vendors/nvidia/host/driver-container.ts';
import { succeeded } from '../vendors/nvidia/smi/run.ts';
import { findProgram, runProgram } from '../adapters/host/programs.ts';
import { pause } from '../adapters/timing.ts';
import {
  isMonitorInPod,
  isPausableDaemon,
  isPersistenceDaemon,
} from '../vendors/nvidia/holders.ts';
import type { HostChecks } from './host/host-checks.ts';
import type { Slot } from './host/slot.ts';
import { messageOf } from '../model/errors.ts';
import { describeHolder, isPresent, type Holder, type Order } from '../model/resources/gpu-node.ts';
import type { AgentSettings } from '../model/settings/definitions.ts';
import { listSome } from '../model/text.ts';
import type { Pauses } from './pauses.ts';
import { Refusal, StillInUse } from './refusal.ts';

const POLL_MS = 50;

const shouldLetGo = (holder: Holder) => isPausableDaemon(holder) || isMonitorInPod(holder);

/** Gets a GPU's daemons and monitors to close it. A workload is never touched. */
export class LettingGo {
  readonly #host: HostChecks;
  readonly #settings: AgentSettings;
  readonly #pauses: Pauses;

  constructor(host: HostChecks, settings: AgentSettings, pauses: Pauses) {
    this.#host = host;
    this.#settings = settings;
    this.#pauses = pauses;
  }

  /**
   * Disturbs nothing if someone else has the GPU open too. That includes a monitor which the order
   * does not name: nobody stops it, so a wait is of no use. The next order will name it.
   */
  async bringAbout(slot: Slot, { monitorPods = [] }: Order): Promise<void> {
    const isNamed = (holder: Holder) =>
      isMonitorInPod(holder) && monitorPods.some((uid) => uid === holder.podUid);
    await this.refuseIfHeld(slot, (holder) => isPausableDaemon(holder) || isNamed(holder));
    await this.#endPersistenceMode(slot);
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
      isPresent(slot) && (slot.isBound || slot.row || (slot.uuid && slot.bus?.driver));
    if (!slot.holders && couldBeOpen)
      throw new Refusal('procfs gives no device minor, so no holder could be found');
    const holders = (slot.holders ?? []).filter((holder) => !isExcused(holder));
    if (holders.length === 0) return;
    const message = `/dev/nvidia${slot.minor} is held by ${listSome(holders.map((holder) => describeHolder(holder)))}`;
    throw holders.every(shouldLetGo) ? new StillInUse(message) : new Refusal(message);
  }

  /** Persistence mode counts as an opening. */
  async #endPersistenceMode(slot: Slot): Promise<void> {
    const { uuid, row, holders = [] } = slot;
    if (!uuid || slot.presence === 'Missing') return;
    const mode = { kind: 'PersistenceMode', name: uuid } as const;
    const wasOn = row?.text('persistence_mode') === 'Enabled' || holders.some(isPersistenceDaemon);
    const isNoted = this.#pauses.has(mode);
    if (wasOn) await this.#pauses.note(mode);
    const run = await this.#host.smi.run(['-i', uuid, '-pm', '0'], this.#settings.orderTimeout);
    // A faulty GPU may reject this. If that matters, the next look or the driver will say so.
    if (!succeeded(run) && !isNoted) this.#pauses.drop(mode);
  }

  /** Returns whether there was a way to stop it that can be undone. */
  async #stop({ pid, pausableUnit: unit }: Holder): Promise<boolean> {
    const { hostRoot, orderTimeout } = this.#settings;
    const container = driverContainerRoot(this.#settings);
    try {
      if (unit && findProgram(hostRoot, 'systemctl')) {
        await this.#pauses.note({ kind: 'Unit', name: unit });
        await runProgram(hostRoot, ['systemctl', 'stop', '--', unit], orderTimeout);
        return true;
      }
      if (!container || (await persistenceDaemonOf(container)) !== pid) return false;
      await this.#pauses.note({ kind: 'PersistenceDaemon', name: 'nvidia-persistenced' });
      // Asked politely, it would first end persistence mode on every other GPU too.
      process.kill(pid, 'SIGKILL');
      return true;
    } catch (error) {
      // The report could not be stored, which is no fault of the daemon's.
      if (error instanceof Refusal) throw error;
      throw new StillInUse(`cannot stop process ${pid}: ${messageOf(error)}`);
    }
  }
}
