// GKE installs the driver into a plain folder with bin and lib64, which no PATH or loader knows.
import { join } from 'node:path';
import { exists, inRoot, type Command } from '../../../adapters/host/programs.ts';

export const GKE_DRIVER_FOLDER = '/home/kubernetes/bin/nvidia';

/** A root file system can have a bin/nvidia-smi too, but then it has a shell, or the same in usr/bin. */
export function isDriverFolder(path: string): boolean {
  const has = (file: string) => exists(join(path, file));
  return has('bin/nvidia-smi') && !has('bin/sh') && !has('usr/bin/nvidia-smi');
}

/** The folder has no loader and no C library, so its nvidia-smi runs in the host's root. */
export function smiInFolder(hostRoot: string, folder: string): Command | undefined {
  if (!isDriverFolder(join(hostRoot, folder))) return undefined;
  const libraries = `LD_LIBRARY_PATH=${join('/', folder, 'lib64')}`;
  return inRoot(hostRoot, ['/usr/bin/env', libraries, join('/', folder, 'bin/nvidia-smi')]);
}
