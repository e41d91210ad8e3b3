import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readKernelFiles } from '../../../adapters/host/kernel-files.ts';
import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import { plainLine } from '../../../model/text.ts';
import type { DriverGpu } from '../../gpu-vendor.ts';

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

/** Whether nvidia_drm is loaded with modeset, and so has the GPUs open from within the kernel. */
export async function hasKernelModesetting(hostRoot: string): Promise<boolean> {
  const path = join(hostRoot, 'sys/module/nvidia_drm/parameters/modeset');
  return (await readFile(path, 'utf8').catch(() => '')).trim() === 'Y';
}
