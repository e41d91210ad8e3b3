import type { PartSensor } from '../model/fans-and-power.ts';
import type { HostSnapshot } from '../model/snapshots.ts';
import { asNumber, type Metric } from './metric.ts';

function perSensor(
  name: string,
  help: string,
  valueOf: (sensor: PartSensor) => number | boolean | undefined,
): Metric<HostSnapshot> {
  return {
    name,
    help,
    labels: ['sensor'],
    samples: ({ node: { bmcSensors = [], hwmonSensors = [] } }) => {
      // A BMC may give several sensors one name.
      const uses = new Map<string, number>();
      return [...bmcSensors, ...hwmonSensors].flatMap((sensor) => {
        const value = asNumber(valueOf(sensor));
        if (value === undefined) return [];
        const use = (uses.get(sensor.name) ?? 0) + 1;
        uses.set(sensor.name, use);
        return { labels: { sensor: use > 1 ? `${sensor.name} #${use}` : sensor.name }, value };
      });
    },
  };
}

const hasFailed =
  (of: PartSensor['part'], { ofRedundancy = false } = {}) =>
  ({ part, state, isRedundancy = false }: PartSensor) =>
    part === of && isRedundancy === ofRedundancy ? state === 'failed' : undefined;

export const FAN_AND_POWER_METRICS = [
  perSensor(
    'fan_speed_rpm',
    "The speed of each of the server's fans, in revolutions per minute.",
    ({ rpm }) => rpm,
  ),
  perSensor('fan_failed', "1 while a fan's sensor shows a failure, else 0.", hasFailed('fan')),
  perSensor(
    'fan_redundancy_lost',
    '1 while the BMC says that no fan is spare, else 0.',
    hasFailed('fan', { ofRedundancy: true }),
  ),
  perSensor(
    'power_supply_watts',
    'The power that a supply takes or gives, as its sensor is named.',
    ({ watts }) => watts,
  ),
  perSensor(
    'power_supply_failed',
    "1 while a power supply's sensor shows a failure or a lost feed, else 0. An empty bay has no series.",
    hasFailed('supply'),
  ),
  perSensor(
    'power_redundancy_lost',
    '1 while the BMC says that no power supply is spare, else 0.',
    hasFailed('supply', { ofRedundancy: true }),
  ),
];
