import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import type { RaidArray } from '../../model/memory-and-disks.ts';
import { plainLine } from '../../model/text.ts';

const FRAME = /^(Personalities :|unused devices: )/;
const ARRAY = /^(md[\w-]{1,30}) : (active|inactive|broken)\b(.*)/;
const SIZE = /^\d+ blocks\b/;
const DISKS = /\[(\d{1,4})\/(\d{1,4})\] \[[U_]+\]/;
const MEMBER = /^([\w!-]{1,32})\[\d+\]/;
/** How many disks a level can do without. For RAID 10 that depends on which ones. */
const SPARE_DISKS: Record<string, number> = { raid4: 1, raid5: 1, raid6: 2 };

/** Collects arrays from the lines of `/proc/mdstat`. */
export class Mdstat {
  isOverfull = false;
  /** Without those that are not started, such as the containers of firmware RAID. */
  readonly arrays = new Map<string, RaidArray>();
  #open: { array: RaidArray; level: string } | undefined;

  /** Takes a trimmed line, and returns whether it is of this file. */
  read(line: string): boolean {
    if (this.#open && SIZE.test(line)) {
      const { array, level } = this.#open;
      const [status = '', all = 0, working = 0] = DISKS.exec(line) ?? [];
      array.missingDisks = Math.max(Number(all) - Number(working), 0);
      array.isBroken ||= array.missingDisks > (SPARE_DISKS[level] ?? Math.max(Number(all) - 1, 0));
      array.summary = `${array.summary} ${status}`.trim();
      this.#open = undefined;
      return true;
    }
    const [, name, state, rest = ''] = ARRAY.exec(line) ?? [];
    if (!name) return FRAME.test(line);
    this.#open = undefined;
    const words = rest.split(/\s+/);
    const members = words.filter((word) => MEMBER.test(word));
    const diskOf = (member: string) => MEMBER.exec(member)?.[1] ?? '';
    const isOfFiles =
      members.length > 0 && members.every((member) => /^(loop|nbd|rbd)/.test(member));
    if (state === 'inactive' || isOfFiles) return true;
    if (this.arrays.size >= LIMITS.serverParts) return (this.isOverfull = true);

    const level = words.find((word) => /^(raid\d+|linear)$/.test(word)) ?? '';
    const failedDisks = members.filter((member) => member.includes('(F)')).map(diskOf);
    const hasNoCopy = level === 'raid0' || level === 'linear';
    const array = {
      name,
      isBroken: state === 'broken' || (hasNoCopy && failedDisks.length > 0),
      missingDisks: 0,
      failedDisks,
      summary: plainLine(line, 300),
    };
    this.arrays.set(name, array);
    this.#open = { array, level };
    return true;
  }
}

/** Empty on a host without software RAID. */
export async function listRaidArrays(hostRoot: string): Promise<RaidArray[]> {
  const text = await readFile(join(hostRoot, 'proc/mdstat'), 'utf8').catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT') return '';
    throw error;
  });
  const mdstat = new Mdstat();
  for (const line of text.split('\n')) mdstat.read(line.trim());
  return [...mdstat.arrays.values()];
}
