import { dirname, join, resolve } from 'node:path';
import { exists, pathOfProgram, type Command } from '../../../adapters/host/programs.ts';
import type { HostSettings } from '../../../model/settings/definitions.ts';
import type { BugReportTool } from '../../gpu-vendor.ts';
import { driverContainerRoot } from './driver-container.ts';
import { GKE_DRIVER_FOLDER, isDriverFolder } from './driver-folder.ts';

const SCRIPT = 'nvidia-bug-report.sh';

/** Looks where `nvidiaSmiCommand` does, in the same order. */
export function findBugReportTool(settings: HostSettings): BugReportTool {
  const { nvidiaSmi, hostRoot, driverRoot } = settings;
  const beside = nvidiaSmi?.includes('/') && resolve(dirname(nvidiaSmi), SCRIPT);
  return (
    (beside && exists(beside) ? tool('/', [beside]) : undefined) ??
    inDriverFolder(hostRoot, driverRoot) ??
    installedIn(driverContainerRoot(settings)) ??
    installedIn(hostRoot) ??
    inDriverFolder(hostRoot, GKE_DRIVER_FOLDER) ??
    tool('/', [SCRIPT])
  );
}

function tool(root: string, start: Command): BugReportTool {
  return {
    name: SCRIPT,
    root,
    // The full report has parts that can hang the host, whose other GPUs are still at work.
    command: (file) => [...start, '--safe-mode', '--output-file', file],
    // It compresses only if it finds gzip.
    suffixes: ['.gz', ''],
  };
}

function installedIn(root: string | undefined): BugReportTool | undefined {
  const path = root && pathOfProgram(root, SCRIPT);
  return path ? tool(root, [path]) : undefined;
}

/** The script finds the driver's other tools on its PATH. */
function inDriverFolder(hostRoot: string, folder: string): BugReportTool | undefined {
  const bin = join('/', folder, 'bin');
  if (!isDriverFolder(join(hostRoot, folder)) || !exists(join(hostRoot, bin, SCRIPT)))
    return undefined;
  const variables = [`LD_LIBRARY_PATH=${join('/', folder, 'lib64')}`, `PATH=${bin}:/usr/bin:/bin`];
  return tool(hostRoot, ['/usr/bin/env', ...variables, join(bin, SCRIPT)]);
}
