import { observe } from '../../model/finding.ts';
import { LIMITS, limitText } from '../../model/limits.ts';
import { DIAGNOSTIC_KEY, judgeDiagnostic } from '../active/dcgmi.ts';
import type { FormatReader, Sink } from './format-reader.ts';

/** Other JSON is given up once this much of it has not shown the key. */
const MAX_PREAMBLE = 64 * 1024;

/** Its findings are the node's, since DCGM's ids for GPUs are neither UUIDs nor addresses. */
export class DcgmiReport implements FormatReader {
  readonly format = 'dcgmi diag';
  readonly #sink: Sink;
  #text = '';
  #isDiagnostic = false;
  #depth = 0;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    if (this.#text === '' && !line.startsWith('{')) return false;
    const isDiagnostic = (this.#isDiagnostic ||= DIAGNOSTIC_KEY.test(line));
    this.#text += `${line}\n`;
    const syntax = line.replace(/\\./g, '').replace(/"[^"]*"?/g, '');
    this.#depth += syntax.split('{').length - syntax.split('}').length;
    // Whatever follows the report in the same file belongs to other readers.
    const isTooLong =
      this.#text.length > (isDiagnostic ? LIMITS.savedDiagnosticSize : MAX_PREAMBLE);
    if (isTooLong && isDiagnostic)
      this.#sink.problem(
        `its report of dcgmi diag is larger than the limit of ${limitText('savedDiagnosticSize')}`,
      );
    if (this.#depth <= 0 || isTooLong) this.end();
    return isDiagnostic;
  }

  end(): void {
    const text = this.#isDiagnostic ? this.#text : undefined;
    this.#text = '';
    this.#isDiagnostic = false;
    this.#depth = 0;
    if (text === undefined) return;
    const { evidence } = this.#sink;
    const outcome = judgeDiagnostic(text);
    if (!outcome) return this.#sink.problem('it is not a whole report of dcgmi diag -j');
    evidence.hasDiagnostic = true;
    if (outcome.result === 'pass') return;
    const reason = outcome.result === 'fail' ? 'ActiveCheckFailed' : 'DiagnosticError';
    evidence.addToNode([observe('active', reason, `dcgmi diag: ${outcome.message}`)]);
  }
}
