// Readings of the server's own memory and disks.

/** Counts since the EDAC driver was loaded. */
export interface DimmErrors {
  /** Absent for the errors that the driver could not place. */
  label?: string;
  corrected: number;
  uncorrected: number;
  countedForSeconds?: number;
}

export interface RaidArray {
  name: string;
  /** It cannot serve all of its data. */
  isBroken: boolean;
  missingDisks: number;
  failedDisks: string[];
  /** The kernel's words for its level and its disks. */
  summary: string;
}

export interface NvmeController {
  name: string;
  state: string;
}

export interface MemoryAndDiskReadings {
  dimms: DimmErrors[];
  raidArrays: RaidArray[];
  nvmeControllers: NvmeController[];
}
