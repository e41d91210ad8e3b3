import type { PartSensor } from '../../model/fans-and-power.ts';
import { listSome } from '../../model/text.ts';
import { finding, nodeCheck, type Found } from '../check.ts';

const SHOWN = 4;
const PARTS = [
  { part: 'fan', title: 'Fan', failed: 'FanFailed', lost: 'FanRedundancyLost' },
  {
    part: 'supply',
    title: 'Power supply',
    failed: 'PowerSupplyFailed',
    lost: 'PowerRedundancyLost',
  },
] as const;
const ON_BOARD = [
  { part: 'board', title: 'Board', failed: 'BoardFault' },
  { part: 'battery', title: 'Battery', failed: 'BatteryLow' },
] as const;

export const bmcSensors = nodeCheck({
  name: 'ipmi',
  reads:
    "The BMC's sensors for fans, power supplies, processors, slots and batteries, from `ipmitool sdr elist`",
  needs: ['bmcSensors'],
  reasons: [
    ...PARTS.flatMap(({ failed, lost }) => [failed, lost]),
    ...ON_BOARD.map(({ failed }) => failed),
  ],
  mustLast: 'state',
  evaluate: ({ bmcSensors: sensors }) => [...failuresAmong(sensors), ...failuresOnBoard(sensors)],
});

export const hwmonSensors = nodeCheck({
  name: 'hwmon',
  reads: 'The fans and power supplies in `/sys/class/hwmon`',
  needs: ['hwmonSensors'],
  reasons: PARTS.map(({ failed }) => failed),
  mustLast: 'state',
  evaluate: ({ hwmonSensors: sensors }) => failuresAmong(sensors),
});

/** A failed part takes the redundancy with it. That is one cause, and so one finding. */
function failuresAmong(sensors: PartSensor[]): Found[] {
  return PARTS.flatMap(({ part, title, failed, lost }) => {
    const bad = sensors.filter((sensor) => sensor.part === part && sensor.state === 'failed');
    const ofParts = describe(bad.filter(({ isRedundancy }) => !isRedundancy));
    const ofRedundancy = describe(bad.filter(({ isRedundancy }) => isRedundancy));
    if (!ofParts) return ofRedundancy ? finding(lost, `${title} sensor ${ofRedundancy}`) : [];
    return finding(failed, `${title} sensor ${ofParts}${ofRedundancy && `; ${ofRedundancy}`}`);
  });
}

function failuresOnBoard(sensors: PartSensor[]): Found[] {
  return ON_BOARD.flatMap(({ part, title, failed }) => {
    const bad = describe(sensors.filter((sensor) => sensor.part === part));
    return bad ? finding(failed, `${title} sensor ${bad}`) : [];
  });
}

function describe(sensors: PartSensor[]): string {
  return listSome([...new Set(sensors.map(({ name, problem }) => `${name} (${problem})`))], SHOWN);
}
