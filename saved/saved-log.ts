import { LIMITS } from '../model/limits.ts';
import type {
  GpuFault,
  KernelLogParser,
  LogEvent,
  NodeLogEvent,
  SwitchManagerLine,
} from '../checks/log/events.ts';
import { LoggedFindings } from '../checks/log/logged-findings.ts';
import { disproves } from '../checks/log/disproof.ts';
import { failOverdueReset } from '../checks/log/overdue-reset.ts';
import type { Sink } from './format-reader.ts';
import type { LogTime } from './log-time.ts';
import { OldestFirst } from './oldest-first.ts';
import type { SavedFaults } from './saved-faults.ts';
import type { SavedFormats, SwitchManagerParser } from './saved-formats.ts';
import type { SavedGpu } from './saved-gpu.ts';
import { SavedServerLog } from './saved-server-log.ts';

const KERNEL_START = /^Linux version \d/;

type Line =
  { kernel: string; time: LogTime; isOfServer: boolean } | { manager: SwitchManagerLine } | 'boot';

/** The kernel's and the NVSwitch manager's messages in one file. A bug report has several logs. */
export class SavedLog {
  readonly #sink: Sink;
  readonly #now = Date.now();
  readonly #vendor: SavedFormats;
  readonly #server: SavedServerLog;
  /** Of the latest message that was read, and of the last line of any kind. */
  #lastRead: LogTime = {};
  #lastLine: LogTime = {};
  #messages: KernelLogParser;
  #ofOthers: ReturnType<typeof parsersOfOthers>;
  #managerMessages: SwitchManagerParser;
  readonly #lines = new OldestFirst<Line>((line) => this.#readLine(line));
  /** Failures of the driver load that is under way, by GPU and reason. */
  readonly #probeFaults = new Map<string, GpuFault>();
  #isOfEarlierBoot = false;
  #isFirstLog = true;
  /** What the log at hand has said since the driver last started, by whom it is about. */
  readonly #open = new Map<SavedFaults, LoggedFindings>();
  readonly #occupants = new Map<string, SavedGpu>();
  readonly #mentioned = new Set<SavedGpu>();
  /** The logs of a bug report repeat each other, so the highest count is taken, not the sum. */
  readonly #counts = new Map<SavedFaults, Map<number, number>>();

  constructor(sink: Sink, vendor: SavedFormats) {
    this.#sink = sink;
    this.#vendor = vendor;
    this.#server = new SavedServerLog(sink.evidence.serverLog);
    this.#messages = vendor.log.newParser();
    this.#ofOthers = parsersOfOthers(vendor);
    this.#managerMessages = vendor.switchManager.newParser();
  }

  readKernelMessage(kernel: string, time: LogTime, { isOfServer = false } = {}): void {
    this.#lines.add({ kernel, time, isOfServer }, time.date);
  }

  /** The log goes on at least until this time. */
  noteTime(time: LogTime): void {
    this.#lastLine = time;
  }

  readSwitchManagerLine(manager: SwitchManagerLine, { date }: LogTime): void {
    this.#lines.add({ manager }, date);
  }

  noteBoot(): void {
    this.#lines.add('boot', undefined);
  }

  /** Ends the log at hand. */
  beginLog({ isOfEarlierBoot = false } = {}): void {
    this.#lines.end();
    this.#takeProbeFaults();
    this.#endWhatFellSilent();
    this.#server.fileAs(this.#isOfEarlierBoot ? 'earlier' : 'current');
    this.#fileAs(this.#isOfEarlierBoot ? 'earlier' : 'current');
    for (const [subject, { xidCounts }] of this.#open) {
      const highest = this.#counts.get(subject) ?? new Map<number, number>();
      for (const [code, count] of xidCounts)
        highest.set(code, Math.max(count, highest.get(code) ?? 0));
      this.#counts.set(subject, highest);
    }
    this.#open.clear();
    this.#occupants.clear();
    this.#messages = this.#vendor.log.newParser();
    this.#ofOthers = parsersOfOthers(this.#vendor);
    this.#managerMessages = this.#vendor.switchManager.newParser();
    this.#isOfEarlierBoot = isOfEarlierBoot;
    this.#isFirstLog = false;
  }

  /** A bug report reads the GPUs after it has copied the logs, so there a reading is the later word. */
  end({ areReadingsLater }: { areReadingsLater: boolean }): void {
    this.beginLog();
    if (this.#lines.isOverfull)
      this.#sink.problem(
        `it is newest first, and has more than ${LIMITS.savedReversedLines} lines of the driver; save it oldest first`,
      );
    for (const [subject, counts] of this.#counts) subject.count(counts);
    for (const { latest, logged } of areReadingsLater ? this.#mentioned : []) {
      if (latest) logged.current.clear((finding) => disproves(latest, finding));
    }
  }

  #endWhatFellSilent(): void {
    const [read, last] = [this.#lastRead, this.#lastLine];
    this.#lastRead = this.#lastLine = {};
    const loggedAt = read.sinceBoot ?? read.date;
    if (loggedAt === undefined) return;
    // Other programs' lines have only the date.
    const base = read.date !== undefined && last.date !== undefined ? 'date' : 'sinceBoot';
    const silence = (last[base] ?? -Infinity) - (read[base] ?? Infinity);
    const end = loggedAt + Math.max(silence, 0);
    this.#server.advanceTo(end);
    for (const open of this.#open.values()) {
      open.advanceTo(end);
      failOverdueReset(open, this.#now);
    }
  }

  #readLine(line: Line): void {
    if (line !== 'boot' && 'manager' in line) return this.#readManagerLine(line.manager);
    if (line === 'boot' || KERNEL_START.test(line.kernel)) {
      this.#takeProbeFaults();
      this.#server.fileAs('earlier');
      return this.#fileAs('earlier');
    }
    const loggedAt = line.time.sinceBoot ?? line.time.date;
    if (loggedAt !== undefined) this.#lastRead = line.time;
    if (line.isOfServer) this.#server.read(line.kernel, loggedAt, { goesOn: this.#isFirstLog });
    const other = this.#ofOthers.find(({ start }) => start.test(line.kernel));
    if (other) {
      this.#sink.evidence.vendors.add(other.vendor);
      return this.#takeAll(other.parser.parse(line.kernel) ?? [], loggedAt, other.vendor);
    }
    for (const text of this.#vendor.log.split(line.kernel)) {
      if (text.startsWith(this.#vendor.log.driverPrefix))
        this.#sink.evidence.vendors.add(undefined);
      const said = this.#messages.parse(text);
      if (said) this.#takeAll(said, loggedAt);
      else this.#noteIfGarbled(text);
    }
  }

  #takeAll(said: LogEvent | LogEvent[], loggedAt: number | undefined, vendor?: string): void {
    for (const event of Array.isArray(said) ? said : [said]) {
      if (event.kind === 'fault' && event.isAtProbe) this.#holdProbeFault(event);
      else this.#take(event, loggedAt, vendor);
    }
  }

  #noteIfGarbled(text: string): void {
    const problem = this.#vendor.log.describeGarbled(text);
    if (problem) this.#sink.problem(problem);
  }

  #readManagerLine(line: SwitchManagerLine): void {
    const { evidence } = this.#sink;
    // Its own file shows a reboot in no other way.
    if (line.level && line.isStart) {
      const open = this.#openFor(evidence.managerLog);
      evidence.managerLog.earlier.absorb(open);
      open.clear(() => true);
    }
    const event = this.#managerMessages.parse(line);
    evidence.isFabricPartitioned ||= this.#managerMessages.isPartitioned;
    if (event) this.#takeOnNode(evidence.managerLog, event);
  }

  /** They come before the line that says that the driver has loaded, which ends all else. */
  #holdProbeFault(fault: GpuFault): void {
    const key = `${fault.pciAddress} ${fault.finding.reason}`;
    if (this.#probeFaults.size >= LIMITS.savedGpus) this.#takeProbeFaults();
    if (!this.#probeFaults.has(key)) this.#probeFaults.set(key, fault);
  }

  #takeProbeFaults(): void {
    const faults = [...this.#probeFaults.values()];
    this.#probeFaults.clear();
    for (const fault of faults) this.#take(fault);
  }

  #takeOnNode(subject: SavedFaults, event: NodeLogEvent): void {
    const open = this.#openFor(subject);
    if (event.kind === 'node') {
      // Another load may follow this one, which has failed.
      if (event.endsLoad) this.#takeProbeFaults();
      return open.add(event.finding, this.#now, false);
    }
    const ended = event.kind === 'ended' ? event.reason : 'DriverNotLoaded';
    // The logs of a bug report are in no order of time, and one can go on in the next file.
    const periods = this.#isFirstLog
      ? [open, subject.earlier, subject.current]
      : [open, subject.earlier];
    for (const findings of periods) findings.clear(({ reason }) => reason === ended);
    if (event.kind !== 'driver-loaded') return;
    this.#fileAs('earlier');
    this.#takeProbeFaults();
  }

  #take(event: LogEvent, loggedAt?: number, vendor?: string): void {
    const { evidence } = this.#sink;
    if (!('pciAddress' in event)) return this.#takeOnNode(evidence.nodeLog, event);

    // That nothing is wrong with a GPU is no reason to list it.
    if (event.kind === 'over' && !evidence.knows(event)) return;
    const known = event.kind === 'identity' ? undefined : this.#occupants.get(event.pciAddress);
    const gpu = known ?? evidence.gpu(event);
    this.#occupants.set(event.pciAddress, gpu);
    this.#mentioned.add(gpu);
    gpu.vendor ??= vendor;
    this.#openFor(gpu.logged).apply(event, this.#now, false, { loggedAt });
    // A log can go on in the next file. The logs of a bug report are in no order of time.
    if (event.kind === 'recovered' && this.#isFirstLog) gpu.logged.current.recover(event.xid);
    if (event.kind === 'over' && this.#isFirstLog)
      gpu.logged.current.apply(event, this.#now, false);
  }

  #openFor(subject: SavedFaults): LoggedFindings {
    let open = this.#open.get(subject);
    if (!open) this.#open.set(subject, (open = new LoggedFindings()));
    return open;
  }

  #fileAs(period: 'current' | 'earlier'): void {
    for (const [subject, open] of this.#open) {
      // A storm does not outlast the driver that logged it.
      if (period === 'earlier') open.clear(({ reason }) => reason === 'XidStorm');
      subject[period].absorb(open);
      open.clear(() => true);
    }
  }
}

function parsersOfOthers({ otherLogs = [] }: SavedFormats) {
  return otherLogs.map(({ vendor, messageStart, newParser }) => ({
    vendor,
    start: new RegExp(`^(?:${messageStart.source})`),
    parser: newParser(),
  }));
}
