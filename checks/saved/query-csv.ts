import { parse } from 'csv-parse/sync';
import { canonicalField, SmiRow } from '../../adapters/host/smi-row.ts';
import { HEALTH_FIELDS } from '../smi-reading.ts';

const DELIMITERS = [',', ';', '\t', '|'];
const FIELD_NAME = /^[a-z][\w.]*$/;
const KNOWN_FIELD =
  /^(uuid|driver_version|(pci|ecc|remapped_rows|retired_pages|temperature|utilization|memory|power)\..*)$/;
const OTHER_QUERY_FIELDS = ['pid', 'process_name', 'retired_pages.address'];

export type CsvLine = { row: SmiRow } | { problem: string } | undefined;

/** Reads the lines of a saved `nvidia-smi --query-gpu=… --format=csv`. */
export class QueryCsv {
  #header: { fields: string[]; delimiter: string } | undefined;

  /** Gives nothing for a header, and for a line that is no part of the table. */
  read(line: string): CsvLine {
    if (this.#readHeader(line) || !this.#header) return undefined;
    const { fields, delimiter } = this.#header;
    const cells = cellsOf(line, delimiter);
    if (cells.every((cell) => cell === '')) return undefined;

    const row = new SmiRow(fields, cells);
    const fits =
      cells.length >= fields.length && cells.slice(fields.length).every((cell) => cell === '');
    const isNamed = row.uuid !== undefined || row.pciAddress !== undefined;
    const filled = cells.filter((cell) => cell !== '').length;
    // A prompt or a note below the table fills one cell at most.
    if (!isNamed && filled === 1 && (fields.length > 1 || /[$#%>:]/.test(line))) return undefined;
    return fits
      ? { row }
      : { problem: `a row has ${cells.length} cells where the header has ${fields.length}` };
  }

  #readHeader(line: string): boolean {
    if (!/uuid|driver_version|recovery_action|[a-z]\.[a-z]/i.test(line)) return false;
    for (const delimiter of DELIMITERS) {
      const fields = cellsOf(line, delimiter).map(canonicalField);
      while (fields.at(-1) === '') fields.pop();
      const names = fields.filter((field) => field !== '');
      const isKnown = names.some((name) => KNOWN_FIELD.test(name) || HEALTH_FIELDS.includes(name));
      if (!isKnown || !names.every((name) => FIELD_NAME.test(name.replaceAll(' ', '_')))) continue;
      // `--help-query-gpu` quotes each field on a line of its own.
      if (names.length === 1 && line.startsWith('"')) continue;
      const isOtherQuery = names.some((name) => OTHER_QUERY_FIELDS.includes(name));
      this.#header = isOtherQuery ? undefined : { fields, delimiter };
      return true;
    }
    return false;
  }
}

// nvidia-smi never quotes, but a spreadsheet that saves its output again does.
function cellsOf(line: string, delimiter: string): string[] {
  try {
    const [cells = []] = parse(line, { delimiter, relax_quotes: true });
    return cells.map((cell) => cell.trim());
  } catch {
    return line.split(delimiter).map((cell) => cell.trim());
  }
}
