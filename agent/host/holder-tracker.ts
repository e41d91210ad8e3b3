import PQueue from 'p-queue';
import type { HoldingProcess } from '../../adapters/host/holder-scan.ts';
import { TimeSlices } from '../../adapters/host/time-slices.ts';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import type { Observation } from '../../model/finding.ts';
import { LIMITS } from '../../model/limits.ts';
import type { Holder } from '../../model/resources/gpu-node.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import type { HostState } from './host-state.ts';
import type { Inventory } from './inventory.ts';

const PIDS_NAMED = 5;

/** Keeps each slot's holders up to date. Searching every process takes long, and known ones are quick. */
export class HolderTracker {
  unreadable: number[] | undefined;
  readonly pace = new TimeSlices();
  readonly #host: HostState;
  readonly #inventory: Inventory;
  readonly #isOurs: (holder: HoldingProcess) => boolean;
  readonly #queue = new PQueue({ concurrency: 1 });
  #knownPids: number[] = [];
  #failure: string | undefined;

  /** `isOurs` picks out the agent's own probes, which are no holders. */
  constructor(host: HostState, inventory: Inventory, isOurs: (holder: HoldingProcess) => boolean) {
    this.#host = host;
    this.#inventory = inventory;
    this.#isOurs = isOurs;
  }

  scanAll(): Promise<boolean> {
    return this.#queue.add(() => this.#scan(undefined));
  }

  recheckKnown(): Promise<boolean> {
    return this.#queue.add(
      async () => this.unreadable !== undefined && this.#scan(this.#knownPids),
    );
  }

  observations(): Observation[] {
    const unreadable = this.unreadable ?? [];
    if (!this.#failure && unreadable.length === 0) return [];
    const named = unreadable.slice(0, PIDS_NAMED).join(', ');
    const more = unreadable.length > PIDS_NAMED ? ' and more' : '';
    const message = this.#failure
      ? `Processes cannot be listed: ${this.#failure}`
      : `Open files cannot be read for process ${named}${more}; that takes root with CAP_SYS_PTRACE`;
    return [{ check: 'holders', reason: 'ProcessesUnreadable', message }];
  }

  async #scan(pids: number[] | undefined): Promise<boolean> {
    const { settings, vendor } = this.#host;
    try {
      const { holders: all, unreadable } = await vendor.scanHolders(
        settings.hostRoot,
        pids,
        this.pace,
      );
      const holders = all.filter((holder) => !this.#isOurs(holder));
      if (!pids) this.unreadable = unreadable.sort((a, b) => a - b);
      this.#failure = undefined;
      for (const slot of this.#inventory.all()) {
        const own = holders.filter(({ minors }) => minors.includes(slot.minor ?? -1));
        const found = own.map((holder) => vendor.classifyHolder(holder, settings.pausableUnits));
        const working = own.filter((_, place) => found[place]?.kind === 'Workload');
        slot.job = [...new Set(working.map(({ job }) => job))].sort().join();
        // A holder that has become unreadable has not been seen to let go.
        const hidden = (slot.holders ?? []).filter(({ pid }) => unreadable.includes(pid));
        slot.holders =
          slot.minor === undefined
            ? undefined
            : reportable([...found, ...hidden], slot.holders ?? []);
      }
      const stillHeld = this.#knownPids.filter((pid) => unreadable.includes(pid));
      this.#knownPids = [...holders.map(({ pid }) => pid), ...stillHeld];
      return true;
    } catch (error) {
      this.#failure = plainLine(messageOf(error));
      this.unreadable = undefined;
      for (const slot of this.#inventory.all()) slot.holders = undefined;
      return false;
    }
  }
}

function reportable(found: Omit<Holder, 'since'>[], known: Holder[]): Holder[] {
  const since = (pid: number) =>
    known.find((holder) => holder.pid === pid)?.since ?? isoTime(clock.now());
  const workloadsFirst = found.toSorted((a, b) => b.kind.localeCompare(a.kind) || a.pid - b.pid);
  return workloadsFirst
    .slice(0, LIMITS.holdersPerGpu)
    .map((holder) => ({ ...holder, since: since(holder.pid) }));
}
