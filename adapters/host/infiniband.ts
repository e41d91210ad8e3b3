import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '../../model/limits.ts';
import type { InfinibandPort } from '../../model/readings.ts';
import { plainLine } from '../../model/text.ts';
import { readKernelFiles } from './kernel-files.ts';

const PORT_FILES = ['state', 'phys_state', 'rate', 'link_layer', 'counters/link_downed'];
const PORT_LINE = /^(?:[\w./:-]*\/)?([\w.-]+)\/ports\/(\d+)\/([\w/]+): *(.*)$/s;

/** Collects ports from lines of `path:value`, as `grep -r . /sys/class/infiniband/` prints them. */
export class PortListing {
  /** Whether a port has been left out for the limit. */
  isOverfull = false;
  readonly #ports = new Map<string, Map<string, string>>();

  /** Returns whether the line is about a port. */
  read(line: string): boolean {
    if (!line.includes('/ports/')) return false;
    const [, device, number, file = '', value = ''] = PORT_LINE.exec(line) ?? [];
    if (!device) return false;
    const name = `${device}/${number}`;
    if (!this.#ports.has(name)) {
      if (this.#ports.size < LIMITS.savedPorts) this.#ports.set(name, new Map());
      else this.isOverfull = true;
    }
    if (PORT_FILES.includes(file)) this.#ports.get(name)?.set(file, plainLine(value, 60));
    return true;
  }

  /** Without Ethernet ports, and those whose state could not be read. */
  ports(): InfinibandPort[] {
    return [...this.#ports].flatMap(([name, files]) => {
      const word = (file: string) => files.get(file)?.replace(/^\d+: /, '');
      const whole = (file: string) => {
        const value = parseInt(files.get(file) ?? '', 10);
        return Number.isSafeInteger(value) ? value : undefined;
      };
      const state = word('state');
      if (!state || files.get('link_layer') === 'Ethernet') return [];
      return {
        name,
        state: [state, word('phys_state')].filter(Boolean).join(', '),
        isActive: /^active/i.test(state),
        gigabits: whole('rate'),
        linkLosses: whole('counters/link_downed'),
      };
    });
  }
}

/** Empty on a host without InfiniBand. Can block on an adapter whose firmware is stuck. */
export async function listInfinibandPorts(hostRoot: string): Promise<InfinibandPort[]> {
  const folder = join(hostRoot, 'sys/class/infiniband');
  const namesIn = (path: string) => readdir(join(folder, path)).catch(() => []);
  const files: string[] = [];
  for (const device of await namesIn('.')) {
    // Virtual functions come and go with pods, and share their parent's link.
    if (existsSync(join(folder, device, 'device/physfn'))) continue;
    for (const port of await namesIn(`${device}/ports`)) {
      files.push(...PORT_FILES.map((file) => `${device}/ports/${port}/${file}`));
    }
  }
  const listing = new PortListing();
  for (const line of await readKernelFiles(folder, files)) listing.read(line);
  return listing.ports();
}
