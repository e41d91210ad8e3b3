// All output here is made up, in the layouts of ipmitool, FreeIPMI and hwmon.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { verdictAsText } from '../../cli/verdict-text.ts';
import { FAN_AND_POWER_METRICS } from '../../exporter/fan-and-power-metrics.ts';
import { LIMITS } from '../../model/limits.ts';
import { reasonsOf } from '../support/cli.ts';
import { judge, judgeFiles } from '../support/judge.ts';

const NO_LIMITS = '| na | na | na | na | na | na';
const discrete = (name, bits) => `${name} | 0x0 | discrete | ${bits}${NO_LIMITS}`;
const hwmon = (files) =>
  Object.entries(files)
    .map(([file, value]) => `/sys/class/hwmon/hwmon2/${file}:${value}`)
    .join('\n');
const PMBUS = { name: 'pmbus', in1_label: 'vin', fan1_input: 6000 };
const [FAN, SUPPLY] = [['FanFailed'], ['PowerSupplyFailed']];
const [BOARD, BATTERY] = [['BoardFault'], ['BatteryLow']];
const DEAD_SUPPLY = 'PS2 Status | C9h | ok | 10.2 | Presence detected, Failure detected';
const EVENT =
  '  1f | 03/01/2025 | 10:00:00 | Power Supply PS2 Status | Failure detected () | Asserted';

// prettier-ignore
test.each([
  [DEAD_SUPPLY, SUPPLY],
  ['PS2 Status | C9h | ok | 10.2 | Presence detected, Power Supply AC lost', SUPPLY],
  ['PS2 Status | C9h | ok | 10.2 | Presence detected, Predictive failure', SUPPLY],
  ['Power Supply 1 | 06h | ok | 10.1 | 0 Watts, Presence detected, Failure detected', SUPPLY],
  ['Status | 63h | ok | 10.2 | Presence detected, Power Supply AC lost', SUPPLY],
  ['PS2 Status | C9h | ok | 10.2 | Presence detected', []],
  ['PS2 Status | C9h | ok | 10.2 | Presence detected, Power Supply Inactive', []],
  ['Drive 4 | 64h | ok | 4.4 | Drive Present, Predictive Failure', []],
  ['PS1 PG Fail | 2Dh | ok | 7.1 | State Asserted', SUPPLY],
  ['PS1 PG Fail | 2Dh | ok | 7.1 | State Deasserted', []],
  ['PS2 Status | C9h | ok | 10.2 | Presence detected\nPS2 Vin | 70h | lcr | 10.2 | 0 Volts', SUPPLY],
  ['PS2 Status | C9h | ok | 10.2 |\nPS2 Vin | 70h | lcr | 10.2 | 0 Volts', []],
  ['PS2 Status | C9h | ns | 10.2 | No Reading\nPS2 Vin | 70h | lcr | 10.2 | 0 Volts', []],
  ['PS2 Status | C9h | ns | 10.2 | No Reading\nPS1 Vin | 70h | lcr | 10.2 | 0 Volts', SUPPLY],
  [`${DEAD_SUPPLY}\nPS2 Fan | 71h | lcr | 10.2 | 0 RPM\nPS Redundancy | 77h | ok | 7.1 | Redundancy Lost`, SUPPLY],
  ['PSU1 Temp | 72h | ucr | 10.1 | 70 degrees C', []],
  ['PS Redundancy | 77h | ok | 7.1 | Redundancy Lost', ['PowerRedundancyLost']],
  ['Power Supplies | 08h | ok | 10.3 | Non-Redundant: Sufficient from Redundant', ['PowerRedundancyLost']],
  ['Redundancy | 02h | ok | 21.1 | Redundancy Degraded', ['PowerRedundancyLost']],
  ['Fan Redundancy | 75h | ok | 7.1 | Redundancy Lost', ['FanRedundancyLost']],
  ['Fans | 0Dh | ok | 7.5 | 0 percent, Fully Redundant', []],
  ['Mem Redundancy | 76h | ok | 34.1 | Redundancy Lost', []],
  ['FAN3 | 43h | lcr | 29.3 | 300 RPM', FAN],
  ['FAN3 | 43h | lnc | 29.3 | 600 RPM', []],
  ['FAN3 | 43h | unr | 29.3 | 25500 RPM', []],
  ['FAN3 | 43h | ok | 29.3 | 0 RPM', []],
  ['FAN3 | 43h | lnr | 29.3 | 0 RPM\nFAN3 Presence | 53h | ok | 29.3 | Device Present', FAN],
  ['FAN3 | 43h | lnr | 29.3 | 0 RPM\nFAN3 Presence | 53h | ok | 29.3 | Device Absent', []],
  ['Fan 2 | 0Ah | ok | 7.2 | 21,56 percent, Transition to Degraded', FAN],
  ['Fan 2 | 0Ah | ok | 7.2 | 21.56 percent, Transition to Running', []],
  ['Fan 2 Fault | 0Ah | ok | 29.2 | Predictive Failure Asserted', FAN],
  ['Fan 2 Fault | 0Ah | ok | 29.2 | Predictive Failure Deasserted', []],

  ['CPU1 Status | 90h | ok | 3.1 | Configuration Error, Presence detected', BOARD],
  ['Status | 60h | ok | 3.2 | IERR, Presence detected', BOARD],
  ['P1 Status | 90h | ok | 3.1 | Presence detected, Uncorrectable machine check exception', BOARD],
  ['CPU1 Status | 90h | ok | 3.1 | Presence detected, Correctable machine check error', []],
  ['CPU1 Status | 90h | ok | 3.1 | Presence detected, Throttled', []],
  ['CPU2 Status | 91h | ok | 3.2 | Disabled', []],
  ['CPU IERR | 92h | ok | 3.1 | State Deasserted', []],
  ['CPU Thermal Trip | 93h | ok | 3.1 |', []],
  ["7,CPU1,Processor,N/A,N/A,'Thermal Trip' 'Processor Presence detected'", BOARD],
  ["7,CPU1,Processor,N/A,N/A,'Processor Presence detected' 'Correctable Machine Check Error'", []],
  ['Riser1 Status | A0h | ok | 16.1 | Fault Status, Device Installed', BOARD],
  ['Riser1 Status | A0h | ok | 16.1 | Identify Status, Device Installed', []],
  ['PCIe Status | A1h | ok | 11.1 | Bus Correctable error', []],
  ['CMOS Battery | 10h | ok | 7.1 | Low', BATTERY],
  ['ROMB Battery | 11h | ok | 11.1 | Failed, Presence Detected', BATTERY],
  ["9,Status,Battery,N/A,N/A,'battery low (predictive failure)'", BATTERY],
  ['VBAT | 12h | lcr | 7.1 | 2.10 Volts', BATTERY],
  ['VBAT | 12h | lnc | 7.1 | 2.55 Volts', []],
  ['CMOS Battery | 10h | ok | 7.1 | Presence Detected', []],
  ['Battery Zone | 13h | ucr | 7.1 | 76 degrees C', []],

  ['FAN1 | 0 RPM | nr', FAN],
  ['PS1 Status | 0x0b | ok', SUPPLY],
  ['PS1 Status | 0x01 | ok', []],
  ['FAN1 | 200,000 | RPM | cr | 100,000 | 300,000 | na | na | na | na', FAN],
  ['FAN1 | 9000.000 | RPM | cr | 100.000 | 300.000 | na | na | 8000.000 | na', []],
  ['FAN1 | 0.000 | RPM | nr | 0.000 | 0.000 | 0.000 | na | na | na', []],
  [discrete('PS1 Status', '0x0b00'), SUPPLY],
  [discrete('Power Supply 2', '0x0380'), SUPPLY],
  [discrete('PS1 Status', '0x0000'), []],
  [discrete('PS1 Presence', '0x0280'), []],
  [discrete('PSU1', '0x0280'), []],
  [discrete('PS Redundancy', '0x0280'), ['PowerRedundancyLost']],
  [discrete('PS Redundancy', '0x0180'), []],

  ["58 | Status | Power Supply | Critical | N/A | N/A | 'Presence detected' 'Power Supply input lost (AC/DC)'", SUPPLY],
  ["58,PS1,Power Supply,N/A,N/A,'Presence detected' 'Power Supply input out-of-range, but present'", SUPPLY],
  ["12,FAN1,Fan,Critical,200.00,RPM,'At or Below (<=) Lower Critical Threshold'", FAN],
  ["12,FAN1,Fan,600.00,RPM,'At or Below (<=) Lower Non-Critical Threshold'", []],

  [hwmon({ fan1_input: 0, fan1_min: 300, fan1_alarm: 1 }), FAN],
  [hwmon({ fan1_input: 200, fan1_min: 300 }), FAN],
  [hwmon({ fan1_input: 0, fan1_fault: 1 }), FAN],
  [hwmon({ fan1_input: 0, fan1_fault: 1, fan1_enable: 0 }), []],
  [hwmon({ fan1_input: 0, fan1_min: 0, fan1_alarm: 1 }), []],
  [hwmon({ fan1_input: 0, fan1_alarm: 1 }), []],
  [hwmon({ fan1_input: 0, fan1_min: 300, fan1_alarm: 1, pwm1: 0 }), []],
  [hwmon({ fan1_input: 900, fan1_min: 300, fan1_alarm: 1 }), []],
  [hwmon({ name: 'amdgpu', fan1_input: 0, fan1_min: 500 }), []],
  [hwmon({ ...PMBUS, in1_lcrit: 85000, in1_lcrit_alarm: 1 }), SUPPLY],
  [hwmon({ ...PMBUS, power1_alarm: 1 }), SUPPLY],
  [hwmon({ ...PMBUS, in1_min: 0, in1_max: 0, in1_alarm: 1 }), []],
  [hwmon({ name: 'power_meter', power1_alarm: 1 }), []],
])('%s gives %j', async (text, expected) => {
  const verdict = await judge(`${text}\n`);
  expect(reasonsOf(verdict)).toEqual(expected);
  expect(verdict.exitCode).toBe(0);
});

test('a message names each sensor, and has no value that changes', async () => {
  const { findings } = await judge(
    [
      'Status | 62h | ok | 10.1 | Presence detected',
      'Status | 63h | ok | 10.2 | Presence detected, Failure detected, Power Supply AC lost',
      'PS Redundancy | 77h | ok | 7.1 | Redundancy Lost',
      'FAN3 | 43h | lcr | 29.3 | 300 RPM',
      'Status | 60h | ok | 3.2 | IERR, Presence detected',
    ].join('\r\n'),
  );
  expect(findings.map(({ message }) => message)).toEqual([
    'Fan sensor FAN3 (below its critical limit)',
    'Power supply sensor Status (entity 10.2) (Failure detected, AC lost); PS Redundancy (Redundancy Lost)',
    'Board sensor Status (entity 3.2) (IERR)',
  ]);
});

const logged = (entry) => `  20 | 03/01/2025 | 11:00:00 | ${entry}`;
const REDUNDANT = logged('Power Supply PS Redundancy | Fully Redundant | Asserted');

test.each([
  ['a failure that is deasserted', [EVENT, EVENT.replace('Asserted', 'Deasserted')], 0],
  ['a failure, and then full redundancy', [EVENT, REDUNDANT], 0],
  ['full redundancy, and then a failure', [EVENT, REDUNDANT, EVENT], 3],
  [
    "a failure, and then the fans' redundancy",
    [EVENT, logged('Fan Fans | Fully Redundant | Asserted')],
    3,
  ],
  [
    'an uncorrectable error',
    [logged('Memory DIMM_A1 | Uncorrectable ECC | Asserted'), REDUNDANT],
    3,
  ],
])('an event log alone with %s', async (_, lines, exitCode) => {
  expect((await judge(lines.join('\n'))).exitCode).toBe(exitCode);
});

test('the event log explains, and accuses nothing', async () => {
  const alone = await judge(EVENT);
  expect([alone.exitCode, reasonsOf(alone)]).toEqual([3, ['UnrecognisedInput']]);
  const mended = await judge(EVENT, 'PS2 Status | C9h | ok | 10.2 | Presence detected');
  expect([mended.exitCode, reasonsOf(mended)]).toEqual([0, []]);
  const dead = await judge(`${EVENT}\n${DEAD_SUPPLY}`);
  expect(reasonsOf(dead)).toEqual(SUPPLY);
  expect(verdictAsText(dead)).toContain('PS2 Status: Failure detected, at 03/01/2025 10:00:00');
});

test('a format that hides a state says so, unless another input shows it', async () => {
  const sdr = 'PS2 Status | 0x00 | ok';
  expect(verdictAsText(await judge(sdr))).toContain('hides the state of PS2 Status');
  expect(verdictAsText(await judge(sdr, DEAD_SUPPLY))).not.toContain('hides');
});

test('sensors are read after a report of nvidia-smi, whose process cannot imitate one', async () => {
  const report = [
    '==============NVSMI LOG==============',
    'GPU 00000000:3B:00.0',
    '    Processes',
    '        Process ID : 7',
    '            Name : FAN1 | 0 RPM | nr',
  ];
  const reasons = reasonsOf(await judge([...report, DEAD_SUPPLY].join('\n')));
  expect(reasons).toContain('PowerSupplyFailed');
  expect(reasons).not.toContain('FanFailed');
});

test('a row that is cut short is not passed over', async () => {
  const verdict = await judge('FAN1 | 41h | ok | 29.1 | 900 RPM\nPS2 Status | C9h | ok');
  expect([verdict.exitCode, verdict.findings[0].message]).toEqual([
    3,
    expect.stringContaining('cut short'),
  ]);
});

test('sensors without any reading are no sign of health', async () => {
  expect((await judge('FAN1 | 41h | ns | 29.1 | No Reading')).exitCode).toBe(3);
});

test('past the limits, the first sensors count and the latest events are listed', async () => {
  const lines = (count, line) => Array.from({ length: count }, (_, i) => line(i)).join('\n');
  for (const line of [(i) => `FAN${i} | 0 RPM | nr`, (i) => `hwmon1/fan${i}_fault:1`]) {
    const verdict = await judge(lines(LIMITS.sensors + 1, line));
    expect(reasonsOf(verdict)).toEqual(['FanFailed', 'UnrecognisedInput']);
  }
  const { bmcEvents } = await judge(lines(100, (i) => EVENT.replace('PS2', `PS${i}`)));
  expect(bmcEvents).toHaveLength(LIMITS.savedBmcEvents);
  expect(bmcEvents.at(-1).sensor).toBe('Power Supply PS99 Status');
});

test('sensors that share a name get a series each', async () => {
  const { sensors } = await judge('Fan | 30h | ok | 7.1 | 900 RPM\nFan | 31h | ok | 7.1 | 800 RPM');
  const speed = FAN_AND_POWER_METRICS.find(({ name }) => name === 'fan_speed_rpm');
  expect(speed.samples({ node: { bmcSensors: sensors } })).toEqual([
    { labels: { sensor: 'Fan' }, value: 900 },
    { labels: { sensor: 'Fan #2' }, value: 800 },
  ]);
});

const folder =
  process.env.GPUWARDEN_SAMPLES ?? join(import.meta.dirname, '../../../shared/samples');
if (!existsSync(folder)) console.warn(`Skipping real sensor output: ${folder} does not exist.`);

describe.skipIf(!existsSync(folder))('real output', () => {
  const judgeSample = (name) => judgeFiles([join(folder, name)]);

  test.each([
    'ipmi/sdr-elist-healthy.txt',
    'ipmi/sdr-healthy.txt',
    'ipmi/sensor-healthy.txt',
    'hwmon/amdgpu-rx7900xtx.sysfs.txt',
    'hwmon/coretemp.sysfs.txt',
    'hwmon/nct6779.sysfs.txt',
    'hwmon/nvme.sysfs.txt',
  ])('%s is healthy', async (name) => {
    expect(await judgeSample(name)).toMatchObject({ exitCode: 0, findings: [] });
  });

  test.each([
    ['ipmi/sensor-fans-out-of-range.txt', 'Fan sensor FAN1 (stopped), FAN3 (stopped)'],
    [
      'ipmi/freeipmi-psu-no-power.csv',
      'Power supply sensor PWR_PSU0 (below its critical limit); REDUNDANCY_PSU (Redundancy Degraded)',
    ],
  ])('%s is degraded', async (name, message) => {
    expect(await judgeSample(name)).toMatchObject({ exitCode: 0, findings: [{ message }] });
  });

  test.each([
    ['ipmi/sel-ac-lost.txt', 'Redundancy Lost'],
    ['ipmi/sel-psu-recovered.txt', 'Failure detected'],
  ])('%s shows no present fault', async (name, event) => {
    const verdict = await judgeSample(name);
    expect([verdict.exitCode, reasonsOf(verdict)]).toEqual([0, []]);
    expect(verdict.bmcEvents.at(-1)).toMatchObject({ event, count: 2, isDeasserted: true });
  });
});
