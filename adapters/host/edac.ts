import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '../../model/limits.ts';
import type { DimmErrors } from '../../model/memory-and-disks.ts';
import { plainLine } from '../../model/text.ts';
import { namesIn } from './kernel-files.ts';

const LINE =
  /^(?:[\w./-]{0,200}\/)?(mc\d{1,4})\/(?:((?:dimm|rank|csrow)\d{1,4})\/)?([\w/]{1,60}):(.*)$/s;
const OF_CONTROLLER = /^([cu]e_count|seconds_since_reset)$/;
/** `csrow` folders are the older layout, with the files of several channels in each. */
const OF_DIMM = /^(?:dimm|(ch\d{1,3}))_(?:dimm_)?(label|[cu]e_count)$/;

type Files = Map<string, string>;

function countIn(files: Files, name: string): number | undefined {
  const text = files.get(name) ?? '';
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

/** Collects counts from lines of `path:value`, as `grep -r . /sys/devices/system/edac/mc` prints them. */
export class EdacListing {
  /** Whether a DIMM has been left out for the limit. */
  isOverfull = false;
  /** By `mc0`, `mc0/dimm3` or `mc0/csrow1/ch0`. */
  readonly #places = new Map<string, Files>();

  /** Returns whether the line is EDAC's. */
  read(line: string): boolean {
    const [, controller, folder, file = '', value = ''] = LINE.exec(line) ?? [];
    if (!controller) return false;
    const [, channel, ofDimm] = OF_DIMM.exec(file) ?? [];
    const name = folder ? ofDimm : OF_CONTROLLER.exec(file)?.[0];
    if (!name) return true;
    const place = [controller, folder, channel].filter(Boolean).join('/');
    if (!this.#places.has(place)) {
      if (this.#places.size < LIMITS.serverParts) this.#places.set(place, new Map());
      else this.isOverfull = true;
    }
    this.#places.get(place)?.set(name, plainLine(value, 120));
    return true;
  }

  /** The ranks of one DIMM share its label. What a controller counts beyond its DIMMs has none. */
  dimms(): DimmErrors[] {
    const byLabel = new Map<string | undefined, DimmErrors>();
    const controllers = new Set([...this.#places.keys()].map((place) => place.split('/')[0] ?? ''));
    for (const dimm of [...controllers].flatMap((controller) => this.#dimmsOf(controller))) {
      const { corrected = 0, uncorrected = 0 } = byLabel.get(dimm.label) ?? {};
      byLabel.set(dimm.label, {
        ...dimm,
        corrected: corrected + dimm.corrected,
        uncorrected: uncorrected + dimm.uncorrected,
      });
    }
    return [...byLabel.values()];
  }

  #dimmsOf(controller: string): DimmErrors[] {
    const own = this.#places.get(controller) ?? new Map<string, string>();
    const hasCount = (files: Files) =>
      (countIn(files, 'ce_count') ?? countIn(files, 'ue_count')) !== undefined;
    const below = [...this.#places].filter(
      ([place, files]) => place.startsWith(`${controller}/`) && hasCount(files),
    );
    // A kernel can show both layouts, with the same errors in each.
    const newer = below.filter(([place]) => !place.includes('csrow'));
    const countsOf = (files: Files) => ({
      corrected: countIn(files, 'ce_count') ?? 0,
      uncorrected: countIn(files, 'ue_count') ?? 0,
      countedForSeconds: countIn(own, 'seconds_since_reset'),
    });
    const dimms = (newer.length > 0 ? newer : below).map(([place, files]) => ({
      label: files.get('label') || place,
      ...countsOf(files),
    }));
    if (!hasCount(own)) return dimms;
    const all = countsOf(own);
    const rest = (kind: 'corrected' | 'uncorrected') =>
      Math.max(all[kind] - dimms.reduce((sum, dimm) => sum + dimm[kind], 0), 0);
    return [...dimms, { ...all, corrected: rest('corrected'), uncorrected: rest('uncorrected') }];
  }
}

/** Empty on a host without EDAC. These files are counts that the kernel keeps, so no read blocks. */
export async function listDimms(hostRoot: string): Promise<DimmErrors[]> {
  const root = join(hostRoot, 'sys/devices/system/edac/mc');
  const listing = new EdacListing();
  const pathsIn = (folder: string, wanted: RegExp) =>
    namesIn(join(root, folder))
      .filter((name) => wanted.test(name))
      .map((name) => join(folder, name));
  const readAll = async (folder: string, wanted: RegExp) => {
    for (const path of pathsIn(folder, wanted))
      listing.read(`${path}:${await readFile(join(root, path), 'utf8')}`);
  };
  for (const controller of pathsIn('.', /^mc\d+$/)) {
    // The totals come first, so that an error meanwhile does not look like one without a DIMM.
    await readAll(controller, OF_CONTROLLER);
    const newer = pathsIn(controller, /^(dimm|rank)\d+$/);
    for (const folder of newer.length > 0 ? newer : pathsIn(controller, /^csrow\d+$/))
      await readAll(folder, OF_DIMM);
  }
  return listing.dimms();
}
