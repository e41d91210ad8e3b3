// A driver that the GPU Operator runs in a container has its tools and device files in a root of its own.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { HostSettings } from '../../../model/settings/definitions.ts';
import { isDriverFolder } from './driver-folder.ts';
import { findProgram } from '../../../adapters/host/programs.ts';

const PID_FILES = ['run', 'var/run'].map(
  (run) => `${run}/nvidia-persistenced/nvidia-persistenced.pid`,
);

type Roots = Pick<HostSettings, 'hostRoot' | 'driverRoot'>;

/** Nothing if the driver is the host's. Looked up each time, since the container comes and goes. */
export function driverContainerRoot({ hostRoot, driverRoot }: Roots): string | undefined {
  const root = join(hostRoot, driverRoot);
  const isOwnRoot = join(driverRoot, '.') !== '/' && !isDriverFolder(root);
  return isOwnRoot && findProgram(root, 'nvidia-smi') ? root : undefined;
}

/** The id of the container's nvidia-persistenced, if it runs and has that id for us too. */
export async function persistenceDaemonOf(root: string): Promise<number | undefined> {
  const read = async (path: string) => (await readFile(path, 'utf8').catch(() => '')).trim();
  for (const file of PID_FILES) {
    const pid = await read(join(root, file));
    // A process that has ended keeps its name until it is reaped.
    const stat = /^\d+$/.test(pid) ? await read(`/proc/${pid}/stat`) : '';
    if (/^\d+ \(nvidia-persiste\) [^ZX]/.test(stat)) return Number(pid);
  }
  return undefined;
}
