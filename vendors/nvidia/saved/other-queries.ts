import { fieldKey, SmiRow } from '../smi/row.ts';
import { LIMITS } from '../../../model/limits.ts';
import { classifyHolder } from '../holders.ts';
import { plainLine } from '../../../model/text.ts';
import type { FormatReader, Sink } from '../../../saved/format-reader.ts';
import { isNarrowEnough } from './query-csv.ts';

const HEADER = /^[a-z][\w .,%[\]]*$/i;
const PAGE_FIELD = 'retired_pages.address';

/** Reads the CSV of `--query-compute-apps` and `--query-retired-pages`, which have a row per item. */
export class OtherQueries implements FormatReader {
  format = '';
  readonly #sink: Sink;
  #fields: string[] | undefined;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    if (!line.includes(',') || (!this.#fields && !/pid|retired/i.test(line))) return false;
    if (this.#readHeader(line)) return true;
    if (!this.#fields) return false;
    const row = new SmiRow(this.#fields, line.split(','));
    const { uuid, pciAddress } = row;
    const pid = row.number('pid');
    if (!uuid && !pciAddress) return pid !== undefined;

    const gpu = this.#sink.evidence.gpu({ uuid, pciAddress });
    gpu.isListed = true;
    if (row.text(PAGE_FIELD)) gpu.retiredPages++;
    if (pid !== undefined && gpu.holders.size < LIMITS.savedHoldersPerGpu) {
      const program = (row.text('process_name') ?? 'unknown').split('/').at(-1) ?? '';
      gpu.holders.set(
        pid,
        classifyHolder({ pid, command: plainLine(program, 60), minors: [] }, []),
      );
    }
    return true;
  }

  #readHeader(line: string): boolean {
    if (!HEADER.test(line.trim())) return false;
    const fields = line.split(',').map((field) => field.trim());
    const has = (name: string) => fields.some((field) => fieldKey(field) === fieldKey(name));
    const isOurs = (has('pid') || has(PAGE_FIELD)) && isNarrowEnough(fields, this.#sink);
    // Any other header ends this table.
    this.#fields = isOurs ? fields : undefined;
    if (isOurs) this.format = `nvidia-smi --query-${has('pid') ? 'compute-apps' : 'retired-pages'}`;
    return isOurs;
  }
}
