// What a BMC's sensors say of the server's processors, slots and batteries.
import type { PartSensor } from '../../../model/fans-and-power.ts';
import { plainLine } from '../../../model/text.ts';
import type { SensorRow } from './sensor-rows.ts';

const PROCESSOR_NAME = /cpu|proc/i;
/** IPMI has two entity ids for a processor. */
const PROCESSOR_ENTITY = /^(3|65)\./;
/** Throttling and corrected errors are no failure, and an empty socket may be `Disabled`. */
const PROCESSOR_FAILURE =
  /\bIERR\b|thermal trip|FRB[13][^,']*|configuration error|uncorrectable cpu-complex error|(uncorrectable )?machine check exception/gi;
const SLOT_FAILURE = /fault status(?! deasserted)/gi;
const BATTERY_NAME = /batt|(?<![a-z])v?bat(?![a-z])/i;
const BATTERY_FAILURE = /\b(low|failed)\b/gi;

/** Nothing for a sensor that shows no failure of these. */
export function boardFailureIn(row: SensorRow): Omit<PartSensor, 'name'> | undefined {
  const { name, type = '', entity = '', states = '', unit, limit } = row;
  const failure = (part: PartSensor['part'], pattern: RegExp) => {
    const problem = plainLine([...new Set(states.match(pattern))].join(', '));
    return problem ? ({ part, state: 'failed', problem } as const) : undefined;
  };
  if (BATTERY_NAME.test(`${name} ${type}`)) {
    const isFlat = unit === 'Volts' && limit?.isCritical && limit.side === 'lower';
    if (isFlat) return { part: 'battery', state: 'failed', problem: 'below its critical limit' };
    return failure('battery', BATTERY_FAILURE);
  }
  const isProcessor = PROCESSOR_NAME.test(`${name} ${type}`) || PROCESSOR_ENTITY.test(entity);
  return (isProcessor && failure('board', PROCESSOR_FAILURE)) || failure('board', SLOT_FAILURE);
}
