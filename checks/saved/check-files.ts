import { lostAddressIn, type SmiRow } from '../../adapters/host/smi-row.ts';
import { LineSplitter } from '../../adapters/text/lines.ts';
import { readText } from '../../adapters/text/text-file.ts';
import { dated, findingKey, type Observation } from '../../model/finding.ts';
import { plainLine } from '../../model/text.ts';
import { DriverMessages, type LogEvent } from '../driver-messages.ts';
import { LoggedFindings } from '../logged-findings.ts';
import { checkNodeReboot } from '../node-reboot.ts';
import { checkRow } from '../smi-reading.ts';
import { verdictOn, type Verdict } from '../verdict.ts';
import { checkDriver } from '../visibility.ts';
import { kernelMessageIn } from './log-line.ts';
import { QueryCsv } from './query-csv.ts';

const MAX_LINE_LENGTH = 64 * 1024;
const EXPECTED = 'a kernel log, or `nvidia-smi --query-gpu=… --format=csv` with its header';

interface SavedGpu {
  uuid?: string;
  pciAddress?: string;
  model?: string;
  logged: LoggedFindings;
  readings: Map<string, Observation>;
}

/** Judges saved kernel logs and `--query-gpu` CSV, told apart by content and joined by GPU. */
export async function checkFiles(paths: string[]): Promise<Verdict> {
  const evidence = new SavedEvidence();
  for (const path of paths) await evidence.read(path);
  return evidence.verdict();
}

async function* linesOf(path: string): AsyncGenerator<string[]> {
  const splitter = new LineSplitter(MAX_LINE_LENGTH);
  for await (const text of readText(path)) yield splitter.push(text);
  yield splitter.end();
}

// Colour codes, and the spaces that a web page or a chat window puts in.
function asTyped(line: string): string {
  return line
    .replace(/\p{Cc}\[[\d;]*m/gu, '')
    .replace(/\p{Zs}/gu, ' ')
    .replace(/^ +|(?<! ) +$/g, '');
}

class SavedEvidence {
  readonly #gpus: SavedGpu[] = [];
  readonly #nodeFindings = new LoggedFindings();
  readonly #problems: Observation[] = [];

  async read(path: string): Promise<void> {
    const file = { messages: new DriverMessages(), table: new QueryCsv() };
    let isRecognised = false;
    let firstProblem: string | undefined;
    for await (const lines of linesOf(path)) {
      for (const line of lines) {
        const outcome = this.#takeLine(asTyped(line), file);
        isRecognised ||= outcome === true;
        if (typeof outcome === 'string') firstProblem ??= outcome;
      }
    }
    const problem = firstProblem ?? (isRecognised ? undefined : `nothing in it is ${EXPECTED}`);
    if (problem) {
      const name = path === '-' ? 'standard input' : path;
      this.#problems.push({
        check: 'input',
        reason: 'UnrecognisedInput',
        message: plainLine(`${name}: ${problem}`),
      });
    }
  }

  verdict(): Verdict {
    const now = Date.now();
    const gpus = this.#gpus.map(({ logged, readings, ...gpu }) => ({
      ...gpu,
      xidCounts: logged.xidCounts,
      findings: [...logged.all(), ...dated([...readings.values()], [], now)],
    }));
    return verdictOn(gpus, [
      ...checkNodeReboot(gpus),
      ...this.#nodeFindings.all(),
      ...dated(this.#problems, [], now),
    ]);
  }

  /** Returns whether the line was recognised, or what is wrong with it. */
  #takeLine(line: string, file: { messages: DriverMessages; table: QueryCsv }): boolean | string {
    const message = kernelMessageIn(line);
    if (message !== undefined) {
      const event = file.messages.parse(message);
      if (event) this.#takeEvent(event);
      const isBrokenXid = !event && message.startsWith('NVRM: Xid');
      return isBrokenXid ? `an Xid line is cut short or garbled: ${message}` : true;
    }
    const lostAddress = lostAddressIn(line);
    if (lostAddress) {
      const loss = checkDriver({ presence: 'OnBus', answer: { kind: 'lost', message: line } });
      note(this.#gpu({ pciAddress: lostAddress }), loss ? [loss] : []);
      return true;
    }
    const entry = file.table.read(line);
    if (!entry) return false;
    if ('problem' in entry) return entry.problem;
    this.#takeRow(entry.row);
    return true;
  }

  #takeEvent(event: LogEvent): void {
    if (event.kind === 'node') return this.#nodeFindings.add(event.observation, Date.now(), false);
    this.#gpu(event).logged.apply(event, Date.now(), false);
  }

  #takeRow(row: SmiRow): void {
    const gpu = this.#gpu({ uuid: row.uuid, pciAddress: row.pciAddress });
    gpu.model ??= row.model;
    const loss = checkDriver({ presence: 'OnBus', answer: { kind: 'row', row } });
    note(gpu, loss ? [loss] : checkRow(row));
  }

  /** The latest GPU that agrees with all that is known of this one, or else a new one. */
  #gpu({ uuid, pciAddress }: { uuid?: string; pciAddress?: string }): SavedGpu {
    let gpu = this.#gpus.findLast((known) => {
      const comparisons = [
        [uuid, known.uuid],
        [pciAddress, known.pciAddress],
      ].filter(([a, b]) => a && b);
      return comparisons.length > 0 && comparisons.every(([a, b]) => a === b);
    });
    if (!gpu) {
      gpu = { logged: new LoggedFindings(), readings: new Map() };
      this.#gpus.push(gpu);
    }
    gpu.uuid ??= uuid;
    gpu.pciAddress ??= pciAddress;
    return gpu;
  }
}

function note(gpu: SavedGpu, observations: Observation[]): void {
  for (const observation of observations) gpu.readings.set(findingKey(observation), observation);
}
