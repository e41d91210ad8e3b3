import { DIAGNOSTIC_KEY } from '../vendors/nvidia/active-checks/dcgmi.ts';
import { parseSwitchManagerLine } from '../vendors/nvidia/log/switch-manager-lines.ts';
import { DcgmiReport } from '../vendors/nvidia/saved/dcgmi-report.ts';
import { ErrorLines } from '../vendors/nvidia/saved/error-lines.ts';
import type { FormatReader, Sink } from './format-reader.ts';
import { linesInJson, lokiDate } from './json-log.ts';
import { SavedGpuListing, SavedPortListing } from '../vendors/nvidia/saved/listings.ts';
import { driverMessageIn, parseLogLine, type LogLine } from './log-line.ts';
import { timeIn, type LogTime } from './log-time.ts';
import { Lspci } from '../vendors/nvidia/saved/lspci.ts';
import { OtherQueries } from '../vendors/nvidia/saved/other-queries.ts';
import { QueryCsv } from '../vendors/nvidia/saved/query-csv.ts';
import { QueryText } from '../vendors/nvidia/saved/query-text.ts';
import { QueryXml } from '../vendors/nvidia/saved/query-xml.ts';
import type { SavedEvidence } from './saved-evidence.ts';
import { SavedLog } from './saved-log.ts';
import { SmiTable } from '../vendors/nvidia/saved/smi-table.ts';

export const KERNEL_LOG = 'kernel log';
export const SWITCH_MANAGER_LOG = 'NVSwitch manager log';

const BUG_REPORT_START = 'Start of NVIDIA bug report log file';
const BUG_REPORT_END = 'End of NVIDIA bug report log file';
const BUG_REPORT_PART = /^(?:_{20,}|\/var\/log\/\S+:|journalctl -b -?(\d+):)$/;
const JOURNAL_BOOT = /^-- (Boot [0-9a-f]+|Reboot) --$/;
const LOG_LINE_START = /^(\[ *\d+\.\d|\d+,\d+,\d+,[-c+][,;]|\w{3} +\d+ \d\d:|\d{4}-\d\d-\d\dT\S+ )/;
const WORTH_READING = /NVRM|nvidia|Xid \(|Uncorrect|Linux version|fabric ?manager|\[tid /i;
const JSON_START = /^(\{ ?"|\[ ?[[{"])/;
const JSON_GOES_ON = /(\},|[[{])$/;
const QUOTED_NUMBER = /^"(\d+)",$/;

/** Tells one file's lines apart by their content, and hands each to its reader. */
export class SavedFile implements Sink {
  readonly evidence: SavedEvidence;
  firstProblem: string | undefined;
  readonly #log = new SavedLog(this);
  /** These show the names of processes, and so have to see a line before anything that it could imitate. */
  readonly #reports: FormatReader[];
  readonly #otherQueries = new OtherQueries(this);
  readonly #errors = new ErrorLines(this);
  readonly #csv = new QueryCsv(this);
  readonly #found = new Set<FormatReader | string>();
  /** Indented JSON from Loki has each line's time on the line before it. */
  #nextDate: number | undefined;
  #bugReport: 'open' | 'closed' | undefined;

  constructor(evidence: SavedEvidence) {
    this.evidence = evidence;
    const readers = [
      DcgmiReport,
      QueryXml,
      QueryText,
      SmiTable,
      SavedGpuListing,
      SavedPortListing,
      Lspci,
    ];
    this.#reports = readers.map((Reader) => new Reader(this));
  }

  get formats(): string[] {
    return [...this.#found].map((found) => (typeof found === 'string' ? found : found.format));
  }

  problem(text: string): void {
    this.firstProblem ??= text;
  }

  read(raw: string): void {
    // Nearly all of a large log is other programs' lines, and this is cheap.
    if (LOG_LINE_START.test(raw) && !WORTH_READING.test(raw) && this.#found.has(KERNEL_LOG)) return;
    const typed = asTyped(raw);
    const line = typed.trim();
    const date = this.#nextDate;
    this.#nextDate = lokiDate(QUOTED_NUMBER.exec(line)?.[1]);
    if (this.#readKnownLayout(line) || this.#readJson(line)) return;
    if (line === '' || this.#readFraming(line)) return;

    // A bug report has only other tools' CSV. A tab at either end of a row is an empty cell.
    const inCsv = (reader: FormatReader) => !this.#bugReport && this.#offer(reader, typed);
    if (this.#reports.some((reader) => this.#offer(reader, line)) || inCsv(this.#otherQueries))
      return;
    if (!this.#readOtherLayout(line, date) && !this.#offer(this.#errors, line)) inCsv(this.#csv);
  }

  end(): void {
    try {
      for (const reader of this.#reports) reader.end?.();
    } finally {
      this.#log.end({ areRowsLater: this.#bugReport !== undefined });
    }
    if (this.#bugReport === 'open')
      this.problem('the bug report is cut short, as when nvidia-bug-report.sh hangs in the driver');
  }

  #offer(reader: FormatReader, line: string): boolean {
    const isTaken = reader.read(line);
    if (isTaken) this.#found.add(reader);
    return isTaken;
  }

  // Each of these returns whether the line is of its kind. `date` is from the JSON around the line.

  #readKnownLayout(line: string, date?: number): boolean {
    const logged = parseLogLine(line);
    if (!logged) return false;
    const time = { ...logged.time, date: date ?? logged.time.date };
    const isDrivers = logged.message?.startsWith('NVRM');
    if (isDrivers || !this.#readSwitchManager(logged.ofProgram ?? line, time))
      this.#readKernelMessage({ ...logged, time });
    return true;
  }

  #readOtherLayout(line: string, date?: number): boolean {
    const logged = driverMessageIn(line);
    const time = logged?.time ?? timeIn(line);
    time.date = date ?? time.date;
    return logged ? this.#readKernelMessage(logged) : this.#readSwitchManager(line, time);
  }

  #readJson(line: string): boolean {
    const mayBeLog =
      JSON_START.test(line) && WORTH_READING.test(line) && !DIAGNOSTIC_KEY.test(line);
    const wrapped = mayBeLog ? linesInJson(line) : undefined;
    // A whole reply of Loki's is one line, so its older entries may be what is missing.
    if (mayBeLog && !wrapped && line.startsWith('{') && !JSON_GOES_ON.test(line))
      this.problem('a line of JSON is cut short or damaged');
    for (const { text, date } of wrapped ?? []) {
      const inner = text.trim();
      if (WORTH_READING.test(inner) && !this.#readKnownLayout(inner, date))
        this.#readOtherLayout(inner, date);
    }
    return wrapped !== undefined;
  }

  #readSwitchManager(line: string, time: LogTime): boolean {
    const said = parseSwitchManagerLine(line);
    if (!said) return false;
    this.#found.add(SWITCH_MANAGER_LOG);
    this.#log.readSwitchManagerLine(said, time);
    return true;
  }

  #readKernelMessage({ message, time }: LogLine): boolean {
    if (message === undefined) return false;
    this.#found.add(KERNEL_LOG);
    if (WORTH_READING.test(message)) this.#log.readKernelMessage(message, time);
    return true;
  }

  /** The lines that journalctl and nvidia-bug-report.sh put around what they gather. */
  #readFraming(line: string): boolean {
    const part = this.#bugReport && BUG_REPORT_PART.exec(line);
    if (part) {
      for (const reader of this.#reports) reader.end?.();
      this.#log.beginLog({ isOfEarlierBoot: Number(part[1] ?? 0) > 0 });
    } else if (line.startsWith(BUG_REPORT_START)) {
      this.#bugReport = 'open';
      this.#found.add('nvidia-bug-report');
    } else if (line.startsWith(BUG_REPORT_END)) {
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
  return line.replace(/\p{Cc}\[[\d;]*[mK]|\ufeff/gu, '').replace(/\p{Zs}/gu, ' ');
}
