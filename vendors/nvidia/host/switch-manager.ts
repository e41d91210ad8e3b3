// The files of NVIDIA's Fabric Manager, which runs wherever the driver is installed.
import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { LIMITS } from '../../../model/limits.ts';
import type { HostSettings } from '../../../model/settings/definitions.ts';
import { driverContainerRoot } from './driver-container.ts';
import { readUptimeMs } from '../../../adapters/host/procfs.ts';

const CONFIG = 'usr/share/nvidia/nvswitch/fabricmanager.cfg';
const LOG = 'var/log/fabricmanager.log';

const pathOf = (settings: HostSettings, file: string) =>
  join(driverContainerRoot(settings) ?? settings.hostRoot, file);

/** Whether GPUs join the fabric only when a partition with them is activated. */
export async function isFabricPartitioned(settings: HostSettings): Promise<boolean> {
  const config = await readFile(pathOf(settings, CONFIG), 'utf8').catch(() => '');
  return /^[ \t]*FABRIC_MODE[ \t]*=[ \t]*[12]\b/m.test(config);
}

export interface SwitchManagerLog {
  /** Changes whenever the log does. */
  version: string;
  readEnd(): Promise<string>;
}

/** Nothing if it has not been written to in this boot. */
export async function findSwitchManagerLog(
  settings: HostSettings,
): Promise<SwitchManagerLog | undefined> {
  const path = pathOf(settings, LOG);
  const file = await stat(path).catch(() => undefined);
  if (!file?.isFile()) return undefined;
  // A file's time is the host's own, whatever the cluster's clock says.
  const ageMs = new Date().getTime() - file.mtimeMs;
  if (ageMs > ((await readUptimeMs(settings.hostRoot)) ?? Infinity)) return undefined;
  const start = Math.max(file.size - LIMITS.switchManagerLogSize, 0);
  return {
    version: `${path} ${file.size} ${file.mtimeMs}`,
    readEnd: () => text(createReadStream(path, { start })),
  };
}
