import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '../../model/limits.ts';
import type { NvmeController } from '../../model/memory-and-disks.ts';
import { plainLine } from '../../model/text.ts';
import { namesIn } from './kernel-files.ts';

const LINE = /^(?:[\w./:-]{0,200}\/)?(nvme\d{1,9})\/(state|transport):(.*)$/s;

/** Collects controllers from lines of `path:value` below `/sys/class/nvme`. */
export class NvmeListing {
  isOverfull = false;
  readonly #controllers = new Map<string, Record<string, string>>();

  /** Returns whether the line is about a controller. */
  read(line: string): boolean {
    const [, name, file = '', value = ''] = LINE.exec(line) ?? [];
    if (!name) return false;
    const known = this.#controllers.get(name);
    if (!known && this.#controllers.size >= LIMITS.serverParts) this.isOverfull = true;
    else this.#controllers.set(name, { ...known, [file]: plainLine(value, 40) });
    return true;
  }

  /** Without those on the network. */
  controllers(): NvmeController[] {
    return [...this.#controllers].flatMap(([name, { state, transport }]) =>
      state && (!transport || transport === 'pcie') ? [{ name, state }] : [],
    );
  }
}

/** Empty on a host without NVMe. Neither file asks the disk, so no read blocks. */
export async function listNvmeControllers(hostRoot: string): Promise<NvmeController[]> {
  const folder = join(hostRoot, 'sys/class/nvme');
  const listing = new NvmeListing();
  for (const name of namesIn(folder)) {
    for (const path of [`${name}/transport`, `${name}/state`]) {
      // A controller can go at any moment.
      listing.read(`${path}:${await readFile(join(folder, path), 'utf8').catch(() => '')}`);
    }
  }
  return listing.controllers();
}
