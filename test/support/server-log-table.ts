// Made-up kernel logs about the server, after the formats in Linux's source.
import { DAY, HOUR, MINUTE } from '../../model/time.ts';

export const DIMM = 'CPU_SrcID#0_MC#1_Chan#0_DIMM#0';
const NIC = '0000:1a:00.0';

export const edac = (count, kind, label = DIMM) =>
  `EDAC MC1: ${count} ${kind} memory read error on ${label} (channel:0 slot:0 page:0x6f3a1 offset:0x40 grain:32 syndrome:0x0 - err_code:0x0000:0x009f)`;
export const readOnly = (device) => `EXT4-fs (${device}): Remounting filesystem read-only`;
export const RAID_LOSS = 'md/raid1:md0: Disk failure on sdb1, disabling device.';
export const NVME_DEAD = 'nvme nvme4: Disabling device after reset failure: -19';
export const DRIVER_LOAD = 'NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.90.07';
export const mlx5 = (text, address = NIC) => `mlx5_core ${address}: ${text}`;
export const NIC_FATAL = mlx5('poll_health:819:(pid 0): Fatal error 1 detected');
export const harmlessXid = (address) =>
  `NVRM: Xid (PCI:${address}): 13, pid=7, name=python, Graphics Exception: ESR 0x404600=0x80000002`;

const bank = (status, word = '') =>
  `mce: [Hardware Error]: CPU 3: Machine Check${word}: 0 Bank 5: ${status}`;
const apei = (severity, ...lines) =>
  [`event severity: ${severity}`, ` Error 0, type: ${severity}`, ...lines].map(
    (line) => `{1}[Hardware Error]: ${line}`,
  );
const ofPreviousBoot = (section) =>
  apei('fatal', `  section_type: ${section}`).map((line) => line.slice(3));
const NVME_RESET =
  'nvme nvme4: I/O tag 22 (2016) opcode 0x2 (I/O Cmd) QID 3 timeout, reset controller';
const NVME_UP = 'nvme nvme4: 64/0/0 default/read/poll queues';
const ioError = (disk, op = '0x0:(READ)') =>
  `I/O error, dev ${disk}, sector 2048 op ${op} flags 0x0 phys_seg 1 prio class 2`;
const onScsi = (driver) => [`scsi host7: ${driver}`, 'sd 7:0:0:1: [sdc] Attached SCSI disk'];
const LATER = 'eth0: renamed from tmp3f2a1';
const XID = harmlessXid('0000:GPU');
const everyMinute = (minutes, lines) =>
  Array.from({ length: minutes }, () => [...Array(lines).fill(XID), MINUTE]).flat();

/** A number in a log is the time that passes. */
export function asKmsg(log, gpuAddress = '0000:3b:00.0', firstSequence = 1000) {
  let time = 10 * MINUTE;
  return log
    .flatMap((line, place) => {
      if (typeof line === 'number') time += line;
      if (typeof line === 'number') return [];
      const { text = line, priority = 3 } = line;
      const message = text.replace('0000:GPU', gpuAddress.slice(0, -2));
      return `${priority},${firstSequence + place},${time * 1000},-;${message}\n`;
    })
    .join('');
}

/** The name, the log, the node's findings as `reason part`, and whether the GPU has a storm. */
// prettier-ignore
export const SERVER_LOGS = [
  ['an uncorrected memory error, from every reporter', [bank('bd80000000100134', ' Exception'), 'mce: Uncorrected hardware memory error in user-access at 6f3a1040', edac(1, 'UE'), 'Memory failure: 0x6f3a1: Sending SIGBUS to python:77 due to hardware memory corruption'], [`UncorrectedMemoryError ${DIMM}`]],
  ['one that names no DIMM', [edac(1, 'UE', 'unknown memory')], ['UncorrectedMemoryError']],
  ['two DIMMs, and a reload of the GPU driver', [edac(1, 'UE', 'A1'), 'EDAC MC0: 1 UE on P0 DIMM B2 (csrow:0 channel:1)', DRIVER_LOAD, 3 * DAY, LATER], ['UncorrectedMemoryError A1', 'UncorrectedMemoryError P0 DIMM B2']],
  ['a few corrected errors', ['mce: [Hardware Error]: Machine check events logged', 'EDAC skx MC1: HANDLING MCE MEMORY ERROR', bank('8c00004000010090'), edac(60, 'CE'), edac(0, 'CE'), edac(60, 'CE', 'B1'), ...apei('corrected', '  section_type: memory error')], []],
  ['many corrected errors', [edac(60, 'CE'), HOUR, edac(40, 'CE')], [`CorrectedMemoryErrors ${DIMM}`]],
  ['as many over two days', [edac(60, 'CE'), 2 * DAY, edac(60, 'CE')], []],
  ['many corrected errors long ago', [edac(500, 'CE'), 2 * DAY, LATER], []],
  ['many that only the firmware reports', Array(100).fill(apei('corrected', '  section_type: memory error')).flat(), ['CorrectedMemoryErrors']],
  ['an uncorrected machine check', [bank('bea0000000000108')], ['MachineCheck CPU 3']],
  ['one of an AMD processor', ['[Hardware Error]: System Fatal error.', '[Hardware Error]: CPU:8 (19:1:1) MC5_STATUS[-|UE|MiscV|AddrV|PCC|TCC|SyndV|-|-|-]: 0xbea0000000000108'], ['MachineCheck CPU 8']],
  ['corrected ones, and what firmware leaves at boot', [bank('dc2030000001085b'), bank('ee0000000040110a'), '[Hardware Error]: Corrected error, no action required.', '[Hardware Error]: CPU:0 (19:1:1) MC17_STATUS[Over|CE|MiscV|AddrV|-|-|SyndV|CECC|-|-|-]: 0xdc2040000000011b', ...ofPreviousBoot('Firmware Error Record Reference')], []],
  ["the firmware's fatal error", apei('fatal', '  section_type: general processor error'), ['MachineCheck']],
  ['its recoverable error in memory', apei('recoverable', '  section_type: memory error', '  DIMM location: P0_Node0 DIMM_A1 '), ['UncorrectedMemoryError P0_Node0 DIMM_A1']],
  ['its recoverable error on PCIe', apei('recoverable', '  section_type: PCIe error', '  device_id: 0000:54:01.0'), ['HardwareError 0000:54:01.0']],
  ['its record of the previous boot', ofPreviousBoot('memory error'), ['HardwareError memory']],
  ['an NVMe disk that fails its reset', [NVME_RESET, NVME_DEAD, ioError('nvme4n1'), 'block nvme4n1: no available path - failing I/O', 'nvme nvme40: 64/0/0 default/read/poll queues'], ['DiskFailed nvme4']],
  ['its replacement', [NVME_DEAD, NVME_UP], []],
  ['a reset under way', ['nvme nvme4: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0x10'], ['DiskResetting nvme4']],
  ['a reset that worked', ['nvme nvme4: I/O tag 3 (a003) opcode 0x2 (I/O Cmd) QID 3 timeout, aborting req_op:READ(0) size:4096', NVME_RESET, NVME_UP], []],
  ['three that worked', Array(3).fill([NVME_RESET, NVME_UP, HOUR]).flat(), ['DiskErrors nvme4']],
  ['I/O errors', [`blk_update_request: ${ioError('sda')}`, 'EXT4-fs error (device dm-1): ext4_lookup:1855: inode #2: comm ls: deleted inode referenced: 12'], ['DiskErrors dm-1', 'DiskErrors sda']],
  ['file systems that refuse writes', [readOnly('md0'), 'XFS (sda2): Log I/O Error (0x2) detected at xlog_force_shutdown+0x9/0x10 [xfs] (fs/xfs/xfs_log.c:3840).  Shutting down filesystem.', 'BTRFS info (device nvme1n1p2: state EA): forced readonly'], ['FilesystemReadOnly md0', 'FilesystemReadOnly nvme1n1p2', 'FilesystemReadOnly sda2']],
  ['one that is mounted again', [readOnly('md0'), readOnly('md1'), 'EXT4-fs (md0): mounted filesystem with ordered data mode. Quota mode: none.'], ['FilesystemReadOnly md1']],
  ['what is done on purpose', ['EXT4-fs (md0): re-mounted 0a1b ro. Quota mode: none.', 'XFS (sda2): Metadata I/O Error (0x4) detected at xfs_fs_goingdown+0x5a/0xf8 [xfs] (fs/xfs/xfs_fsops.c:492).  Shutting down filesystem.', 'XFS (vdc): User initiated shutdown received. Shutting down filesystem', 'md: data-check of RAID array md0', 'md: md0: data-check done.', ioError('sda', '0x9:(WRITE_ZEROES)')], []],
  ['loop devices and network volumes', [readOnly('loop3'), readOnly('rbd0'), ioError('nbd0'), ioError('sr0'), ...onScsi('iSCSI Initiator over TCP/IP'), ioError('sdc'), readOnly('sdc1'), 'nvme nvme7: new ctrl: NQN "nqn.2014-08.org.example", addr 192.0.2.1:4420', 'block nvme7n1: no available path - failing I/O'], []],
  ['a local disk with the name that a network one had', [...onScsi('iSCSI Initiator over TCP/IP'), ...onScsi('ahci'), readOnly('sdc1')], ['FilesystemReadOnly sdc1']],
  ['a mirror that lost a disk', [RAID_LOSS, 'md: md0: recovery interrupted.'], ['RaidDegraded md0']],
  ['one that is rebuilt', [RAID_LOSS, 'md: md0: recovery done.'], []],
  ['arrays that have failed', ['md/raid0md0: Disk failure on nvme0n1p1 detected, failing array.', 'md/raid:md1: Disk failure on sdc, disabling device.', 'md/raid:md1: Cannot continue operation (2/4 failed).'], ['RaidFailed md0', 'RaidFailed md1']],
  ['an adapter that does not recover', [mlx5("poll_health:834:(pid 0): device's health compromised - reached miss count"), NIC_FATAL, mlx5('firmware version: 65535.65535.65535'), mlx5('mlx5_health_try_recover:347:(pid 9): health recovery succeeded', '0000:1a:00.1')], [`NetworkAdapterFailed ${NIC}`]],
  ['a fatal error without a number', [mlx5('print_health:819:(pid 0): Fatal error detected')], [`NetworkAdapterFailed ${NIC}`]],
  ['an adapter that recovers', [NIC_FATAL, mlx5('mlx5_health_try_recover:347:(pid 9): health recovery succeeded')], []],
  ['one that is unwell and hot', [mlx5("poll_health:834:(pid 0): device's health compromised - reached miss count"), mlx5('Port module event[error]: module 0, Cable error, High Temperature')], [`NetworkAdapterUnhealthy ${NIC}`, `TransceiverHot ${NIC}`]],
  ["an adapter's boot and its unused port", [mlx5('mlx5_pcie_event:299:(pid 9): Detected insufficient power on the PCIe slot (27W).'), mlx5('Port module event: module 1, Cable unplugged'), `mlx5_core ${NIC} enp27s0f1np1: Link down`, mlx5('mlx5_cmd_out_err:808:(pid 7): ACCESS_REG(0x805) op_mod(0x1) failed, status bad operation(0x2)')], []],
  ['lines that a program wrote, or named', [{ text: edac(1, 'UE'), priority: 12 }, 'XFS (sda): [77]: segfault at 0 ip 0 sp 0 error 4 in Shutting down filesystem[400000+1000]', `Out of memory: Killed process 7 (${readOnly('md0')})`, `a[77]: segfault at 0 ip 0 sp 0 error 4 in \\x0a${readOnly('md0')}`], []],
  ["a recovery that a program wrote", [NVME_DEAD, { text: NVME_UP, priority: 14 }], ['DiskFailed nvme4']],
  ['a storm of harmless Xids', everyMinute(5, 10), [], true],
  ['a storm that is over', [...everyMinute(5, 10), 11 * MINUTE, LATER], []],
  ["one crashed job's burst", everyMinute(2, 600), []],
  ['an Xid now and then', everyMinute(30, 2), []],
];

export const partsOf = ({ findings }) =>
  findings.map(({ reason, part }) => (part ? `${reason} ${part}` : reason)).sort();
