import { HwmonListing } from '../adapters/host/hwmon.ts';
import { partSensorsIn } from '../adapters/host/ipmi/part-sensors.ts';
import { parseSensorRow, type SensorRow } from '../adapters/host/ipmi/sensor-rows.ts';
import { LIMITS } from '../model/limits.ts';
import type { FormatReader, Sink } from './format-reader.ts';

const TOO_MANY = `it has more than ${LIMITS.sensors} sensor readings`;
const ELIST_ROW_START = /^[^|:<,]{1,32}\| [\dA-F]{2}h( |$)/;

export class SavedBmcSensors implements FormatReader {
  readonly #sink: Sink;
  readonly #formats = new Set<string>();
  #rows: SensorRow[] = [];

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  get format(): string {
    return [...this.#formats].join(', ');
  }

  read(line: string): boolean {
    const row = parseSensorRow(line);
    if (!row && ELIST_ROW_START.test(line))
      this.#sink.problem("a sensor's row is cut short or damaged");
    if (!row) return false;
    this.#formats.add(row.format);
    if (this.#rows.length < LIMITS.sensors) this.#rows.push(row);
    else this.#sink.problem(TOO_MANY);
    return true;
  }

  end(): void {
    const rows = this.#rows;
    this.#rows = [];
    if (rows.some(({ hasReading }) => hasReading)) this.#keep(rows);
    else if (rows.length > 0) this.#sink.problem('none of its sensors has a reading');
  }

  #keep(rows: SensorRow[]): void {
    const { sensors } = this.#sink.evidence;
    const all = [...(sensors.bmcSensors ?? []), ...partSensorsIn(rows)];
    if (all.length > LIMITS.sensors) this.#sink.problem(TOO_MANY);
    sensors.bmcSensors = all.slice(0, LIMITS.sensors);
  }
}

export class SavedHwmonListing implements FormatReader {
  readonly format = 'hwmon';
  readonly #sink: Sink;
  #listing: HwmonListing | undefined;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    if (!line.includes('hwmon')) return false;
    const listing = this.#listing ?? new HwmonListing();
    const isTaken = listing.read(line);
    if (isTaken) this.#listing = listing;
    return isTaken;
  }

  end(): void {
    if (!this.#listing) return;
    const { sensors } = this.#sink.evidence;
    const all = [...(sensors.hwmonSensors ?? []), ...this.#listing.sensors()];
    if (this.#listing.isOverfull || all.length > LIMITS.sensors) this.#sink.problem(TOO_MANY);
    sensors.hwmonSensors = all.slice(0, LIMITS.sensors);
    this.#listing = undefined;
  }
}
