import { appendFileSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { addBlockDevice, writeDimms } from '../../lab/hardware/memory-and-disks.ts';
import { DAY } from '../../model/time.ts';
import { check } from '../support/cli.ts';
import { simulatedHost } from '../support/host.ts';
import {
  asKmsg,
  DIMM,
  DRIVER_LOAD,
  edac,
  NIC_FATAL,
  partsOf,
  RAID_LOSS,
  readOnly,
  SERVER_LOGS,
} from '../support/server-log-table.ts';
import { standaloneHost } from '../support/standalone.ts';

const OFTEN = { linkCheckInterval: '200ms' };

function logOn({ tree }, log, firstSequence?) {
  const [{ pciAddress }] = tree.bound();
  appendFileSync(tree.path('dev/kmsg'), asKmsg(log, pciAddress, firstSequence));
}

const reasonsIn = (series, name) =>
  series
    .filter((one) => one.name === name)
    .map(({ labels }) => labels.reason)
    .sort();
const ofNode = async (agent) => reasonsIn(await agent.allSeries(), 'gpuwarden_node_finding');

// server-log.test.ts runs the same table through saved files.
test.each(SERVER_LOGS)('a running agent sees %s', async (_, log, expected, isStorm = false) => {
  const { host, uuids, agent } = await standaloneHost();
  await agent.start();
  const last = `NVRM: Xid (PCI:${host.gpu(uuids[1]).pciAddress.slice(0, -2)}): 31, pid=7, name=a, MMU Fault`;
  logOn(host, [...log, last]);
  await expect.poll(() => agent.metric('gpuwarden_gpu_xid_total', { code: '31' })).toBe(1);
  const series = await agent.allSeries();
  expect(reasonsIn(series, 'gpuwarden_node_finding')).toEqual([
    ...new Set(expected.map((finding) => finding.split(' ')[0])),
  ]);
  expect(reasonsIn(series, 'gpuwarden_gpu_finding').includes('XidStorm')).toBe(isStorm);
});

test('findings, counts and what is on the network outlast a restart, and a recovery still ends one', async () => {
  const { host, agent, stateFile } = await standaloneHost();
  const stored = () => readFileSync(stateFile, 'utf8');
  await agent.start();
  const iscsi = ['scsi host7: iSCSI Initiator over TCP/IP', 'sd 7:0:0:1: [sdc] Attached SCSI disk'];
  logOn(host, [...iscsi, edac(60, 'CE'), readOnly('md0'), NIC_FATAL]);
  await expect.poll(stored).toContain('NetworkAdapterFailed');
  await agent.stop();

  const mounted = 'EXT4-fs (md0): mounted filesystem with ordered data mode.';
  logOn(host, [DRIVER_LOAD, readOnly('sdc'), mounted, edac(40, 'CE')], 2000);
  await agent.start();
  await expect.poll(() => ofNode(agent)).toEqual(['CorrectedMemoryErrors', 'NetworkAdapterFailed']);
});

test("EDAC's counts are exported, and judged by their growth", async () => {
  const { host, agent } = await standaloneHost(OFTEN);
  const counted = () =>
    agent.metric('gpuwarden_memory_errors_total', { dimm: 'A1', severity: 'corrected' });
  writeDimms(host.tree, [{ label: 'A1', corrected: 9000 }, { label: 'B1' }]);
  await agent.start();
  await expect.poll(counted).toBe(9000);
  expect(await ofNode(agent)).toEqual([]);
  writeDimms(host.tree, [
    { label: 'A1', corrected: 9100 },
    { label: 'B1', uncorrected: 1 },
  ]);
  await expect
    .poll(() => ofNode(agent))
    .toEqual(['CorrectedMemoryErrors', 'UncorrectedMemoryError']);
});

test('an array is degraded until /proc/mdstat shows it whole', async () => {
  const { host, agent } = await standaloneHost(OFTEN);
  const show = (status) =>
    host.tree.write(
      'proc/mdstat',
      `md0 : active raid1 sdb1[1] sda1[0]\n      1046528 blocks super 1.2 ${status}\n`,
    );
  show('[2/1] [U_]');
  logOn(host, [RAID_LOSS]);
  await agent.start();
  await expect.poll(() => ofNode(agent)).toEqual(['RaidDegraded']);
  expect(await agent.metric('gpuwarden_raid_missing_disks', { array: 'md0' })).toBe(1);
  show('[2/2] [UU]');
  await expect.poll(() => ofNode(agent)).toEqual([]);
});

test('on a host, an error in both the log and sysfs is one finding, and an old rate is none', async () => {
  const { host, flags } = simulatedHost(1);
  writeDimms(host.tree, [{ label: DIMM, uncorrected: 1 }]);
  host.tree.write('sys/class/nvme/nvme2/state', 'dead\n');
  host.tree.write('proc/uptime', `${(3 * DAY) / 1000} 0\n`);
  logOn(host, [edac(1, 'UE'), edac(500, 'CE', 'B1')]);
  const verdict = await check(flags);
  expect(partsOf(verdict)).toEqual(['DiskFailed nvme2', `UncorrectedMemoryError ${DIMM}`]);
  expect(verdict).toMatchObject({ exitCode: 1, gpus: [{ health: 'Healthy' }] });
});

test("a host tells its own disks and adapters from pods' and from the network's", async () => {
  const { host, flags } = simulatedHost(1);
  const { tree } = host;
  addBlockDevice(tree, 'sdc', {
    parent: 'platform/host7/session1/target7:0:0/7:0:0:1',
    number: '8:32',
  });
  addBlockDevice(tree, 'dm-0', { slaves: ['sdc'], number: '253:0' });
  addBlockDevice(tree, 'dm-1', { slaves: ['sda'], number: '253:1' });
  addBlockDevice(tree, 'dm-2', { slaves: ['sda'], number: '253:2' });
  const ofPod = '/var/lib/kubelet/pods/0a-1b/volume';
  const mounts = [
    ['253:1', '/'],
    ['253:1', `${ofPod}-subpaths/config/app/0`],
    ['253:2', '/var/lib/kubelet/plugins/kubernetes.io/csi/example.com/3f/globalmount'],
    ['253:2', `${ofPod}s/kubernetes.io~csi/pvc-1/mount`],
  ];
  tree.write(
    'proc/1/mountinfo',
    mounts
      .map(([number, path]) => `30 1 ${number} / ${path} rw - ext4 /dev/mapper/a rw\n`)
      .join(''),
  );
  tree.write('sys/bus/pci/devices/0000:1a:00.0/physfn/vendor', '0x15b3\n');
  logOn(host, [...['sdc', 'dm-0', 'dm-1', 'dm-2'].map(readOnly), NIC_FATAL]);
  expect(partsOf(await check(flags))).toEqual(['FilesystemReadOnly dm-1']);
});
