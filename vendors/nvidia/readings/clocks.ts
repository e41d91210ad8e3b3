// The clocks, and what keeps them down.
import type { ToolReadings } from '../../../model/readings.ts';
import type { SmiRow } from '../smi/row.ts';
import type { Topic } from './topic.ts';

/** Newer drivers keep this name as an alias. */
const MASK_FIELD = 'clocks_throttle_reasons.active';

const BITS = {
  applications_clocks_setting: 0x2n,
  sw_power_cap: 0x4n,
  hw_slowdown: 0x8n,
  sw_thermal_slowdown: 0x20n,
  hw_thermal_slowdown: 0x40n,
  hw_power_brake_slowdown: 0x80n,
};

/** A query gives one mask, and a report gives a flag for each cause. */
function isActive(row: SmiRow, cause: keyof typeof BITS) {
  const field = `clocks_event_reasons.${cause}`;
  const mask = row.text(MASK_FIELD) ?? '';
  const isSet = /^0x[0-9a-f]+$/i.test(mask) ? (BigInt(mask) & BITS[cause]) !== 0n : row.flag(field);
  return row.quoted(field, isSet);
}

export const slowdowns: Topic<ToolReadings['slowdowns']> = {
  query: [MASK_FIELD],
  read: (row) => ({
    hw_slowdown: isActive(row, 'hw_slowdown'),
    sw_thermal_slowdown: isActive(row, 'sw_thermal_slowdown'),
    hw_thermal_slowdown: isActive(row, 'hw_thermal_slowdown'),
    hw_power_brake_slowdown: isActive(row, 'hw_power_brake_slowdown'),
  }),
};

export const clocks: Topic<ToolReadings['clocks']> = {
  query: ['clocks.current.sm', 'clocks.current.memory', MASK_FIELD],
  read: (row) => ({
    smHertz: row.converted('clocks.current.sm', (megahertz) => megahertz * 1e6),
    memoryHertz: row.converted('clocks.current.memory', (megahertz) => megahertz * 1e6),
    isPowerCapped: isActive(row, 'sw_power_cap')?.value,
    isLimitedBySetting: isActive(row, 'applications_clocks_setting')?.value,
  }),
};

const TIMED_CAUSES = [
  'sw_power_cap',
  'sync_boost',
  'sw_thermal_slowdown',
  'hw_thermal_slowdown',
  'hw_power_brake_slowdown',
];
const timeField = (cause: string) => `clocks_event_reasons_counters.${cause}`;

export const slowdownSeconds: Topic<ToolReadings['slowdownSeconds']> = {
  query: TIMED_CAUSES.map(timeField),
  read: (row) =>
    Object.fromEntries(
      TIMED_CAUSES.map((cause) => [
        cause,
        row.converted(timeField(cause), (micros) => micros / 1e6),
      ]),
    ),
};
