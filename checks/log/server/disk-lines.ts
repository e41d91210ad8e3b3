// What NVMe, md, the block layer and file systems log.
import { ended, fault, type ServerEvent, type ServerFault } from './events.ts';

const RESETS_PER_DAY = 3;

interface Rule {
  /** Its first group is the device. */
  pattern: RegExp;
  events(device: string, detail: string): ServerEvent[];
}

const line = (source: string) => new RegExp(`^${source.replaceAll('NAME', '([\\w!-]{1,32})')}`);
const readOnly = (device: string) => [
  fault('FilesystemReadOnly', device, `The file system on ${device} refuses writes after an error`),
];
const mountedAnew = (device: string) => [ended(device, 'FilesystemReadOnly')];
const raidFailed = (array: string, disk: string) => [
  fault('RaidFailed', array, `RAID array ${array} has failed${disk && ` (failed: ${disk})`}`),
];

const RULES: Rule[] = [
  {
    pattern: line(
      'nvme NAME: (?:Disabling device after reset failure|Removing after probe failure)',
    ),
    events: (disk) => [
      ended(disk, 'DiskResetting'),
      fault('DiskFailed', disk, `NVMe disk ${disk} failed its reset, and is disabled`),
    ],
  },
  {
    pattern: line('block NAME: no available path \\S failing I/O'),
    events: (disk) => [fault('DiskFailed', disk, `NVMe disk ${disk} cannot be reached`)],
  },
  {
    pattern: line(
      'nvme NAME: (?:controller is down; will reset|I/O .{1,80} timeout, reset controller)',
    ),
    events: (disk) => [
      fault('DiskResetting', disk, `NVMe disk ${disk} stopped answering, and is being reset`),
      {
        ...fault(
          'DiskErrors',
          disk,
          `NVMe disk ${disk} was reset ${RESETS_PER_DAY} or more times in a day`,
        ),
        rate: { count: 1, limit: RESETS_PER_DAY },
      },
    ],
  },
  {
    // The driver prints this whenever a controller has come up.
    pattern: line('nvme NAME: \\d+/\\d+/\\d+ default/read/poll queues'),
    events: (disk) => [ended(disk, 'DiskResetting', 'DiskFailed')],
  },
  {
    // For these two levels the kernel leaves out the colon.
    pattern: line('md/(?:raid0|linear):?NAME: Disk failure on NAME detected'),
    events: raidFailed,
  },
  { pattern: line('md/raid\\d*:NAME: Cannot continue operation'), events: raidFailed },
  {
    pattern: line('md/raid\\d*:NAME: Disk failure on NAME, disabling device'),
    events: (array, disk) => [
      fault('RaidDegraded', array, `RAID array ${array} has lost its disk ${disk}`),
    ],
  },
  { pattern: line('md: NAME: recovery done'), events: (array) => [ended(array, 'RaidDegraded')] },
  {
    pattern: line('md/raid\\d*:NAME: (?:raid level \\d )?active with (\\d+) out of \\2 '),
    events: (array) => [ended(array, 'RaidDegraded', 'RaidFailed')],
  },
  {
    pattern: line('md: NAME stopped'),
    events: (array) => [ended(array, 'RaidDegraded', 'RaidFailed')],
  },
  { pattern: line('EXT4-fs \\(NAME\\): Remounting filesystem read-only'), events: readOnly },
  {
    // A shutdown that a program asks for says so, or comes from xfs_fs_goingdown.
    pattern: line(
      'XFS \\(NAME\\): (?!User initiated|.{0,80}xfs_fs_goingdown)(?:.{0,200}Shutting down filesystem|Filesystem has been shut down due to log error)',
    ),
    events: readOnly,
  },
  { pattern: line('BTRFS \\w+ \\(device NAME[^)]{0,30}\\): forced readonly'), events: readOnly },
  {
    pattern: line('EXT4-fs \\(NAME\\): (?:(?:mounted|unmounting) filesystem|re-mounted \\S+ r/w)'),
    events: mountedAnew,
  },
  {
    pattern: line('XFS \\(NAME\\): (?:Unmounting Filesystem|Ending clean mount|Ending recovery)'),
    events: mountedAnew,
  },
  {
    pattern: line('BTRFS info \\(device NAME[^)]{0,30}\\): (?:first mount|last unmount) of'),
    events: mountedAnew,
  },
  {
    // Healthy disks refuse to discard or to write zeroes if they lack the command.
    pattern: line(
      '(?:blk_update_request: |print_req_error: )?(?:I/O|critical medium) error, dev NAME, sector \\d+\\b(?! op 0x[39]:)',
    ),
    events: (disk) => [fault('DiskErrors', disk, `Disk ${disk} had an I/O error`)],
  },
  {
    pattern: line('EXT4-fs error \\(device NAME\\)'),
    events: (device) => [fault('DiskErrors', device, `The file system on ${device} had an error`)],
  },
];

export function diskEvents(text: string): ServerEvent[] {
  for (const rule of RULES) {
    const [, device, detail = ''] = rule.pattern.exec(text) ?? [];
    if (device) return rule.events(device, detail).map((event) => onDevice(event, device));
  }
  return [];
}

function onDevice(event: ServerEvent, block: string): ServerEvent {
  return event.kind === 'fault' ? ({ ...event, device: { block } } satisfies ServerFault) : event;
}
