import { DcgmiReport } from './dcgmi-report.ts';
import { ErrorLines } from './error-lines.ts';
import type { FormatReader, Sink } from './format-reader.ts';
import { SavedGpuListing, SavedPortListing } from './listings.ts';
import { driverMessageIn, parseLogLine } from './log-line.ts';
import { OtherQueries } from './other-queries.ts';
import { QueryCsv } from './query-csv.ts';
import { QueryText } from './query-text.ts';
import { QueryXml } from './query-xml.ts';
import type { SavedEvidence } from './saved-evidence.ts';
import { SavedLog } from './saved-log.ts';
import { SmiTable } from './smi-table.ts';

export const KERNEL_LOG = 'kernel log';
export const SWITCH_MANAGER_LOG = 'NVSwitch manager log';

const BUG_REPORT_START = 'Start of NVIDIA bug report log file';
const BUG_REPORT_END = 'End of NVIDIA bug report log file';
const BUG_REPORT_PART = /^(?:_{20,}|\/var\/log\/\S+:|journalctl -b -?(\d+):)$/;
const JOURNAL_BOOT = /^-- (Boot [0-9a-f]+|Reboot) --$/;
const LOG_LINE_START = /^(\[ *\d+\.\d|\d+,\d+,\d+,[-c+][,;]|\w{3} +\d+ \d\d:|\d{4}-\d\d-\d\dT\S+ )/;
const WORTH_READING = /NVRM|nvidia-nvswitch|Linux version/;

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
  #bugReport: 'open' | 'closed' | undefined;

  constructor(evidence: SavedEvidence) {
    this.evidence = evidence;
    const readers = [DcgmiReport, QueryXml, QueryText, SmiTable, SavedGpuListing, SavedPortListing];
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
    const logged = parseLogLine(line);
    if (logged) return this.#readKernelMessage(logged.message);
    if (line === '' || this.#readFraming(line)) return;
    if (this.#log.readSwitchManagerLine(line)) return void this.#found.add(SWITCH_MANAGER_LOG);

    // A bug report has only other tools' CSV. A tab at either end of a row is an empty cell.
    const inCsv = (reader: FormatReader) => !this.#bugReport && this.#offer(reader, typed);
    if (this.#reports.some((reader) => this.#offer(reader, line)) || inCsv(this.#otherQueries))
      return;
    const message = driverMessageIn(line);
    if (message !== undefined) this.#readKernelMessage(message);
    else if (!this.#offer(this.#errors, line)) inCsv(this.#csv);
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

  #readKernelMessage(message: string | undefined): void {
    if (message === undefined) return;
    this.#found.add(KERNEL_LOG);
    this.#log.readKernelMessage(message);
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
