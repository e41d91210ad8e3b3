// The layouts in which ipmitool and FreeIPMI print one sensor.
import { plainLine } from '../../../model/text.ts';

export interface SensorRow {
  format: string;
  name: string;
  /** FreeIPMI's sensor type. */
  type?: string;
  /** As id.instance. Only `sdr elist` gives it. */
  entity?: string;
  hasReading: boolean;
  value?: number;
  unit?: string;
  /** The limit that the value is past. Plain `sdr` does not say on which side. */
  limit?: { isCritical: boolean; side?: 'lower' | 'upper' };
  /** A discrete sensor's states, in words. */
  states?: string;
  /** A discrete sensor's states as bits, from `sensor`. */
  stateBits?: number;
  /** A discrete sensor's reading, from `sdr`. Some BMCs copy the states into it, and most give 0. */
  readingByte?: number;
}

const LONGEST_ROW = 1000;
const LONGEST_NAME = 64;
/** The name of a process in another tool's report could imitate the rest of a row. */
const OTHER_REPORT = / : |, |</;
const STATUS = /^(ok|ns|na|[lu]?(nc|cr|nr))$/;
const SIDES: Record<string, 'lower' | 'upper'> = { l: 'lower', u: 'upper' };
// ipmitool prints numbers in the user's locale.
const NUMBER = /^-?\d+([.,]\d+)?$/;
const MEASURED = /^(-?\d+(?:[.,]\d+)?) ([^,]+)(?:, (.*))?$/;
const FREEIPMI_UNITS: Record<string, string> = {
  RPM: 'RPM',
  W: 'Watts',
  V: 'Volts',
  A: 'Amps',
  C: 'degrees C',
  F: 'degrees F',
  '%': 'percent',
};

export function parseSensorRow(line: string): SensorRow | undefined {
  if (line.length > LONGEST_ROW) return undefined;
  const row = line.endsWith("'") ? ofFreeIpmi(line) : ofIpmitool(line);
  if (!row?.name || OTHER_REPORT.test(row.name)) return undefined;
  return { ...row, name: plainLine(row.name, LONGEST_NAME) };
}

function ofIpmitool(line: string): SensorRow | undefined {
  if (!line.includes('|')) return undefined;
  const [name = '', ...cells] = line.split('|').map((cell) => cell.trim());
  if (cells.length === 2) return ofSdr(name, cells);
  if (cells.length === 4) return ofSdrElist(name, cells);
  return cells.length === 9 ? ofSensor(name, cells) : undefined;
}

function ofSdr(name: string, [reading = '', status = '']: string[]): SensorRow | undefined {
  const [, value, unit] = MEASURED.exec(reading) ?? [];
  const isByte = /^0x[\da-f]{2}$/i.test(reading);
  if (!STATUS.test(status) || !(value || isByte || status === 'ns')) return undefined;
  return {
    ...{ format: 'ipmitool sdr', name, unit, hasReading: status !== 'ns' },
    value: numberIn(value),
    limit: limitIn(status),
    readingByte: isByte ? Number(reading) : undefined,
  };
}

function ofSdrElist(name: string, cells: string[]): SensorRow | undefined {
  const [id = '', status = '', entity = '', reading = ''] = cells;
  if (!/^[\da-f]{2}h$/i.test(id) || !STATUS.test(status)) return undefined;
  const [, value, unit, states = value ? undefined : reading] = MEASURED.exec(reading) ?? [];
  return {
    ...{ format: 'ipmitool sdr elist', name, unit, states, hasReading: status !== 'ns' },
    entity: /^\d{1,3}\.\d{1,3}$/.test(entity) ? entity : undefined,
    value: numberIn(value),
    limit: limitIn(status),
  };
}

function ofSensor(name: string, cells: string[]): SensorRow | undefined {
  const [reading, unit, status = '', ...limits] = cells;
  const row = { format: 'ipmitool sensor', name, hasReading: !['na', 'ns'].includes(status) };
  // The first byte has states 0 to 7.
  if (/^0x[\da-f]{4}$/i.test(status)) return { ...row, stateBits: Number(status.slice(0, 4)) };
  if (!STATUS.test(status)) return undefined;
  const value = numberIn(reading);
  const numbers = limits.map(numberIn);
  // Limits of 0 were never set, and an empty header is at them.
  const isUnset = value === 0 && numbers.includes(0) && !numbers.slice(0, 3).some(Boolean);
  const limit = isUnset ? undefined : limitIn(status);
  if (limit && value !== undefined) limit.side ??= sideOf(value, numbers);
  return { ...row, value, unit, limit };
}

/** The three lower limits come first. */
function sideOf(value: number, limits: (number | undefined)[]): 'lower' | 'upper' | undefined {
  if (limits.slice(0, 3).some((limit = -Infinity) => value <= limit)) return 'lower';
  return limits.slice(3).some((limit = Infinity) => value >= limit) ? 'upper' : undefined;
}

/** With bars or commas, and with or without a column for the state. Its quoted events come last. */
function ofFreeIpmi(line: string): SensorRow | undefined {
  const separator = /^\d+ *([,|])/.exec(line)?.[1];
  if (!separator) return undefined;
  const eventsAt = line.indexOf("'");
  const states = line.slice(eventsAt);
  const [id, name = '', type, ...cells] = line
    .slice(0, eventsAt)
    .split(separator)
    .map((cell) => cell.trim());
  const [reading = '', unit = ''] = /^(Nominal|Warning|Critical)$/.test(cells[0] ?? '')
    ? cells.slice(1)
    : cells.slice(cells[0] === 'N/A' && NUMBER.test(cells[1] ?? '') ? 1 : 0);
  if (!unit || !(reading === 'N/A' || NUMBER.test(reading))) return undefined;
  const [, side, level] = /(Lower|Upper) (Non-Critical|Critical|Non-Recov)/i.exec(states) ?? [];
  return {
    ...{ format: 'ipmi-sensors', type, states, hasReading: true },
    name: /^(status|presence)$/i.test(name) ? `${name} (record ${id})` : name,
    value: numberIn(reading),
    unit: Object.hasOwn(FREEIPMI_UNITS, unit) ? FREEIPMI_UNITS[unit] : undefined,
    limit: side
      ? {
          isCritical: !/non-critical/i.test(level ?? ''),
          side: /^l/i.test(side) ? 'lower' : 'upper',
        }
      : undefined,
  };
}

function limitIn(status: string): SensorRow['limit'] {
  if (!/(nc|cr|nr)$/.test(status)) return undefined;
  return { isCritical: !status.endsWith('nc'), side: SIDES[status.charAt(0)] };
}

function numberIn(text = ''): number | undefined {
  return NUMBER.test(text) ? Number(text.replace(',', '.')) : undefined;
}
