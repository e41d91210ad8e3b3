import type { Observation } from '../../../model/finding.ts';
import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import type { Quoted } from '../../../model/readings.ts';
import { plainLine } from '../../../model/text.ts';

const NOT_AVAILABLE = /^\[?(N\/A|Not Supported|Requested functionality has been deprecated)?\]?$/i;

const ALIASES = new Map([
  ['gpuuuid', 'uuid'],
  ['gpuname', 'name'],
  ['gpubusid', 'pcibusid'],
  ['pcielinkgengpucurrent', 'pcielinkgencurrent'],
  ['retiredpagessbe', 'retiredpagessinglebitecccount'],
  ['retiredpagesdbe', 'retiredpagesdoublebitcount'],
]);

/** No field's name is half as long, and the search for a unit is quadratic. */
const NAME_LENGTH = 200;
const MAX_CACHED_KEYS = 2000;
const cachedKeys = new Map<string, string>();

/** The same for every spelling of a field: with a unit or without, and as a spreadsheet titles it. */
export function fieldKey(header: string): string {
  const cached = cachedKeys.get(header);
  if (cached !== undefined) return cached;
  const letters = header
    .slice(0, NAME_LENGTH)
    .toLowerCase()
    .replace(/\[.*\]|\(.*\)|[^a-z0-9]/g, '');
  const key = ALIASES.get(letters) ?? letters.replace('clocksthrottle', 'clocksevent');
  if (cachedKeys.size < MAX_CACHED_KEYS && header.length < 100) cachedKeys.set(header, key);
  return key;
}

/** One GPU's row of `nvidia-smi --query-gpu`, with or without units. */
export class SmiRow {
  readonly #fields: string[];
  readonly #cells = new Map<string, string>();

  constructor(fields: string[], cells: string[]) {
    this.#fields = fields;
    fields.forEach((field, column) =>
      this.#cells.set(fieldKey(field), cells[column]?.trim() ?? ''),
    );
  }

  get uuid(): string | undefined {
    return canonicalUuid(this.text('uuid'));
  }

  get pciAddress(): string | undefined {
    return canonicalPciAddress(this.text('pci.bus_id') ?? '');
  }

  get model(): string | undefined {
    const name = this.text('name');
    return name && !name.startsWith('[') ? plainLine(name) : undefined;
  }

  /** A board that has none gives zeros, and a faulty one gives an error in its place. */
  get serial(): string | undefined {
    const cell = this.text('serial') ?? '';
    return /^[\w.-]{1,64}$/.test(cell) && !/^(0+|-+|none|unknown)$/i.test(cell) ? cell : undefined;
  }

  has(field: string): boolean {
    return this.#cells.has(fieldKey(field));
  }

  /** The cell, unless nvidia-smi says that there is no such value. */
  text(field: string): string | undefined {
    const cell = this.#cells.get(fieldKey(field));
    return cell === undefined || NOT_AVAILABLE.test(cell) ? undefined : cell;
  }

  number(field: string): number | undefined {
    const digits = /^(-?\d+(?:\.\d+)?)\s*[A-Za-z%]*$/.exec(this.text(field) ?? '')?.[1];
    return digits === undefined ? undefined : Number(digits);
  }

  converted(field: string, convert: (value: number) => number): number | undefined {
    const value = this.number(field);
    return value === undefined ? undefined : convert(value);
  }

  flag(field: string): boolean | undefined {
    const cell = this.text(field) ?? '';
    if (/^(yes|1|true|active|enabled)$/i.test(cell)) return true;
    return /^(no|0|false|not active|disabled)$/i.test(cell) ? false : undefined;
  }

  /** A value that was read from this field, with the cell as its evidence. */
  quoted<T>(field: string, value: T | undefined): Quoted<T> | undefined {
    return value === undefined ? undefined : { value, field, text: this.text(field) ?? '' };
  }

  /** The first field whose cell holds this text. Faults can show in any cell. */
  fieldSaying(pattern: RegExp): string | undefined {
    const place = [...this.#cells.values()].findIndex((cell) => pattern.test(cell));
    if (place === -1) return undefined;
    const key = [...this.#cells.keys()][place];
    return this.#fields.find((field) => fieldKey(field) === key) ?? key;
  }

  absorb(other: SmiRow): void {
    other.#cells.forEach((cell, field) => this.#cells.set(field, cell));
  }
}

/** Where the readers of nvidia-smi's formats put their rows. */
export interface RowSink {
  addRow(row: SmiRow, options?: { isCut?: boolean }): void;
  addToNode(observations: Observation[]): void;
  problem(text: string): void;
}
