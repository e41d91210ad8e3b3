import { observe } from '../../../model/finding.ts';
import { LIMITS, limitText } from '../../../model/limits.ts';
import { DIAGNOSTIC_KEY, diagnosticsInJson } from '../active-checks/dcgmi-json.ts';
import { DcgmiTable } from '../active-checks/dcgmi-table.ts';
import { judgeDiagnostics } from '../active-checks/dcgmi.ts';
import type { Outcome } from '../../../model/active-check-outcome.ts';
import type { FormatReader, Sink } from '../../../saved/format-reader.ts';

/** Other JSON is given up once this much of it has not shown the key. */
const MAX_PREAMBLE = 64 * 1024;
const TOO_LONG = `its report of dcgmi diag is larger than the limit of ${limitText('savedDiagnosticSize')}`;

/** Its findings are the node's, since DCGM's ids for GPUs are neither UUIDs nor addresses. */
export class DcgmiReport implements FormatReader {
  readonly format = 'dcgmi diag';
  readonly #sink: Sink;
  #text = '';
  #isDiagnostic = false;
  #depth = 0;
  #table: DcgmiTable | undefined;
  #tableSize = 0;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    return this.#readTable(line) || this.#readJson(line);
  }

  end(): void {
    this.#endTable();
    this.#endJson();
  }

  #readTable(line: string): boolean {
    if (!this.#table?.read(line)) {
      this.#endTable();
      this.#table = DcgmiTable.startingAt(line);
      if (!this.#table) return false;
    }
    this.#tableSize += line.length;
    if (this.#tableSize > LIMITS.savedDiagnosticSize) {
      this.#sink.problem(TOO_LONG);
      this.#endTable();
    }
    return true;
  }

  #endTable(): void {
    const diagnostic = this.#table?.diagnostic;
    this.#table = undefined;
    this.#tableSize = 0;
    if (!diagnostic) return;
    if (diagnostic.isCut) this.#sink.problem('its table of dcgmi diag is cut short');
    const outcome = judgeDiagnostics([diagnostic]);
    if (outcome) this.#report(outcome);
  }

  #readJson(line: string): boolean {
    if (this.#text === '' && !line.startsWith('{')) return false;
    const isDiagnostic = (this.#isDiagnostic ||= DIAGNOSTIC_KEY.test(line));
    this.#text += `${line}\n`;
    const syntax = line.replace(/\\./g, '').replace(/"[^"]*"?/g, '');
    this.#depth += syntax.split('{').length - syntax.split('}').length;
    // Whatever follows the report in the same file belongs to other readers.
    const isTooLong =
      this.#text.length > (isDiagnostic ? LIMITS.savedDiagnosticSize : MAX_PREAMBLE);
    if (isTooLong && isDiagnostic) this.#sink.problem(TOO_LONG);
    if (this.#depth <= 0 || isTooLong) this.#endJson();
    return isDiagnostic;
  }

  #endJson(): void {
    const text = this.#isDiagnostic ? this.#text : undefined;
    this.#text = '';
    this.#isDiagnostic = false;
    this.#depth = 0;
    if (text === undefined) return;
    const outcome = judgeDiagnostics(diagnosticsInJson(text));
    if (outcome) this.#report(outcome);
    else this.#sink.problem('it is not a whole report of dcgmi diag -j');
  }

  #report({ result, message }: Outcome): void {
    const { evidence } = this.#sink;
    evidence.hasDiagnostic = true;
    if (result === 'pass') return;
    const reason = result === 'fail' ? 'ActiveCheckFailed' : 'DiagnosticError';
    evidence.addToNode([observe('active', reason, `dcgmi diag: ${message}`)]);
  }
}
