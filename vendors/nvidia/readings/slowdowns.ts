import type { SlowdownCause, ToolReadings } from '../../../model/readings.ts';
import type { Topic } from './topic.ts';

export const slowdowns: Topic<ToolReadings['slowdowns']> = {
  // Newer drivers keep this name as an alias.
  query: ['clocks_throttle_reasons.active'],
  read(row) {
    const text = row.text('clocks_event_reasons.active') ?? '';
    const mask = /^0x[0-9a-f]+$/i.test(text) ? BigInt(text) : undefined;
    const causeAt = (cause: SlowdownCause, bit: bigint) => {
      const field = `clocks_event_reasons.${cause}`;
      return row.quoted(field, mask === undefined ? row.flag(field) : (mask & bit) !== 0n);
    };
    return {
      hw_slowdown: causeAt('hw_slowdown', 0x8n),
      sw_thermal_slowdown: causeAt('sw_thermal_slowdown', 0x20n),
      hw_thermal_slowdown: causeAt('hw_thermal_slowdown', 0x40n),
      hw_power_brake_slowdown: causeAt('hw_power_brake_slowdown', 0x80n),
    };
  },
};
