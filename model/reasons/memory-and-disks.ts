// The server's own processors, memory and disks.
import { DEGRADED, NOTICE, type ReasonRows } from './row.ts';

// A remedy is what gpuwarden does to a GPU, and none of those mends a server.
const UNFIT = { health: 'Faulty', remedy: 'None', action: 'Observe' } as const;

export const MEMORY_AND_DISK_REASONS = {
  UncorrectedMemoryError: {
    ...UNFIT,
    holdsInTraining: true,
    meaning: "The server's main memory had an error that could not be corrected.",
    nextStep:
      "Drain the node and replace the DIMM. If none is named, look for it in the BMC's event log.",
  },
  CorrectedMemoryErrors: {
    ...DEGRADED,
    meaning: "The server's main memory has many corrected errors. No data is lost yet.",
    nextStep: 'Plan to replace the DIMM.',
  },
  MachineCheck: {
    ...UNFIT,
    holdsInTraining: true,
    meaning: 'A processor or the firmware reported an uncorrected hardware error.',
    nextStep: "Drain the node. Look for the part in the BMC's event log, and call the vendor.",
  },
  HardwareError: {
    ...DEGRADED,
    meaning:
      'The firmware reported a hardware error that the server survived, or one from its previous boot.',
    nextStep: "Look for the part in the BMC's event log. If it happens again, call the vendor.",
  },
  DiskFailed: {
    ...UNFIT,
    holdsInTraining: true,
    meaning: 'An NVMe disk of the server no longer answers.',
    nextStep: 'Drain the node and cycle its power. If the disk fails again, replace it.',
  },
  DiskResetting: {
    ...DEGRADED,
    meaning: 'The kernel is resetting an NVMe disk that stopped answering.',
    nextStep: 'Wait a few minutes. This ends if the reset works.',
  },
  DiskErrors: {
    ...DEGRADED,
    meaning: 'A disk or file system of the server has had errors, or keeps being reset.',
    nextStep: 'Check the disk with smartctl -x, and the file system with fsck or xfs_repair.',
  },
  RaidDegraded: {
    ...DEGRADED,
    meaning: 'A software RAID array lacks a disk, and still has all its data.',
    nextStep: 'Run `mdadm --detail /dev/PART`. Replace the disk, unless it is rebuilding already.',
  },
  RaidFailed: {
    ...UNFIT,
    holdsInTraining: true,
    meaning: 'A software RAID array has lost more disks than it can do without.',
    nextStep: 'Drain the node, replace the disk, and create the array again.',
  },
  FilesystemReadOnly: {
    ...UNFIT,
    holdsInTraining: true,
    meaning: 'After an error, a file system of the server refuses writes or has shut down.',
    nextStep: 'Drain the node. Check the disk, repair the file system, and mount it again.',
  },
  EarlierServerFault: {
    ...NOTICE,
    meaning: 'A saved log has a fault of the server that its next boot has ended.',
    nextStep: 'No action is needed now. If the fault happens again, have the hardware inspected.',
  },
} satisfies ReasonRows;
