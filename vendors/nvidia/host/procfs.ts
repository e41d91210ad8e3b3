import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { namesIn, readKernelFiles } from '../../../adapters/host/kernel-files.ts';
import { attempt } from '../../../model/errors.ts';
import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import { plainLine } from '../../../model/text.ts';
import type { DriverGpu } from '../../gpu-vendor.ts';

/**
 * The GPUs in the driver's procfs. Reading those files takes a child, so it is left out while they
 * are the same files, and nvidia-smi names the same GPUs.
 */
export class DriverListing {
  readonly #folder: string;
  #last: { version: string; gpus: DriverGpu[] } | undefined;

  constructor(hostRoot: string) {
    this.#folder = join(hostRoot, 'proc/driver/nvidia/gpus');
  }

  async read(): Promise<DriverGpu[]> {
    const addresses = namesIn(this.#folder).filter((name) => name === canonicalPciAddress(name));
    const version = addresses.map((address) => this.#versionOf(address)).join();
    if (this.#last?.version === version) return this.#last.gpus;
    const gpus = await readInformation(this.#folder, addresses);
    const isWhole = gpus.every(({ uuid, minor }) => uuid && minor !== undefined);
    this.#last = isWhole ? { version, gpus } : undefined;
    return gpus;
  }

  /** Takes what nvidia-smi has just said of an address. */
  confirm(uuidAt: (pciAddress: string) => string | undefined): void {
    if (this.#last?.gpus.some(({ pciAddress, uuid }) => uuidAt(pciAddress) !== uuid)) this.forget();
  }

  forget(): void {
    this.#last = undefined;
  }

  /** The driver makes the file anew when it binds a GPU. A stat does not ask the driver. */
  #versionOf(address: string): string {
    const file = attempt(() => statSync(join(this.#folder, address, 'information')));
    return `${address} ${file?.ino} ${file?.ctimeMs}`;
  }
}

async function readInformation(folder: string, addresses: string[]): Promise<DriverGpu[]> {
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
