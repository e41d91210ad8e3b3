import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { canonicalUuid } from '../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import { plainLine } from '../../model/text.ts';
import { SECOND } from '../../model/time.ts';
import { readKernelFiles } from './kernel-files.ts';

/** A GPU that the driver has bound. This proves identity, not health. */
export interface DriverGpu {
  pciAddress: string;
  uuid?: string;
  minor?: number;
  model?: string;
}

/** Empty when no driver is loaded. Can block on a wedged one. */
export async function listDriverGpus(hostRoot: string): Promise<DriverGpu[]> {
  const folder = join(hostRoot, 'proc/driver/nvidia/gpus');
  const names = await readdir(folder).catch(() => []);
  const addresses = names.filter((name) => name === canonicalPciAddress(name));
  const files = addresses.map((address) => `${address}/information`);
  const lines = await readKernelFiles(folder, files);
  return addresses.map((pciAddress) => {
    const prefix = `${pciAddress}/information:`;
    const own = lines
      .filter((line) => line.startsWith(prefix))
      .map((line) => line.slice(prefix.length));
    return { pciAddress, ...parseInformation(own.join('\n')) };
  });
}

export function parseInformation(text: string): Omit<DriverGpu, 'pciAddress'> {
  const field = (key: string) => new RegExp(`^${key}:(.*)$`, 'm').exec(text)?.[1]?.trim();
  const minor = field('Device Minor') ?? '';
  const model = field('Model');
  return {
    uuid: canonicalUuid(field('GPU UUID')),
    minor: /^\d{1,9}$/.test(minor) ? Number(minor) : undefined,
    model: model && model !== 'Unknown' ? plainLine(model) : undefined,
  };
}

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

/** Whether nvidia_drm is loaded with modeset, and so has the GPUs open from within the kernel. */
export async function hasKernelModesetting(hostRoot: string): Promise<boolean> {
  const path = join(hostRoot, 'sys/module/nvidia_drm/parameters/modeset');
  return (await readFile(path, 'utf8').catch(() => '')).trim() === 'Y';
}

export async function loadedModules(hostRoot: string): Promise<string[]> {
  const modules = await readFile(join(hostRoot, 'proc/modules'), 'utf8').catch(() => '');
  return modules.match(/^\S+/gm) ?? [];
}
