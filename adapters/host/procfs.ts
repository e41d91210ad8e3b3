import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { canonicalUuid } from '../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import { plainLine } from '../../model/text.ts';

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
  const gpus: DriverGpu[] = [];
  for (const name of await readdir(folder).catch(() => [])) {
    const pciAddress = canonicalPciAddress(name);
    if (!pciAddress) continue;
    const text = await readFile(join(folder, name, 'information'), 'utf8').catch(() => '');
    gpus.push({ pciAddress, ...parseInformation(text) });
  }
  return gpus;
}

export function parseInformation(text: string): Omit<DriverGpu, 'pciAddress'> {
  const field = (key: string) => new RegExp(`^${key}:(.*)$`, 'm').exec(text)?.[1]?.trim();
  const minor = field('Device Minor') ?? '';
  const model = field('Model');
  return {
    uuid: canonicalUuid(field('GPU UUID')),
    minor: /^\d+$/.test(minor) ? Number(minor) : undefined,
    model: model && model !== 'Unknown' ? plainLine(model) : undefined,
  };
}

export async function readBootId(hostRoot: string): Promise<string> {
  const path = join(hostRoot, 'proc/sys/kernel/random/boot_id');
  return (await readFile(path, 'utf8').catch(() => 'unknown')).trim();
}

export async function isVirtualMachine(hostRoot: string): Promise<boolean> {
  const cpuInfo = await readFile(join(hostRoot, 'proc/cpuinfo'), 'utf8').catch(() => '');
  return /\bhypervisor\b/.test(cpuInfo);
}
