import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ServerFindings } from '../../checks/log/server/server-findings.ts';
import { ServerMessages } from '../../checks/log/server/server-messages.ts';
import { isPastStorm } from '../../checks/log/xid-storm.ts';
import { LIMITS } from '../../model/limits.ts';
import { DAY, isoTime, MINUTE } from '../../model/time.ts';
import { reasonsOf } from '../support/cli.ts';
import { judge, judgeFiles } from '../support/judge.ts';
import {
  asKmsg,
  DIMM,
  edac,
  harmlessXid,
  NIC_FATAL,
  NVME_DEAD,
  partsOf,
  RAID_LOSS,
  readOnly,
  SERVER_LOGS,
} from '../support/server-log-table.ts';

const BOOT = 'Linux version 6.8.0-45-generic (buildd@host) #45';
const hasStorm = ({ gpus }) => gpus.flatMap(reasonsOf).includes('XidStorm');
const mdstat = (array, size) =>
  `Personalities : [raid1]\nmd0 : ${array}\n      1046528 blocks super 1.2 ${size}\n\nunused devices: <none>\n`;

test.each(SERVER_LOGS)('a saved log shows %s', async (_, log, expected, isStorm = false) => {
  const verdict = await judge(asKmsg(log));
  expect(partsOf(verdict)).toEqual(expected);
  expect(hasStorm(verdict)).toBe(isStorm);
});

test.each([
  ['LINE', 1],
  ['[  12.500000] LINE', 1],
  ['[Sun Jun 29 19:20:26 2025] LINE', 1],
  ['Jun 29 19:20:26 node1 kernel: [  12.500000] LINE', 1],
  ['node1: kern:    crit: [2025-06-29T19:20:26.1Z]: LINE', 1],
  ['{"MESSAGE":"LINE","_TRANSPORT":"kernel","SYSLOG_FACILITY":"0"}', 1],
  ['{"line":"LINE","timestamp":"2025-06-29T19:20:26Z"}', 1],
  ['{"MESSAGE":"LINE","_TRANSPORT":"kernel","SYSLOG_FACILITY":"1"}', 0],
  ['Jun 29 19:20:26 node1 python[7]: LINE', 0],
  ['user  :warn  : [  12.500000] LINE', 0],
  ['[  12.500000] a[7]: segfault at 0 in \n               LINE', 0],
])('a fault as %j gives exit code %i', async (layout, exitCode) => {
  const log = `[   1.000000] usb 1-1: new device\n${layout.replace('LINE', readOnly('md0'))}\n`;
  expect(await judge(log)).toMatchObject({ exitCode });
});

test('a boot ends what it starts afresh, and mends no memory or disk', async () => {
  const before = [edac(1, 'UE'), NVME_DEAD, readOnly('md1'), NIC_FATAL, RAID_LOSS];
  const whole = 'md/raid1:md0: active with 2 out of 2 mirrors';
  const verdict = await judge(
    asKmsg([...before, BOOT, whole, 'nvme nvme4: 8/0/0 default/read/poll queues']),
  );
  expect(partsOf(verdict)).toEqual([
    'DiskFailed nvme4',
    'EarlierServerFault 0000:1a:00.0',
    'EarlierServerFault md1',
    `UncorrectedMemoryError ${DIMM}`,
  ]);
  expect(verdict.findings[0].message).toMatch(/before the last boot/);
});

test("a GPU that reads well does not disprove the server's panic", async () => {
  const panic = 'Kernel panic - not syncing: Fatal machine check';
  const healthy = 'pci.bus_id, gpu_recovery_action\n00000000:3B:00.0, None\n';
  const verdict = await judge(asKmsg([panic, BOOT]), healthy);
  expect(verdict).toMatchObject({ exitCode: 1, gpus: [{ health: 'Healthy' }] });
  expect(partsOf(verdict)).toEqual(['MachineCheck']);
});

test('a recovery counts in the next file, and in a log that is newest first', async () => {
  const mounted = 'EXT4-fs (md0): mounted filesystem with ordered data mode.';
  const at = (minute, text) => `Jun 29 19:${minute}:00 node1 kernel: ${text}\n`;
  expect(partsOf(await judge(at(10, readOnly('md0')), at(20, mounted)))).toEqual([]);
  expect(partsOf(await judge(at(20, mounted) + at(10, readOnly('md0'))))).toEqual([]);
  expect(await judge(at(20, readOnly('md0')) + at(10, mounted))).toMatchObject({ exitCode: 1 });
});

test("other programs' lines show that a storm is over", async () => {
  const xid = (minute) =>
    `Jun 29 19:${minute}:00 node1 kernel: [${minute * 60}.000000] ${harmlessXid('0000:3b:00')}\n`;
  const storm = [10, 11, 12, 13, 14].map((minute) => xid(minute).repeat(10)).join('');
  const until = (minute) => `${storm}Jun 29 19:${minute}:00 node1 sshd[7]: Accepted\n`;
  expect(hasStorm(await judge(until(20)))).toBe(true);
  expect(hasStorm(await judge(until(30)))).toBe(false);
});

test('in a silent log, time ends a storm and a rate, and no fault', () => {
  const storm = { reason: 'XidStorm', since: isoTime(0), lastSeen: isoTime(MINUTE) };
  expect([11, 12].map((minutes) => isPastStorm(storm, minutes * MINUTE))).toEqual([false, true]);

  const findings = new ServerFindings();
  for (const text of [edac(100, 'CE', 'A1'), NVME_DEAD])
    for (const event of new ServerMessages().parse(text)) findings.apply(event, { text, now: 0 });
  expect(findings.all(DAY)).toHaveLength(2);
  expect(findings.all(DAY + 1)).toMatchObject([{ reason: 'DiskFailed' }]);
});

test('parts past the limit share one finding', async () => {
  const { findings } = await judge(
    asKmsg(Array.from({ length: 3000 }, (_, n) => readOnly(`dm-${n}`))),
  );
  expect(findings).toHaveLength(LIMITS.partsPerReason + 1);
  expect(findings.at(-1).message).toMatch(/past the limit/);
});

test.each([
  [
    'active raid1 sdb1[1] sda1[0]',
    '[2/2] [UU]\n      [==>..]  check = 12.6% (1/8) finish=1min',
    [],
  ],
  ['active (auto-read-only) raid1 sdb1[1] sda1[0]', '[2/2] [UU]\n      resync=PENDING', []],
  ['active raid1 sdc1[2] sdb1[1](F) sda1[0]', '[2/2] [UU]', []],
  ['inactive sdb[1](S) sda[0](S)', 'external:imsm', []],
  ['active raid0 nvme1n1[1] nvme0n1[0]', '512k chunks', []],
  ['active raid1 loop0[0]', '[2/1] [U_]', []],
  ['active raid1 sdb1[1](F) sda1[0]', '[2/1] [U_]', ['RaidDegraded md0']],
  [
    'active raid6 sdb[1] sda[0]',
    'level 6, 512k chunk, algorithm 2 [4/2] [UU__]',
    ['RaidDegraded md0'],
  ],
  [
    'active raid5 sdb[1] sda[0]',
    'level 5, 512k chunk, algorithm 2 [4/2] [UU__]',
    ['RaidFailed md0'],
  ],
  ['broken raid0 nvme1n1[1] nvme0n1[0]', '512k chunks', ['RaidFailed md0']],
])('/proc/mdstat with %j and %j', async (array, size, expected) => {
  expect(partsOf(await judge(mdstat(array, size)))).toEqual(expected);
});

test('/proc/mdstat is the later word on a lost disk', async () => {
  const beside = async (size) =>
    partsOf(await judge(asKmsg([RAID_LOSS]), mdstat('active raid1 sdb1[1] sda1[0]', size)));
  expect(await beside('[2/2] [UU]')).toEqual([]);
  expect(await beside('[2/1] [U_]')).toEqual(['RaidDegraded md0']);
});

const listing = (files) =>
  Object.entries({ 'dimm0/dimm_label': DIMM, 'dimm0/dimm_ce_count': 0, ...files })
    .map(([path, value]) => `/sys/devices/system/edac/mc/mc0/${path}:${value}\n`)
    .join('');
const UNCORRECTED = { ue_count: 1, 'dimm0/dimm_ue_count': 1, 'csrow0/ue_count': 1 };

test.each([
  [{ ue_count: 0, 'power/control': 'auto' }, []],
  [UNCORRECTED, [`UncorrectedMemoryError ${DIMM}`]],
  [{ ue_count: 1 }, ['UncorrectedMemoryError']],
  [{ 'dimm0/dimm_ce_count': 500 }, []],
  [{ 'dimm0/dimm_ce_count': 500, seconds_since_reset: 30 * 86_400 }, []],
  [{ 'dimm0/dimm_ce_count': 5, seconds_since_reset: 60 }, []],
  [{ 'dimm0/dimm_ce_count': 500, seconds_since_reset: 86_400 }, [`CorrectedMemoryErrors ${DIMM}`]],
])('an EDAC listing with %j', async (files, expected) => {
  expect(partsOf(await judge(listing(files)))).toEqual(expected);
});

test('an error in both the log and the listing is one finding', async () => {
  const verdict = await judge(listing(UNCORRECTED), asKmsg([edac(1, 'UE')]));
  expect(partsOf(verdict)).toEqual([`UncorrectedMemoryError ${DIMM}`]);
});

test('a dead NVMe controller counts, unless it is on the network', async () => {
  const files = ['0/state:live', '1/state:dead', '2/state:dead', '2/transport:tcp'];
  const verdict = await judge(files.map((file) => `/sys/class/nvme/nvme${file}\n`).join(''));
  expect(partsOf(verdict)).toEqual(['DiskFailed nvme1']);
});

const samples =
  process.env.GPUWARDEN_SAMPLES ?? join(import.meta.dirname, '../../../shared/samples');
if (!existsSync(samples)) console.warn(`Skipping the real logs: ${samples} does not exist.`);

describe.skipIf(!existsSync(samples))('real output', () => {
  test.each([
    ['kernel/boot-noise.dmesg-decode.log', 0, []],
    ['kernel/soft-lockup.dmesg-ctime.log', 0, []],
    ['kernel/xid13-43.dmesg-decode.log', 0, []],
    ['kernel/apei-pcie-recoverable.dmesg-decode.log', 0, ['HardwareError 0000:54:01.0']],
    ['kernel/nvme-disabled.dmesg-ctime.log', 1, ['DiskFailed nvme4']],
    ['kernel/nvme-read-only.dmesg-ctime.log', 1, ['DiskFailed nvme0n1', 'FilesystemReadOnly md0']],
    [
      'edac/made-up-counts.sysfs.txt',
      1,
      ['0channel0', '0channel1', '1channel0', '1channel1'].map(
        (place) => `UncorrectedMemoryError mc0csrow${place}`,
      ),
    ],
  ])('%s', async (name, exitCode, expected) => {
    const verdict = await judgeFiles([join(samples, name)]);
    expect(partsOf(verdict)).toEqual(expected);
    expect([verdict.exitCode, hasStorm(verdict)]).toEqual([exitCode, false]);
  });
});
