import { KernelLog, type KernelRecord } from '../../adapters/host/kernel-log.ts';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import type { Observation } from '../../model/finding.ts';
import { limitText } from '../../model/limits.ts';
import type { NodeReport } from '../../model/resources/gpu-node.ts';
import { plainLine } from '../../model/text.ts';
import { DriverMessages, type GpuLogEvent, type LogEvent } from '../driver-messages.ts';
import { LoggedFindings } from '../logged-findings.ts';
import type { HostState } from './host-state.ts';
import type { Inventory } from './inventory.ts';

const NODE_REASONS = ['NvSwitchFatal', 'NvSwitchNotice', 'LibraryMismatch'];
/** Replacing the driver causes these on a healthy node. */
const UPGRADE_NOISE = ['InitFailed', 'LibraryMismatch'];

export interface KernelLogStart {
  /** The report from earlier in this boot, if there is one. */
  restored: NodeReport | undefined;
  /** Nothing has read this node's log before, so what is in it already is history. */
  isFirstSight: boolean;
  refreshInventory: () => Promise<unknown>;
}

/** Reads the kernel log from the start of the boot, and binds each message to the GPU it is about. */
export class KernelLogReader {
  readonly nodeFindings: LoggedFindings;
  /** The last driver record taken in. A restart resumes after it. */
  position: number | undefined;
  recordsLost = 0;
  onInjected: (text: string) => void = () => undefined;

  readonly #host: HostState;
  readonly #inventory: Inventory;
  readonly #refreshInventory: () => Promise<unknown>;
  readonly #messages = new DriverMessages();
  #isFirstSight: boolean;
  #lastSequence: number | undefined;
  #failure: string | undefined;
  #hasCutRecord = false;
  #log: KernelLog | undefined;

  constructor(host: HostState, inventory: Inventory, start: KernelLogStart) {
    this.#host = host;
    this.#inventory = inventory;
    this.#refreshInventory = start.refreshInventory;
    this.#isFirstSight = start.isFirstSight;
    this.position = start.restored?.kernelLog?.sequence;
    this.nodeFindings = new LoggedFindings(
      start.restored?.findings.filter(({ reason }) => NODE_REASONS.includes(reason)),
    );
  }

  observations(): Observation[] {
    if (!this.#failure && !this.#hasCutRecord) return [];
    const message = this.#failure
      ? `The kernel log cannot be read, so Xids go unseen: ${this.#failure}`
      : `A record of the kernel log is longer than the limit of ${limitText('kernelRecordSize')}, and only its start was read`;
    return [{ check: 'kernel-log', reason: 'KernelLogUnreadable', message }];
  }

  /** Opens the log and takes in what is there. Returns whether that worked. */
  async catchUp({ toTheVeryEnd = false } = {}): Promise<boolean> {
    const resumeAfter = this.position ?? -1;
    const uuidsInLog = new Map<string, string>();
    try {
      this.close();
      this.#log = new KernelLog(this.#host.settings.hostRoot);
      const take = (records: KernelRecord[]) => {
        const unread = records.filter(({ sequence }) => sequence > resumeAfter);
        this.#countLost(records);
        return this.#takeIn(unread, (event) => this.#wasAboutPresentGpu(event, uuidsInLog));
      };
      for await (const records of this.#log.backlog()) await take(records);
      if (toTheVeryEnd) await take(this.#log.remainder());
    } catch (error) {
      this.#failure = plainLine(messageOf(error));
      return false;
    }
    this.position ??= -1;
    this.#isFirstSight = false;
    this.#failure = undefined;
    return true;
  }

  /** After `catchUp`, takes in records as they come. Throws when the stream breaks. */
  async follow(signal: AbortSignal, onNews: () => void): Promise<void> {
    for await (const records of this.#log?.follow(signal) ?? []) {
      const before = this.position;
      this.#countLost(records);
      await this.#takeIn(records, (event) => this.#awaitPresentGpu(event));
      if (this.position !== before) onNews();
    }
  }

  close(): void {
    this.#log?.close();
    this.#log = undefined;
  }

  #countLost(records: KernelRecord[]): void {
    for (const { sequence } of records) {
      const last = this.#lastSequence ?? sequence;
      if (sequence > last) this.recordsLost += sequence - last - 1;
      this.#lastSequence = Math.max(sequence, last);
    }
  }

  async #takeIn(
    records: KernelRecord[],
    applies: (event: GpuLogEvent) => boolean | Promise<boolean>,
  ): Promise<void> {
    this.#hasCutRecord ||= this.#log?.hasCutRecord ?? false;
    for (const { sequence, fromKernel, text } of records) {
      const event = this.#messages.parse(text);
      if (!event) continue;
      if (this.#isUpgradeNoise(event)) {
        this.position = sequence;
        continue;
      }
      if (!fromKernel && !this.#host.settings.acceptInjectedXids) this.onInjected(plainLine(text));
      else if (event.kind === 'node')
        this.nodeFindings.add(event.sighting, clock.now(), this.#isFirstSight);
      else if (await applies(event)) this.#apply(event);
      // Only now, so that a stored position never runs ahead of the stored findings.
      this.position = sequence;
    }
  }

  #isUpgradeNoise(event: LogEvent): boolean {
    if (!this.#host.upgrade || !('sighting' in event)) return false;
    return UPGRADE_NOISE.includes(event.sighting.reason);
  }

  /** An old line may be about an earlier GPU at the same address; the log names it once. */
  #wasAboutPresentGpu(event: GpuLogEvent, uuidsInLog: Map<string, string>): boolean {
    if (event.kind === 'identity') uuidsInLog.set(event.pciAddress, event.uuid);
    const slot = this.#inventory.at(event.pciAddress);
    const named = uuidsInLog.get(event.pciAddress);
    return !named || !slot?.uuid || slot.uuid === named;
  }

  /** A new line is about whichever GPU is there now, which may have only just come. */
  async #awaitPresentGpu(event: GpuLogEvent): Promise<boolean> {
    const slot = this.#inventory.at(event.pciAddress);
    const isNewcomer = event.kind === 'identity' && slot?.uuid !== event.uuid;
    if (!slot || slot.presence === 'Removed' || isNewcomer) await this.#refreshInventory();
    return true;
  }

  #apply(event: GpuLogEvent): void {
    const slot = this.#inventory.at(event.pciAddress);
    if (!slot || slot.presence === 'Removed') return;
    if (event.kind === 'identity') {
      if (!this.#inventory.find(event.uuid)) slot.uuid ??= event.uuid;
      return;
    }
    slot.logged.apply(event, clock.now(), this.#isFirstSight);
  }
}
