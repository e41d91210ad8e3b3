import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../../model/errors.ts';

/** Whether a device cgroup or a file mode keeps this process from a GPU. It opens nothing. */
export function isDeviceDenied(hostRoot: string, deviceFile: string): boolean {
  try {
    accessSync(join(hostRoot, deviceFile), constants.R_OK);
    return false;
  } catch (error) {
    return ['EPERM', 'EACCES'].includes(codeOf(error) ?? '');
  }
}
