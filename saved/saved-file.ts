import { stripVTControlCharacters } from 'node:util';
import { parseKernelRecord } from '../adapters/host/kernel-log.ts';
import { HOLDS_SERVER_MESSAGE, isServerMessage } from '../checks/log/server/server-messages.ts';
import { BmcEventLog } from './bmc-event-log.ts';
import type { FormatReader, Sink } from './format-reader.ts';
import { Ibstat } from './ibstat.ts';
import { linesInJson, lokiDate } from './json-log.ts';
import { driverMessageIn, parseLogLine, serverMessageIn, type LogLine } from './log-line.ts';
import { timeIn, type LogTime } from './log-time.ts';
import { memoryAndDiskReaders } from './memory-and-disk-listings.ts';
import { SavedPortListing } from './port-listing.ts';
import { RdmaLink } from './rdma-link.ts';
import type { SavedEvidence } from './saved-evidence.ts';
import type { FormatReaders, SavedFormats } from './saved-formats.ts';
import { SavedLog } from './saved-log.ts';
import { SavedBmcSensors, SavedHwmonListing } from './sensor-listings.ts';

export const KERNEL_LOG = 'kernel log';
export const SWITCH_MANAGER_LOG = 'NVSwitch manager log';

const JOURNAL_BOOT = /^-- (Boot [0-9a-f]+|Reboot) --$/;
const LOG_LINE_START = /^(\[ *\d+\.\d|\d+,\d+,\d+,[-c+][,;]|\w{3} +\d+ \d\d:|\d{4}-\d\d-\d\dT\S+ )/;
const JSON_START = /^(\{ ?"|\[ ?[[{"])/;
const JSON_GOES_ON = /(\},|[[{])$/;
const QUOTED_NUMBER = /^"(\d+)",$/;

/** Tells one file's lines apart by their content, and hands each to its reader. */
export class SavedFile implements Sink {
  readonly evidence: SavedEvidence;
  firstProblem: string | undefined;
  readonly #vendor: SavedFormats;
  readonly #ofVendor: RegExp;
  readonly #messageStart: RegExp;
  readonly #log: SavedLog;
  readonly #readers: FormatReaders;
  readonly #found = new Set<FormatReader | string>();
  /** Indented JSON from Loki has each line's time on the line before it. */
  #nextDate: number | undefined;
  /** The latest line, if it was passed over. Its time shows how long the log goes on. */
  #skipped: string | undefined;
  #hasPrefixes = false;
  #bugReport: 'open' | 'closed' | undefined;

  constructor(evidence: SavedEvidence, vendor: SavedFormats) {
    this.evidence = evidence;
    this.#vendor = vendor;
    const anyOf = (key: 'worthReading' | 'messageStart') =>
      [vendor.log, ...(vendor.otherLogs ?? [])].map((log) => log[key].source).join('|');
    this.#ofVendor = new RegExp(`${anyOf('worthReading')}|Linux version`, 'i');
    this.#messageStart = new RegExp(anyOf('messageStart'));
    this.#log = new SavedLog(this, vendor);
    this.#readers = vendor.readers(this);
    // A report of nvidia-smi's just before them would take their lines for its own.
    this.#readers.reports.unshift(
      new Ibstat(this),
      ...memoryAndDiskReaders(this),
      new SavedBmcSensors(this),
      new BmcEventLog(this),
      new SavedHwmonListing(this),
    );
    this.#readers.reports.push(new SavedPortListing(this), new RdmaLink(this));
  }

  get formats(): string[] {
    return [...this.#found].map((found) => (typeof found === 'string' ? found : found.format));
  }

  problem(text: string): void {
    this.firstProblem ??= text;
  }

  read(raw: string): void {
    // Nearly all of a large log is other programs' lines, and this is cheap.
    if (LOG_LINE_START.test(raw) && !this.#isWorthReading(raw) && this.#found.has(KERNEL_LOG)) {
      this.#skipped = raw;
      return;
    }
    const typed = asTyped(raw);
    const line = typed.trim();
    const date = this.#nextDate;
    this.#nextDate = lokiDate(QUOTED_NUMBER.exec(line)?.[1]);
    if (this.#readKnownLayout(line) || this.#readJson(line)) return;
    if (line === '' || this.#readFraming(line)) return;

    // A bug report has only other tools' CSV. A tab at either end of a row is an empty cell.
    const inCsv = (reader: FormatReader) => !this.#bugReport && this.#offer(reader, typed);
    const { reports, itemTable, errors, gpuTable } = this.#readers;
    if (reports.some((reader) => this.#offer(reader, line)) || inCsv(itemTable)) return;
    // dmesg indents what follows a line break in a message, and a file's name can have one.
    const isContinued = this.#hasPrefixes && /^\s+[^\s"]/.test(typed);
    if (!this.#readOtherLayout(line, date, isContinued) && !this.#offer(errors, line))
      inCsv(gpuTable);
  }

  end(): void {
    try {
      for (const reader of this.#readers.reports) reader.end?.();
    } finally {
      this.#noteSkipped();
      this.#log.end({ areReadingsLater: this.#bugReport !== undefined });
    }
    if (this.#bugReport === 'open') this.problem(this.#vendor.bugReport.cutShort);
  }

  #isWorthReading(line: string): boolean {
    return this.#ofVendor.test(line) || HOLDS_SERVER_MESSAGE.test(line);
  }

  #noteSkipped(): void {
    if (this.#skipped === undefined) return;
    const record = parseKernelRecord(this.#skipped);
    this.#log.noteTime(record ? { sinceBoot: record.sinceBoot } : timeIn(this.#skipped));
    this.#skipped = undefined;
  }

  #offer(reader: FormatReader, line: string): boolean {
    const isTaken = reader.read(line);
    if (isTaken) this.#found.add(reader);
    return isTaken;
  }

  // Each of these returns whether the line is of its kind. `date` is from the JSON around the line.

  #readKnownLayout(line: string, date?: number): boolean {
    const { driverPrefix } = this.#vendor.log;
    const logged = parseLogLine(line, this.#messageStart);
    if (!logged) return false;
    this.#hasPrefixes = true;
    const time = { ...logged.time, date: date ?? logged.time.date };
    const isDrivers = logged.message?.startsWith(driverPrefix);
    if (isDrivers || !this.#readSwitchManager(logged.ofProgram ?? line, time))
      this.#readKernelMessage({ ...logged, time });
    return true;
  }

  #readOtherLayout(line: string, date?: number, isContinued = false): boolean {
    const mayBeOfServer = !isContinued && HOLDS_SERVER_MESSAGE.test(` ${line}`);
    const logged =
      driverMessageIn(line, this.#messageStart) ??
      (mayBeOfServer ? serverMessageIn(line) : undefined);
    const time = logged?.time ?? timeIn(line);
    time.date = date ?? time.date;
    return logged ? this.#readKernelMessage(logged) : this.#readSwitchManager(line, time);
  }

  #readJson(line: string): boolean {
    const mayBeLog =
      JSON_START.test(line) && this.#isWorthReading(line) && !this.#vendor.reportInJson.test(line);
    const wrapped = mayBeLog ? linesInJson(line) : undefined;
    // A whole reply of Loki's is one line, so its older entries may be what is missing.
    if (mayBeLog && !wrapped && line.startsWith('{') && !JSON_GOES_ON.test(line))
      this.problem('a line of JSON is cut short or damaged');
    for (const { text, date } of wrapped ?? []) {
      const inner = text.trim();
      if (this.#isWorthReading(` ${inner}`) && !this.#readKnownLayout(inner, date))
        this.#readOtherLayout(inner, date);
    }
    return wrapped !== undefined;
  }

  #readSwitchManager(line: string, time: LogTime): boolean {
    const said = this.#vendor.switchManager.parseLine(line);
    if (!said) return false;
    this.#found.add(SWITCH_MANAGER_LOG);
    this.#log.readSwitchManagerLine(said, time);
    return true;
  }

  #readKernelMessage({ message, time, isInjected }: LogLine): boolean {
    if (message === undefined) return false;
    this.#found.add(KERNEL_LOG);
    this.#skipped = undefined;
    this.#log.noteTime(time);
    const isOfServer = !isInjected && isServerMessage(message);
    if (isOfServer || this.#ofVendor.test(message))
      this.#log.readKernelMessage(message, time, { isOfServer });
    return true;
  }

  /** The lines that journalctl and a vendor's bug report put around what they gather. */
  #readFraming(line: string): boolean {
    const { bugReport } = this.#vendor;
    const part = this.#bugReport && bugReport.part.exec(line);
    if (part) {
      for (const reader of this.#readers.reports) reader.end?.();
      this.#noteSkipped();
      this.#log.beginLog({ isOfEarlierBoot: Number(part[1] ?? 0) > 0 });
    } else if (line.startsWith(bugReport.start)) {
      this.#bugReport = 'open';
      this.#found.add(bugReport.format);
    } else if (line.startsWith(bugReport.end)) {
      this.#bugReport = 'closed';
    } else if (JOURNAL_BOOT.test(line)) {
      this.#log.noteBoot();
    } else {
      return false;
    }
    return true;
  }
}

// Colour codes, and the spaces that a web page or a chat window puts in.
function asTyped(line: string): string {
  if (/^[\t -~]*$/.test(line)) return line;
  return stripVTControlCharacters(line)
    .replaceAll('\ufeff', '')
    .replace(/\p{Zs}/gu, ' ');
}
