import { DriverMessages, switchError, type LogEvent } from '../driver-messages.ts';
import { LoggedFindings } from '../logged-findings.ts';
import { disproves } from '../smi-reading.ts';
import type { Sink } from './format-reader.ts';
import type { SavedFaults } from './saved-faults.ts';
import type { SavedGpu } from './saved-gpu.ts';

const DRIVER_START = /^(Linux version \d|NVRM: loading NVIDIA)/;
const SWITCH_MANAGER_LINE = /^\[\w{3} \d\d \d{4} [\d:]{8}\] \[\w+\] \[tid \d+\] (.*)$/;
const SWITCH_MANAGER_START = /^Fabric Manager version \S+ is running/;
const SWITCH_ERROR = /^detected NVSwitch (\S+) error (\d+) .*?pci bus id ([0-9a-f:.]+)/i;

/** The kernel's and the NVSwitch manager's messages in one file. A bug report has several logs. */
export class SavedLog {
  readonly #sink: Sink;
  readonly #now = Date.now();
  #messages = new DriverMessages();
  #isOfEarlierBoot = false;
  #isFirstLog = true;
  /** What the log at hand has said since the driver last started, by whom it is about. */
  readonly #open = new Map<SavedFaults, LoggedFindings>();
  readonly #occupants = new Map<string, SavedGpu>();
  readonly #mentioned = new Set<SavedGpu>();
  /** The logs of a bug report repeat each other, so the highest count is taken, not the sum. */
  readonly #counts = new Map<SavedFaults, Map<number, number>>();

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  readKernelMessage(message: string): void {
    if (DRIVER_START.test(message)) return this.noteBoot();
    const event = this.#messages.parse(message);
    if (event) this.#take(event);
    else if (message.startsWith('NVRM: Xid'))
      this.#sink.problem(`an Xid line is cut short or garbled: ${message}`);
  }

  /** Returns whether the line is from that log. */
  readSwitchManagerLine(line: string): boolean {
    const message = SWITCH_MANAGER_LINE.exec(line)?.[1];
    if (message === undefined) return false;
    if (SWITCH_MANAGER_START.test(message)) this.noteBoot();
    const [, severity = '', code = '', address] = SWITCH_ERROR.exec(message) ?? [];
    if (address) this.#take(switchError({ address, code, severity }, message));
    return true;
  }

  noteBoot(): void {
    this.#fileAs('earlier');
  }

  /** Ends the log at hand. */
  beginLog({ isOfEarlierBoot = false } = {}): void {
    this.#fileAs(this.#isOfEarlierBoot ? 'earlier' : 'current');
    for (const [subject, { xidCounts }] of this.#open) {
      const highest = this.#counts.get(subject) ?? new Map<number, number>();
      for (const [code, count] of xidCounts)
        highest.set(code, Math.max(count, highest.get(code) ?? 0));
      this.#counts.set(subject, highest);
    }
    this.#open.clear();
    this.#occupants.clear();
    this.#messages = new DriverMessages();
    this.#isOfEarlierBoot = isOfEarlierBoot;
    this.#isFirstLog = false;
  }

  /** A bug report runs nvidia-smi after it has copied the logs, so there a row is the later word. */
  end({ areRowsLater }: { areRowsLater: boolean }): void {
    this.beginLog();
    for (const [subject, counts] of this.#counts) subject.count(counts);
    for (const { row, logged } of areRowsLater ? this.#mentioned : []) {
      if (row) logged.current.clear((finding) => disproves(row, finding));
    }
  }

  #take(event: LogEvent): void {
    const { evidence } = this.#sink;
    if (event.kind === 'node')
      return this.#openFor(evidence.nodeLog).add(event.sighting, this.#now, false);

    const known = event.kind === 'identity' ? undefined : this.#occupants.get(event.pciAddress);
    const gpu = known ?? evidence.gpu(event);
    this.#occupants.set(event.pciAddress, gpu);
    this.#mentioned.add(gpu);
    this.#openFor(gpu.logged).apply(event, this.#now, false);
    // A log can go on in the next file. The logs of a bug report are in no order of time.
    if (event.kind === 'recovered' && this.#isFirstLog) gpu.logged.current.recover(event.xid);
  }

  #openFor(subject: SavedFaults): LoggedFindings {
    let open = this.#open.get(subject);
    if (!open) this.#open.set(subject, (open = new LoggedFindings()));
    return open;
  }

  #fileAs(period: 'current' | 'earlier'): void {
    for (const [subject, open] of this.#open) {
      subject[period].absorb(open);
      open.clear(() => true);
    }
  }
}
