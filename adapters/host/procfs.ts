import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SECOND } from '../../model/time.ts';

export async function readBootId(hostRoot: string): Promise<string> {
  const path = join(hostRoot, 'proc/sys/kernel/random/boot_id');
  return (await readFile(path, 'utf8').catch(() => 'unknown')).trim();
}

/** Nothing where procfs is hidden. */
export async function readUptimeMs(hostRoot: string): Promise<number | undefined> {
  const seconds = parseFloat(await readFile(join(hostRoot, 'proc/uptime'), 'utf8').catch(() => ''));
  return Number.isNaN(seconds) ? undefined : seconds * SECOND;
}

export async function isVirtualMachine(hostRoot: string): Promise<boolean> {
  const cpuInfo = await readFile(join(hostRoot, 'proc/cpuinfo'), 'utf8').catch(() => '');
  return /\bhypervisor\b/.test(cpuInfo);
}

export async function loadedModules(hostRoot: string): Promise<string[]> {
  const modules = await readFile(join(hostRoot, 'proc/modules'), 'utf8').catch(() => '');
  return modules.match(/^\S+/gm) ?? [];
}
