import PQueue from 'p-queue';
import { listPids, type HolderScan, type HoldingProcess } from '../../adapters/host/holder-scan.ts';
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
import { ScanTurns } from './scan-turns.ts';

const PIDS_NAMED = 5;

/** Keeps each slot's holders up to date. Searching every process takes long, and known ones are quick. */
export class HolderTracker {
  unreadable: number[] | undefined;
  /** The last scan left processes out. */
  isPartial = false;
  readonly pace = new TimeSlices();
  readonly #host: HostState;
  readonly #inventory: Inventory;
  readonly #isOurs: (holder: HoldingProcess) => boolean;
  readonly #queue = new PQueue({ concurrency: 1 });
  readonly #turns = new ScanTurns();
  #known: HoldingProcess[] = [];
  #failure: string | undefined;

  /** `isOurs` picks out the agent's own probes, which are no holders. */
  constructor(host: HostState, inventory: Inventory, isOurs: (holder: HoldingProcess) => boolean) {
    this.#host = host;
    this.#inventory = inventory;
    this.#isOurs = isOurs;
  }

  /** Every process has been searched since then. */
  get completeAt(): number | undefined {
    return this.unreadable && this.#turns.completeAt;
  }

  scanAll(): Promise<boolean> {
    this.isPartial = false;
    return this.#inTurn(async () => {
      const startedAt = clock.now();
      const { vendor, settings } = this.#host;
      const listed = vendor.isHolderScanCheap ? undefined : listPids(settings.hostRoot);
      const scan = await this.#search(listed);
      this.#turns.noteFullScan(listed ?? [], startedAt);
      this.unreadable = scan.unreadable;
      this.#record(scan);
    });
  }

  /** Searches the known holders, the new processes and a few of the others. */
  scanSome(): Promise<boolean> {
    if (!this.unreadable || this.#host.vendor.isHolderScanCheap) return this.scanAll();
    this.isPartial = true;
    return this.#inTurn(async () => {
      const listed = listPids(this.#host.settings.hostRoot);
      const turn = this.#turns.takeTurn(listed, clock.now());
      const due = new Set([
        ...turn,
        ...this.#known.map(({ pid }) => pid),
        ...(this.unreadable ?? []),
      ]);
      const scan = await this.#search([...due]);
      this.unreadable = scan.unreadable;
      this.#record(scan);
    });
  }

  recheckKnown(): Promise<boolean> {
    return this.#inTurn(async () => {
      if (this.unreadable) this.#record(await this.#search(this.#known.map(({ pid }) => pid)));
    });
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

  /** One scan at a time. Returns whether the holders are known after it. */
  #inTurn(scan: () => Promise<void>): Promise<boolean> {
    return this.#queue.add(async () => {
      try {
        await scan();
      } catch (error) {
        this.#failure = plainLine(messageOf(error));
        this.unreadable = undefined;
        for (const slot of this.#inventory.all()) slot.holders = undefined;
      }
      return this.unreadable !== undefined;
    });
  }

  async #search(pids: number[] | undefined): Promise<HolderScan> {
    const { settings, vendor } = this.#host;
    const { holders, unreadable } = await vendor.scanHolders(settings.hostRoot, pids, this.pace);
    return {
      holders: holders.filter((holder) => !this.#isOurs(holder)),
      unreadable: unreadable.sort((a, b) => a - b),
    };
  }

  #record({ holders, unreadable }: HolderScan): void {
    const { settings, vendor } = this.#host;
    // A holder that has become unreadable has not been seen to let go.
    const isHidden = ({ pid }: { pid: number }) => unreadable.includes(pid);
    for (const slot of this.#inventory.all()) {
      const own = holders.filter(({ minors }) => minors.includes(slot.minor ?? -1));
      const found = own.map((holder) => vendor.classifyHolder(holder, settings.pausableUnits));
      const working = own.filter((_, place) => found[place]?.kind === 'Workload');
      slot.job = [...new Set(working.map(({ job }) => job))].sort().join();
      const before = slot.holders ?? [];
      slot.holders =
        slot.minor === undefined
          ? undefined
          : reportable([...found, ...before.filter(isHidden)], before);
    }
    this.#known = [...holders, ...this.#known.filter(isHidden)];
    this.#failure = undefined;
  }
}

function reportable(found: Omit<Holder, 'since'>[], known: Holder[]): Holder[] {
  const since = (pid: number) =>
    known.find((holder) => holder.pid === pid)?.since ?? isoTime(clock.now());
  const workloadsFirst = found.toSorted((a, b) => b.kind.localeCompare(a.kind) || a.pid - b.pid);
  return workloadsFirst
    .slice(0, LIMITS.holdersPerGpu)
    .map((holder) => ({ since: since(holder.pid), ...holder }));
}
