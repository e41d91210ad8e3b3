import { parse } from 'csv-parse/sync';
import { BASIC_FIELDS } from '../smi/query.ts';
import { fieldKey, SmiRow, type RowSink } from '../smi/row.ts';
import { LIMITS } from '../../../model/limits.ts';
import { HEALTH_FIELDS } from '../readings/read-errors.ts';
import type { FormatReader } from '../../../saved/format-reader.ts';

const DELIMITERS = [',', ';', '\t', '|'];
const FIELD_NAME = /^[a-z][\w .-]*([[(].*[\])])?$/i;
/** A spreadsheet's row of sums is no GPU. */
const TOTAL_LABEL = /^((grand )?totals?|sum):?$/i;
/** Beside a field's name, these make a line a row of another table: `| Persistence Mode | Pass |`. */
const VALUE = /^(pass|fail|warn|skip|not run|enabled|disabled)( - .*)?$/i;
const KNOWN_KEYS = [...BASIC_FIELDS, ...HEALTH_FIELDS]
  .filter((field) => field !== 'name')
  .map(fieldKey);
// Whatever stands between the letters, as in `PCI Bus ID`.
const MENTIONS_KNOWN_KEY = new RegExp(
  KNOWN_KEYS.map((key) => [...key].join('[^a-z]{0,3}')).join('|'),
  'i',
);
const OTHER_QUERY_KEYS = ['pid', 'process_name', 'retired_pages.address'].map(fieldKey);

/** Reads a saved `nvidia-smi --query-gpu=… --format=csv`. */
export class QueryCsv implements FormatReader {
  readonly format = 'nvidia-smi --query-gpu';
  readonly #sink: RowSink;
  #header: { fields: string[]; delimiter: string } | undefined;

  constructor(sink: RowSink) {
    this.#sink = sink;
  }

  /** A header alone does not make a file one of these. */
  read(line: string): boolean {
    if (this.#readHeader(line) || !this.#header) return false;
    const { fields, delimiter } = this.#header;
    const cells = cellsOf(line, delimiter);
    if (cells.every((cell) => cell === '')) return false;

    const row = new SmiRow(fields, cells);
    const fits =
      cells.length >= fields.length && cells.slice(fields.length).every((cell) => cell === '');
    const isNamed = row.uuid !== undefined || row.pciAddress !== undefined;
    const filled = cells.filter((cell) => cell !== '').length;
    // A prompt or a note below the table fills one cell at most.
    if (!isNamed && filled === 1 && (fields.length > 1 || /[$#%>:]/.test(line))) return false;
    if (!isNamed && cells.some((cell) => TOTAL_LABEL.test(cell))) return true;
    if (fits) this.#sink.addRow(row);
    else
      this.#sink.problem(`a row has ${cells.length} cells where the header has ${fields.length}`);
    return true;
  }

  #readHeader(line: string): boolean {
    // Most lines of a large file are no header, and this is cheap.
    if (!MENTIONS_KNOWN_KEY.test(line)) return false;

    for (const delimiter of DELIMITERS) {
      const fields = cellsOf(line, delimiter);
      while (fields.at(-1) === '') fields.pop();
      const names = fields.filter((field) => field !== '');
      const keys = names.map(fieldKey);
      if (
        !names.every((name) => FIELD_NAME.test(name) && !VALUE.test(name)) ||
        !keys.some((key) => KNOWN_KEYS.includes(key))
      )
        continue;
      // `--help-query-gpu` has each field on a line of its own.
      if (names.length === 1 && !HEALTH_FIELDS.includes(line.trim())) continue;
      const isOtherQuery = keys.some((key) => OTHER_QUERY_KEYS.includes(key));
      const isOurs = !isOtherQuery && isNarrowEnough(fields, this.#sink);
      this.#header = isOurs ? { fields, delimiter } : undefined;
      return true;
    }
    return false;
  }
}

/** Each row takes as long as its header is wide, however short the row is. */
export function isNarrowEnough(fields: string[], sink: Pick<RowSink, 'problem'>): boolean {
  const fits = fields.length <= LIMITS.savedColumns;
  if (!fits) sink.problem(`a table has more than ${LIMITS.savedColumns} columns`);
  return fits;
}

// nvidia-smi never quotes, but a spreadsheet that saves its output again does.
function cellsOf(line: string, delimiter: string): string[] {
  const cells = line.includes('"') ? unquoted(line, delimiter) : undefined;
  return (cells ?? line.split(delimiter)).map((cell) => cell.trim());
}

function unquoted(line: string, delimiter: string): string[] | undefined {
  try {
    return parse(line, { delimiter, relax_quotes: true })[0];
  } catch {
    return undefined;
  }
}
