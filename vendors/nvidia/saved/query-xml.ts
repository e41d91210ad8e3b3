import sax from 'sax';
import { LIMITS } from '../../../model/limits.ts';
import type { FormatReader } from '../../../saved/format-reader.ts';
import type { RowSink } from '../smi/row.ts';
import { ReportedValues } from './report-fields.ts';

const START = /<nvidia_smi_log[\s>]|<gpu id=/;
const HAS_TAG = /<\/?[a-z]/i;
const ROOT = 'nvidia_smi_log';
/** A workload chooses the name of its process, and a MIG device has a UUID of its own. */
const SKIPPED = ['processes', 'accounted_processes', 'mig_devices'];
const MAX_VALUE_LENGTH = 200;

/** Reads `nvidia-smi -q -x`. */
export class QueryXml implements FormatReader {
  readonly format = 'nvidia-smi -q -x';
  readonly #sink: RowSink;
  #parser: sax.SAXParser | undefined;
  #path: string[] = [];
  #text = '';
  #gpu: ReportedValues | undefined;

  constructor(sink: RowSink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    if (!line.includes('<')) return false;
    const start = line.search(START);
    const isNewDocument = start >= 0 && (!this.#parser || line.startsWith(`<${ROOT}`, start));
    if (isNewDocument) this.#begin();
    if (!this.#parser || !HAS_TAG.test(line)) return false;
    try {
      this.#parser.write(`${isNewDocument ? line.slice(start) : line}\n`);
    } catch {
      this.#path.push('');
      this.end();
    }
    return true;
  }

  end(): void {
    if (this.#gpu) this.#sink.addRow(this.#gpu.toRow(), { isCut: true });
    if (this.#path.length > 0) this.#sink.problem('its XML is cut short or garbled');
    this.#parser = undefined;
    this.#gpu = undefined;
    this.#path = [];
  }

  #begin(): void {
    this.end();
    // Not strict, since nvidia-smi's own error lines can stand between the elements.
    const parser = sax.parser(false, { lowercase: true });
    parser.onopentag = (tag) => this.#open(tag as sax.Tag);
    parser.ontext = (text) => (this.#text = (this.#text + text).trim().slice(0, MAX_VALUE_LENGTH));
    parser.onclosetag = (name) => this.#close(name);
    this.#parser = parser;
  }

  #open({ name, attributes }: sax.Tag): void {
    if (this.#path.length >= LIMITS.savedXmlDepth) {
      const problem = `its XML is garbled, or has more than ${LIMITS.savedXmlDepth} levels`;
      this.#sink.problem(problem);
      throw new Error(problem);
    }
    if (name === 'gpu' && !this.#gpu) this.#gpu = new ReportedValues(attributes.id ?? '');
    this.#path.push(name);
    this.#text = '';
  }

  #close(name: string): void {
    this.#path.pop();
    const isSkipped = this.#path.some((heading) => SKIPPED.includes(heading));
    if (this.#text && !isSkipped) this.#gpu?.add(this.#path, name, this.#text);
    this.#text = '';
    if (name === 'gpu' && this.#gpu && !this.#path.includes('gpu')) {
      this.#sink.addRow(this.#gpu.toRow());
      this.#gpu = undefined;
    }
    if (name === ROOT) this.#parser = undefined;
  }
}
