import { resolve } from 'node:path';
import type { HostSettings } from '../../../model/settings/definitions.ts';
import { driverContainerRoot } from '../host/driver-container.ts';
import { GKE_DRIVER_FOLDER, smiInFolder } from '../host/driver-folder.ts';
import { findProgram, type Command } from '../../../adapters/host/programs.ts';

/** Looked up on each run, since the driver may be installed after the agent starts. */
export function nvidiaSmiCommand(settings: HostSettings): Command {
  const { nvidiaSmi, hostRoot, driverRoot } = settings;
  if (nvidiaSmi) return [nvidiaSmi];
  const root = driverContainerRoot(settings) ?? hostRoot;
  const installed = resolve(root) === '/' ? undefined : findProgram(root, 'nvidia-smi');
  return (
    smiInFolder(hostRoot, driverRoot) ??
    installed ??
    smiInFolder(hostRoot, GKE_DRIVER_FOLDER) ?? ['nvidia-smi']
  );
}
