import { KernelLog, type KernelRecord } from '../../adapters/host/kernel-log.ts';
import { readUptimeMs } from '../../adapters/host/procfs.ts';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import type { Finding, Observation } from '../../model/finding.ts';
import { limitText } from '../../model/limits.ts';
import type { Reason } from '../../model/reasons.ts';
import { isPresent, type NodeReport, type ReportedGpu } from '../../model/resources/gpu-node.ts';
import { plainLine } from '../../model/text.ts';
import { isExplainedBy } from '../../checks/causes.ts';
import type {
  GpuLogEvent,
  KernelLogParser,
  LogEvent,
  NodeLogEvent,
} from '../../checks/log/events.ts';
import {
  FOLLOW_UP_MS,
  isAwaitingFollowUp,
  LoggedFindings,
} from '../../checks/log/logged-findings.ts';
import { isUvmFatalError } from '../../checks/node-reboot.ts';
import type { HostState } from './host-state.ts';
import type { Inventory } from './inventory.ts';
import { ServerLog } from './server-log.ts';

/** These are made afresh for each report, from a GPU's findings and from the state of the log. */
const isDerived = (finding: Finding) =>
  finding.reason === 'KernelLogUnreadable' ||
  (finding.reason === 'NodeRebootRequired' && !isUvmFatalError(finding));
const ENDED_BY_LOAD: Reason[] = ['DriverNotLoaded', 'NvLinkDiscoveryFailed', 'UnnamedGpuFault'];
/** Other programs' records move the stored position only this rarely, to spare the API server. */
const POSITION_STEP = 256;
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
  /** The driver's error lines that no rule understands. They are no part of the report. */
  readonly unrecognised = new LoggedFindings();
  readonly server: ServerLog;
  unrecognisedLines = 0;
  /** A record that has been taken in, and no earlier than the last about a GPU. A restart resumes after it. */
  position: number | undefined;
  /** From this record on, none has been missed. */
  firstSequence: number | undefined;
  recordsLost = 0;
  onInjected: (text: string) => void = () => undefined;

  readonly #host: HostState;
  readonly #inventory: Inventory;
  readonly #refreshInventory: () => Promise<unknown>;
  readonly #nodeFindings: LoggedFindings;
  readonly #messages: KernelLogParser;
  #isFirstSight: boolean;
  /** The last record taken in, by this process or the one before it. */
  #lastSequence: number | undefined;
  /** The last record that this process has seen, taken in or not. */
  #lastSeen: Pick<KernelRecord, 'sequence' | 'sinceBoot'> = { sequence: -1, sinceBoot: 0 };
  #followUp: NodeJS.Timeout | undefined;
  #failure: string | undefined;
  #hasCutRecord = false;
  #log: KernelLog | undefined;

  constructor(host: HostState, inventory: Inventory, start: KernelLogStart) {
    this.#host = host;
    this.#inventory = inventory;
    this.#messages = host.vendor.newLogParser();
    this.server = new ServerLog(host.settings.hostRoot, start.restored?.findings);
    this.#refreshInventory = start.refreshInventory;
    this.#isFirstSight = start.isFirstSight;
    this.position = start.restored?.kernelLog?.sequence;
    this.firstSequence = start.restored?.kernelLog?.firstSequence;
    this.#lastSequence = this.position ?? (start.isFirstSight ? undefined : -1);
    this.#nodeFindings = new LoggedFindings(
      start.restored?.findings.filter((finding) => !isDerived(finding)),
    );
  }

  /** What the log says of the node, and these GPUs do not explain or disprove. */
  nodeFindingsBeside(gpus: ReportedGpu[]): Finding[] {
    // A node of a fabric can be without GPUs, and a driver that answers has been loaded.
    const isLoadInDoubt =
      gpus.some(isPresent) && !this.#inventory.all().some(({ readings }) => readings);
    this.#nodeFindings.clear((finding) => isExplainedBy(gpus, finding));
    return this.#nodeFindings
      .all()
      .filter(({ reason }) => reason !== 'DriverNotLoaded' || isLoadInDoubt);
  }

  observations(): Observation[] {
    if (!this.#failure && !this.#hasCutRecord) return [];
    const message = this.#failure
      ? `The kernel log cannot be read, so ${this.#host.vendor.names.loggedErrors} go unseen: ${this.#failure}`
      : `A record of the kernel log is longer than the limit of ${limitText('kernelRecordSize')}, and only its start was read`;
    return [{ check: 'kernel-log', reason: 'KernelLogUnreadable', message }];
  }

  /** Opens the log and takes in what is there. Returns whether that worked. */
  async catchUp({ toTheVeryEnd = false } = {}): Promise<boolean> {
    const uuidsInLog = new Map<string, string>();
    try {
      this.close();
      this.#log = new KernelLog(this.#host.settings.hostRoot);
      const resumeAfter = this.#lastSequence ?? -1;
      const take = (records: KernelRecord[]) => {
        this.#recall(records.filter(({ sequence }) => sequence <= resumeAfter));
        const unread = records.filter(({ sequence }) => sequence > resumeAfter);
        return this.#takeIn(unread, (event) => this.#wasAboutPresentGpu(event, uuidsInLog));
      };
      for await (const records of this.#log.backlog()) await take(records);
      if (toTheVeryEnd) await take(this.#log.remainder());
    } catch (error) {
      this.#failure = plainLine(messageOf(error));
      return false;
    }
    // What ends by silence may have ended long before it was read.
    this.#advanceTo(
      Math.max((await readUptimeMs(this.#host.settings.hostRoot)) ?? 0, this.#lastSeen.sinceBoot),
    );
    this.position ??= this.#lastSequence ?? -1;
    this.#isFirstSight = false;
    this.#failure = undefined;
    return true;
  }

  /** After `catchUp`, takes in records as they come. Throws when the stream breaks. */
  async follow(signal: AbortSignal, onNews: () => void): Promise<void> {
    this.#awaitFollowUp(onNews);
    for await (const records of this.#log?.follow(signal) ?? []) {
      const before = this.#progress;
      // A reading of the inventory that began after the records came serves them all.
      let refresh: Promise<unknown> | undefined;
      await this.#takeIn(records, async (event) => {
        if (this.#mayBeAboutNewGpu(event)) await (refresh ??= this.#refreshInventory());
        return true;
      });
      this.#advanceTo(this.#lastSeen.sinceBoot);
      if (this.#progress === before) continue;
      onNews();
      this.#awaitFollowUp(onNews);
    }
  }

  /** The position is then exact, for a last report. */
  close(): void {
    clearTimeout(this.#followUp);
    this.#followUp = undefined;
    this.#log?.close();
    this.#log = undefined;
    if (this.position !== undefined) this.position = this.#lastSequence ?? this.position;
  }

  get #progress(): string {
    return `${this.position} ${this.unrecognisedLines} ${this.recordsLost}`;
  }

  /** A finding that no line follows up changes with time alone, so that is news too. */
  #awaitFollowUp(onNews: () => void): void {
    if (this.#followUp) return;
    const now = clock.now();
    const ends = this.#inventory
      .all()
      .flatMap(({ logged }) => logged.all())
      .filter((finding) => isAwaitingFollowUp(finding, now))
      .map(({ since }) => Date.parse(since) + FOLLOW_UP_MS - now);
    if (ends.length === 0) return;
    const settle = () => {
      this.#followUp = undefined;
      this.#awaitFollowUp(onNews);
      onNews();
    };
    this.#followUp = setTimeout(settle, Math.min(...ends));
  }

  async #takeIn(
    records: KernelRecord[],
    applies: (event: GpuLogEvent) => boolean | Promise<boolean>,
  ): Promise<void> {
    this.#hasCutRecord ||= this.#log?.hasCutRecord ?? false;
    for (const record of records) {
      const { sequence, sinceBoot, text } = record;
      const events = this.#messages.parseRecord(text);
      const isBelieved = this.#believes(record);
      const ofServer = isBelieved ? this.server.parse(record) : [];
      const isServerNews =
        ofServer.length > 0 && (await this.server.apply(ofServer, record, this.#isFirstSight));
      if (events.length > 0 && !isBelieved) this.onInjected(plainLine(text));
      for (const event of events.filter((event) => isBelieved && !this.#isUpgradeNoise(event))) {
        if (!('pciAddress' in event)) this.#applyToNode(event, sequence);
        else if (await applies(event)) this.#apply(event, sinceBoot, sequence);
      }
      // Only now, so that a stored position never runs ahead of the stored findings.
      this.#advance(sequence, isServerNews || events.some((event) => !isUnrecognised(event)));
      this.#lastSeen = record;
    }
  }

  #believes({ fromKernel }: KernelRecord): boolean {
    return fromKernel || this.#host.settings.acceptInjectedXids;
  }

  #recall(records: KernelRecord[]): void {
    for (const record of records) {
      if (record.sequence <= this.#lastSeen.sequence) continue;
      if (this.#believes(record)) this.server.recall(record);
      this.#lastSeen = record;
    }
  }

  #advanceTo(sinceBoot: number): void {
    this.server.advanceTo(sinceBoot);
    for (const { logged } of this.#inventory.all()) logged.advanceTo(sinceBoot);
  }

  #advance(sequence: number, isNews: boolean): void {
    const last = this.#lastSequence ?? sequence;
    if (sequence > last) this.recordsLost += sequence - last - 1;
    if (this.firstSequence === undefined || sequence > last + 1) this.firstSequence = sequence;
    this.#lastSequence = Math.max(sequence, last);
    const isFarAhead = sequence - (this.position ?? sequence) >= POSITION_STEP;
    if (isNews || isFarAhead) this.position = sequence;
  }

  #applyToNode(event: NodeLogEvent, sequence: number): void {
    if (event.kind !== 'node') {
      const ended = event.kind === 'ended' ? [event.reason] : ENDED_BY_LOAD;
      return this.#nodeFindings.clear(({ reason }) => ended.includes(reason));
    }
    if (isUnrecognised(event)) this.unrecognisedLines++;
    const findings = isUnrecognised(event) ? this.unrecognised : this.#nodeFindings;
    findings.add(event.finding, clock.now(), this.#isFirstSight, { sequence });
  }

  #isUpgradeNoise(event: LogEvent): boolean {
    if (!this.#host.upgrade || !('finding' in event)) return false;
    return UPGRADE_NOISE.includes(event.finding.reason);
  }

  /** An old line may be about an earlier GPU at the same address; the log names it once. */
  #wasAboutPresentGpu(event: GpuLogEvent, uuidsInLog: Map<string, string>): boolean {
    if (event.kind === 'identity') uuidsInLog.set(event.pciAddress, event.uuid);
    const slot = this.#inventory.at(event.pciAddress);
    const named = uuidsInLog.get(event.pciAddress);
    return !named || !slot?.uuid || slot.uuid === named;
  }

  /** A new line is about whichever GPU is there now, which may have only just come. */
  #mayBeAboutNewGpu(event: GpuLogEvent): boolean {
    const slot = this.#inventory.at(event.pciAddress);
    const isRenamed = event.kind === 'identity' && slot?.uuid !== event.uuid;
    return !slot || slot.presence === 'Removed' || isRenamed;
  }

  #apply(event: GpuLogEvent, loggedAt: number, sequence: number): void {
    const slot = this.#inventory.at(event.pciAddress);
    if (!slot || slot.presence === 'Removed') return;
    if (event.kind === 'identity') {
      if (!this.#inventory.find(event.uuid)) slot.uuid ??= event.uuid;
      return;
    }
    const isOfHive = event.kind === 'fault' && event.isOfHive;
    for (const { logged } of isOfHive ? this.#inventory.hiveOf(slot) : [slot])
      logged.apply(event, clock.now(), this.#isFirstSight, { loggedAt, sequence });
    if (event.kind === 'over' && event.isReset) slot.endChange();
  }
}

function isUnrecognised(event: LogEvent): boolean {
  return event.kind === 'node' && event.finding.reason === 'UnrecognisedDriverError';
}
