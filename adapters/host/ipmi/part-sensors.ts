// Which of a BMC's sensors are about fans and supplies, and what they say of them.
import type { PartSensor } from '../../../model/fans-and-power.ts';
import { plainLine } from '../../../model/text.ts';
import { boardFailureIn } from './board-sensors.ts';
import type { SensorRow } from './sensor-rows.ts';

type Part = Exclude<PartSensor['part'], 'board' | 'battery'>;

const SUPPLY_NAME = /(?<![a-z])(psu?|p\/s)(?![a-z])|(power|pwr).?(suppl|unit|redund)/i;
const FAN_NAME = /fan|blower|cooling/i;
/** IPMI's entity ids. */
const ENTITIES: Record<string, Part> = { 10: 'supply', 19: 'supply', 29: 'fan', 30: 'fan' };
const POWER_MANAGEMENT_ENTITY = '21';
const BAY_NUMBER = {
  supply: /(?:psu?|p\/s|supply)[ _]?(\d+)/i,
  fan: /fan[ _]?(\d+)/i,
};
const SUPPLY_STATUS_NAME =
  /^(status[ _])?(psu?|power[ _]supply)[ _]?\d+([ _]stat(us)?)?$|^psu?[ _]status[ _]?\d*$/i;
const REDUNDANCY_NAME = /redund|^(fans|power supplies)$/i;

const FAILURE =
  /failure detected|predictive failure(?! deasserted)|(ac|input) lost|out-of-range|config(uration)? error|install error|transition to (critical|non-recoverable|degraded)/gi;
const LOST_REDUNDANCY = /redundancy (lost|degraded)|non-redundant/i;
const PRESENT = /presence detected|(device|entity) present|^present$/i;
const ABSENT = /absent/i;

/** By bit, as the IPMI specification numbers the states of a supply and of redundancy. */
const SUPPLY_STATES = [
  'Presence detected',
  'Failure detected',
  'Predictive failure',
  'AC lost',
  'AC lost or out-of-range',
  'AC out-of-range',
  'Config Error',
];
const REDUNDANCY_STATES = [
  'Fully Redundant',
  'Redundancy Lost',
  'Redundancy Degraded',
  'Non-Redundant',
  'Non-Redundant',
  'Non-Redundant',
  'Redundancy Degraded',
  'Redundancy Degraded',
];

export function partSensorsIn(rows: SensorRow[]): PartSensor[] {
  const known = rows.map((row) => {
    const part = partOf(row);
    return { row, part, bay: bayOf(row, part), states: row.states ?? decodedStates(row) };
  });
  const baysWhere = (holds: (sensor: (typeof known)[number]) => boolean) =>
    new Set(known.filter(holds).map(({ bay }) => bay));
  const filled = baysWhere(({ row, states = '' }) => PRESENT.test(states) || Boolean(row.value));
  const vacant = baysWhere(
    ({ row, states }) =>
      ABSENT.test(states ?? '') ||
      (SUPPLY_STATUS_NAME.test(row.name) && (!row.hasReading || states === '')),
  );
  // The other sensors of an empty bay may read 0, which is below their limits.
  const isEmpty = (bay?: string) => bay !== undefined && vacant.has(bay) && !filled.has(bay);

  return known.flatMap(({ row, part, bay, states }): PartSensor | [] => {
    if (!row.hasReading || isEmpty(bay)) return [];
    const ofBoard = part === 'other' && boardFailureIn(row);
    if (ofBoard) return { name: nameOf(row), ...ofBoard };
    const sensor = { name: nameOf(row), part, ...stateOf(row, part, states) };
    if (part === 'other') return sensor.state === 'warning' ? sensor : [];
    const valueIn = (unit: string) => (row.unit === unit ? row.value : undefined);
    return { ...sensor, rpm: valueIn('RPM'), watts: valueIn('Watts') };
  });
}

function partOf({ name, type = '', entity = '', unit = '', states = '' }: SensorRow): Part {
  if (unit.startsWith('degrees') || type === 'Temperature') return 'other';
  const [id = ''] = entity.split('.');
  if (SUPPLY_NAME.test(name) || SUPPLY_NAME.test(type)) return 'supply';
  if (unit === 'RPM' || FAN_NAME.test(name) || FAN_NAME.test(type))
    return ['Volts', 'Amps', 'Watts'].includes(unit) ? 'other' : 'fan';
  if (id === POWER_MANAGEMENT_ENTITY && /redundan/i.test(states)) return 'supply';
  return ENTITIES[id] ?? 'other';
}

function bayOf({ name, entity }: SensorRow, part: Part): string | undefined {
  if (part === 'other') return undefined;
  // Many BMCs give all their fans one entity, so the name is believed first.
  const number = BAY_NUMBER[part].exec(name)?.[1];
  if (number) return `${part} ${number}`;
  return hasPlainName(name) ? entity : undefined;
}

/** Dell calls each supply's sensors just "Status" and "Presence". */
function hasPlainName(name: string): boolean {
  return /^(status|presence|current|voltage)$/i.test(name);
}

function nameOf({ name, entity }: SensorRow): string {
  return entity && hasPlainName(name) ? `${name} (entity ${entity})` : name;
}

/** What a bit means depends on the sensor's type, which these formats leave out. So only plain cases count. */
function decodedStates({ name, stateBits, readingByte }: SensorRow): string | undefined {
  const wordsFor = (bits: number, words: string[]) =>
    words.filter((_, bit) => bits & (1 << bit)).join(', ');
  if (stateBits && REDUNDANCY_NAME.test(name)) return wordsFor(stateBits, REDUNDANCY_STATES);
  if (!SUPPLY_STATUS_NAME.test(name)) return undefined;
  if (stateBits === 0) return '';
  const bits = stateBits ?? (/stat/i.test(name) ? readingByte : undefined) ?? 0;
  // Other types of sensor set one bit at a time, so a second one beside presence is a supply's.
  return bits & 1 && (stateBits || bits < 0x80) ? wordsFor(bits, SUPPLY_STATES) : undefined;
}

function stateOf(
  { name, limit, value, unit }: SensorRow,
  part: Part,
  states: string | undefined,
): Pick<PartSensor, 'state' | 'problem' | 'isRedundancy'> {
  if (limit) {
    const { isCritical, side } = limit;
    const where = { lower: 'below', upper: 'above', either: 'past' }[side ?? 'either'];
    const problem = `${where} its ${isCritical ? 'critical' : 'warning'} limit`;
    if (part === 'other') return { state: 'warning', problem };
    if (unit === 'RPM' && value === 0) return { state: 'failed', problem: 'stopped' };
    // A fan that is too fast works, and so does a supply that is asked for too much.
    return { state: isCritical && side !== 'upper' ? 'failed' : 'warning', problem };
  }
  if (part === 'other') return { state: 'ok' };
  if (states === undefined) return { state: value === undefined ? 'hidden' : 'ok' };

  const lost = LOST_REDUNDANCY.exec(states)?.[0];
  if (lost) return { state: 'failed', problem: lost, isRedundancy: true };
  const failures = new Set(states.match(FAILURE));
  if (failures.size > 0) return { state: 'failed', problem: plainLine([...failures].join(', ')) };
  if (/fail|fault/i.test(name) && /state asserted/i.test(states))
    return { state: 'failed', problem: 'asserted' };
  if (/transition to non-critical/i.test(states))
    return { state: 'warning', problem: 'non-critical' };
  return { state: 'ok', isRedundancy: /redundant/i.test(states) };
}
