import { readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { attempt, codeOf } from '../../model/errors.ts';
import { plainLine } from '../../model/text.ts';
import { TimeSlices } from './time-slices.ts';

const DESCRIPTORS_PER_LOOK = 16;
const POD_UID = /pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})/;
const SYSTEM_SERVICE = /:(?:\/\.\.)*\/system\.slice\/(?:[^/\n]+\.slice\/)*([^/\n]+\.service)$/m;

/** A vendor's device files, one for each GPU. */
export interface DeviceFiles {
  /** Their name in /dev, before the minor. */
  prefix: string;
  major: number;
  highestMinor: number;
  /** The command with which the agent itself opens them. */
  probe: string;
}

interface Search extends DeviceFiles {
  root: string;
  mayBeDevice: RegExp;
  /** Captures the root of a device file's path, and its minor. */
  devicePath: RegExp;
}

export interface HoldingProcess {
  pid: number;
  command: string;
  executable?: string;
  podUid?: string;
  /** The systemd service that it belongs to. */
  unit?: string;
  /** The same for all processes of one pod, one Slurm job, or else one cgroup. */
  job: string;
  processGroup?: number;
  minors: number[];
}

export interface HolderScan {
  holders: HoldingProcess[];
  /** Processes whose descriptors could not be read: unknown, not absent. */
  unreadable: number[];
}

/**
 * Finds the processes that have a GPU open, among all or among the given ones. Synchronous calls
 * are several times cheaper here, so it makes those, and yields often. Throws without a proc.
 */
export async function scanHolders(
  hostRoot: string,
  files: DeviceFiles,
  pids?: number[],
  slice = new TimeSlices(),
): Promise<HolderScan> {
  const root = realpathSync(hostRoot);
  const name = String.raw`${files.prefix}(\d+)(?: \(deleted\))?$`;
  const search = {
    ...{ ...files, root },
    mayBeDevice: new RegExp(`/dev/|/${name}`),
    devicePath: new RegExp(`^(.*)/dev/${name}`),
  };
  const scan: HolderScan = { holders: [], unreadable: [] };
  for (const pid of pids ?? listPids(root)) {
    try {
      const minors = await minorsOpenIn(search, pid, slice);
      const holder = minors.length > 0 ? describeProcess(root, pid, minors) : undefined;
      if (holder && !isOurProbe(search, holder)) scan.holders.push(holder);
    } catch (error) {
      if (!hasVanished(error)) scan.unreadable.push(pid);
    }
    if (slice.isOver) await slice.giveWay();
  }
  return scan;
}

export function listPids(root: string): number[] {
  const names = readdirSync(join(root, 'proc'));
  return names.filter((name) => /^\d+$/.test(name)).map(Number);
}

function hasVanished(error: unknown): boolean {
  return ['ENOENT', 'ESRCH'].includes(codeOf(error) ?? '');
}

async function minorsOpenIn(search: Search, pid: number, slice: TimeSlices): Promise<number[]> {
  const folder = `${search.root}/proc/${pid}/fd`;
  const minors = new Set<number>();
  for (const [index, descriptor] of readdirSync(folder).entries()) {
    const minor = minorOf(search, `${folder}/${descriptor}`);
    if (minor !== undefined) minors.add(minor);
    // One server can have a million descriptors.
    if (index % DESCRIPTORS_PER_LOOK === 0 && slice.isOver) await slice.giveWay();
  }
  return [...minors];
}

function isOurProbe({ root, probe }: Search, { pid, command }: HoldingProcess): boolean {
  if (command !== probe) return false;
  // One that has ended meanwhile holds nothing either.
  const status = attempt(() => readFileSync(join(root, 'proc', String(pid), 'status'), 'utf8'));
  return status?.includes(`\nPPid:\t${process.pid}\n`) ?? true;
}

export function describeProcess(root: string, pid: number, minors: number[]): HoldingProcess {
  const folder = `${root}/proc/${pid}`;
  const read = (name: string) => attempt(() => readFileSync(`${folder}/${name}`, 'utf8')) ?? '';
  const command = plainLine(read('comm')) || 'unknown';
  const status = read('status');
  const cgroup = read('cgroup');
  return {
    pid,
    command,
    executable: attempt(() => basename(readlinkSync(`${folder}/exe`))),
    podUid: podUidOf(cgroup),
    job: jobOf(cgroup),
    unit: SYSTEM_SERVICE.exec(cgroup)?.[1],
    processGroup: Number(/^NSpgid:\t(\d+)/m.exec(status)?.[1]) || undefined,
    minors,
  };
}

function minorOf(search: Search, descriptor: string): number | undefined {
  let target: string;
  try {
    target = readlinkSync(descriptor);
  } catch (error) {
    if (hasVanished(error)) return undefined;
    throw error;
  }
  // A stat of any other file could hang on a dead network mount.
  if (!search.mayBeDevice.test(target)) return undefined;

  const stats = attempt(() => statSync(descriptor));
  if (stats?.isCharacterDevice()) {
    const minor = stats.rdev - search.major * 256;
    return minor >= 0 && minor <= search.highestMinor ? minor : undefined;
  }
  // With no device number to go by, only the host's own dev folder counts.
  const [, root, minor] = search.devicePath.exec(target) ?? [];
  return root === '' || root === search.root ? Number(minor) : undefined;
}

/** Slurm gives each step and task of a job a cgroup below the job's own. */
export function jobOf(cgroup: string): string {
  return podUidOf(cgroup) ?? cgroup.replace(/\/step_.*/g, '');
}

export function podUidOf(cgroup: string): string | undefined {
  return POD_UID.exec(cgroup)?.[1]?.replaceAll('_', '-');
}
