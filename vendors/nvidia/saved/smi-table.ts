import { SmiRow, type RowSink } from '../smi/row.ts';
import type { FormatReader } from '../../../saved/format-reader.ts';

const BUS_ID = /^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.\d/i;
/** The last word is the persistence mode. */
const INDEX_AND_NAME = /^\d+ (.* |)\S+$/;
const ECC_FIELD = 'ecc.errors.uncorrected.volatile.total';

/** Reads the table that nvidia-smi prints without arguments. A GPU takes two lines of it. */
export class SmiTable implements FormatReader {
  readonly format = "nvidia-smi's table";
  readonly #sink: RowSink;
  #isInTable = false;
  #firstLine: Record<string, string> | undefined;

  constructor(sink: RowSink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    if (!line.startsWith('|')) {
      if (!line.startsWith('+')) this.#isInTable = false;
      return false;
    }
    const [, left = '', middle = '', right = '', after] = line
      .split('|')
      .map((cell) => cell.trim());
    const busId = BUS_ID.exec(middle)?.[0];
    const name = INDEX_AND_NAME.exec(left)?.[1]?.trim();
    this.#isInTable ||= left.startsWith('NVIDIA-SMI ') || Boolean(busId && name && after === '');
    if (!this.#isInTable) return false;

    if (busId && name !== undefined) this.#readFirstLine(busId, name, right);
    else if (this.#firstLine && after !== undefined) this.#readSecondLine(left, middle, right);
    return true;
  }

  end(): void {
    if (!this.#firstLine) return;
    this.#sink.problem(`its table is cut short at GPU ${this.#firstLine['pci.bus_id']}`);
    this.#addRow({}, true);
  }

  #readFirstLine(busId: string, name: string, ecc: string): void {
    this.end();
    this.#firstLine = {
      'pci.bus_id': busId,
      name: /\.\.\.|ERR!/.test(name) ? '' : name,
      // A star marks an ECC mode that changes at the next boot.
      [ECC_FIELD]: ecc.replace(/^(Off|On)|\*$/g, ''),
    };
  }

  #readSecondLine(sensors: string, memory: string, load: string): void {
    const [fan = '', temperature = '', pstate = '', power = ''] = sensors.split(/ +/);
    const cells = {
      'fan.speed': fan,
      'temperature.gpu': temperature,
      pstate,
      'power.draw': power,
      'memory.used': memory,
      'utilization.gpu': load.split(/ +/)[0] ?? '',
    };
    this.#addRow(cells, false);
  }

  #addRow(secondLine: Record<string, string>, isCut: boolean): void {
    const cells = { ...this.#firstLine, ...secondLine };
    this.#firstLine = undefined;
    this.#sink.addRow(new SmiRow(Object.keys(cells), Object.values(cells)), { isCut });
  }
}
