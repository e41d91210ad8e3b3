import type { Slowdown, SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';
import type { Reason } from '../model/reasons.ts';
import type { Expectations } from '../model/settings/definitions.ts';

const CAUSES: [Slowdown, Reason, string][] = [
  ['hw_thermal_slowdown', 'ThermalSlowdown', 'Heat has cut the clocks by half or more'],
  ['sw_thermal_slowdown', 'ThermalSlowdown', 'The driver lowers the clocks to keep the GPU cool'],
  [
    'hw_power_brake_slowdown',
    'ClockSlowdown',
    'The power brake has cut the clocks by half or more',
  ],
  ['hw_slowdown', 'ClockSlowdown', 'A hardware slowdown has cut the clocks by half or more'],
];

/** Idling, application clocks and the power cap lower the clocks too, and are normal. */
export function checkSlowdown(row: SmiRow): Observation[] {
  // The hardware sets its general bit along with the thermal one.
  const active = CAUSES.filter(
    ([cause]) =>
      row.isSlowedBy(cause) && !(cause === 'hw_slowdown' && row.isSlowedBy('hw_thermal_slowdown')),
  );
  return active
    .filter((cause) => active.find(([, reason]) => reason === cause[1]) === cause)
    .map(([cause, reason, message]) =>
      observe('slowdown', reason, message, `clocks_event_reasons.${cause}: Active`),
    );
}

// The temperature itself is a metric. Here it would cause a status write for every degree.
export function checkTemperature(row: SmiRow, { maxTemperature }: Expectations): Observation[] {
  const tooHot = (message: string) => [observe('slowdown', 'HighTemperature', message)];
  if ((row.number('temperature.gpu.tlimit') ?? Infinity) <= 0)
    return tooHot('The GPU has no headroom left below its highest operating temperature');

  const limits = [
    ['core', 'temperature.gpu', maxTemperature],
    ['core', 'temperature.gpu', row.number('temperature.gpu.max_operating')],
    ['memory', 'temperature.memory', row.number('temperature.memory.max_operating')],
  ] as const;
  const [part, , limit] =
    limits.find(([, field, limit]) => limit && (row.number(field) ?? 0) >= limit) ?? [];
  return part ? tooHot(`The GPU's ${part} is at ${limit} °C or above`) : [];
}
