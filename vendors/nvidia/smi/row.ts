import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import type { Measurements } from '../../../model/snapshots.ts';
import { plainLine } from '../../../model/text.ts';

const MEBIBYTE = 1024 * 1024;
const NOT_AVAILABLE = /^\[?(N\/A|Not Supported|Requested functionality has been deprecated)?\]?$/i;

const ALIASES = new Map([
  ['gpuuuid', 'uuid'],
  ['gpuname', 'name'],
  ['gpubusid', 'pcibusid'],
  ['pcielinkgengpucurrent', 'pcielinkgencurrent'],
  ['retiredpagessbe', 'retiredpagessinglebitecccount'],
  ['retiredpagesdbe', 'retiredpagesdoublebitcount'],
]);

/** The clock event reasons that are not normal, with their bits in `clocks_event_reasons.active`. */
const SLOWDOWN_BITS = {
  hw_slowdown: 0x8n,
  sw_thermal_slowdown: 0x20n,
  hw_thermal_slowdown: 0x40n,
  hw_power_brake_slowdown: 0x80n,
};
export type Slowdown = keyof typeof SLOWDOWN_BITS;
const SLOWDOWNS = Object.keys(SLOWDOWN_BITS) as Slowdown[];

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
  readonly #cells: Map<string, string>;

  constructor(fields: string[], cells: string[]) {
    this.#fields = fields;
    this.#cells = new Map(
      fields.map((field, column) => [fieldKey(field), cells[column]?.trim() ?? '']),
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

  flag(field: string): boolean | undefined {
    const cell = this.text(field) ?? '';
    if (/^(yes|1|true|active|enabled)$/i.test(cell)) return true;
    return /^(no|0|false|not active|disabled)$/i.test(cell) ? false : undefined;
  }

  isSlowedBy(reason: Slowdown): boolean | undefined {
    const mask = this.text('clocks_event_reasons.active') ?? '';
    if (/^0x[0-9a-f]+$/i.test(mask)) return (BigInt(mask) & SLOWDOWN_BITS[reason]) !== 0n;
    return this.flag(`clocks_event_reasons.${reason}`);
  }

  /** The first field whose cell holds this text. Faults can show in any cell. */
  fieldSaying(pattern: RegExp): string | undefined {
    const [key] = [...this.#cells].find(([, cell]) => pattern.test(cell)) ?? [];
    if (key === undefined) return undefined;
    return this.#fields.find((field) => fieldKey(field) === key) ?? key;
  }

  absorb(other: SmiRow): void {
    for (const [field, cell] of other.#cells) this.#cells.set(field, cell);
  }

  measurements(): Measurements {
    const scaled = (field: string, scale: (value: number) => number) => {
      const value = this.number(field);
      return value === undefined ? undefined : scale(value);
    };
    return {
      temperatureCelsius: this.number('temperature.gpu'),
      powerWatts: this.number('power.draw'),
      utilizationRatio: scaled('utilization.gpu', (percent) => percent / 100),
      memoryUsedBytes: scaled('memory.used', (mebibytes) => mebibytes * MEBIBYTE),
      memoryTotalBytes: scaled('memory.total', (mebibytes) => mebibytes * MEBIBYTE),
      correctedEccErrors: this.number('ecc.errors.corrected.volatile.total'),
      uncorrectedEccErrors: this.number('ecc.errors.uncorrected.volatile.total'),
      correctableRemappedRows: this.number('remapped_rows.correctable'),
      uncorrectableRemappedRows: this.number('remapped_rows.uncorrectable'),
      memoryTemperatureCelsius: this.number('temperature.memory'),
      temperatureHeadroomCelsius: this.number('temperature.gpu.tlimit'),
      slowdowns: Object.fromEntries(SLOWDOWNS.map((reason) => [reason, this.isSlowedBy(reason)])),
      isMigEnabled: this.flag('mig.mode.current'),
      pcieWidth: this.number('pcie.link.width.current'),
      pcieGeneration: this.number('pcie.link.gen.current'),
    };
  }
}
