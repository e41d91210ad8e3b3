// The files in which Linux shows a server's memory and disks.
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import type { HostTree } from './host-tree.ts';

export interface Dimm {
  label: string;
  corrected?: number;
  uncorrected?: number;
}

/** One memory controller. As on most kernels, it shows each error in both of EDAC's layouts. */
export function writeDimms(tree: HostTree, dimms: Dimm[], uptimeSeconds = 30 * 86_400): void {
  const write = (path: string, value: string | number) =>
    tree.write(`sys/devices/system/edac/mc/mc0/${path}`, `${value}\n`);
  for (const [place, { label, corrected = 0, uncorrected = 0 }] of dimms.entries()) {
    write(`dimm${place}/dimm_label`, label);
    write(`dimm${place}/dimm_ce_count`, corrected);
    write(`dimm${place}/dimm_ue_count`, uncorrected);
    write(`dimm${place}/size`, 65536);
    write(`csrow0/ch${place}_dimm_label`, label);
    write(`csrow0/ch${place}_ce_count`, corrected);
  }
  const sum = (kind: 'corrected' | 'uncorrected') =>
    dimms.reduce((total, dimm) => total + (dimm[kind] ?? 0), 0);
  for (const folder of ['', 'csrow0/']) {
    write(`${folder}ce_count`, sum('corrected'));
    write(`${folder}ue_count`, sum('uncorrected'));
  }
  write('seconds_since_reset', uptimeSeconds);
}

export interface BlockDevice {
  /** Its parent's folder below `/sys/devices`. */
  parent?: string;
  /** The devices that it is made of. */
  slaves?: string[];
  number?: string;
}

export function addBlockDevice(tree: HostTree, name: string, device: BlockDevice = {}): void {
  const { parent = 'virtual', slaves = [], number = '8:0' } = device;
  const folder = `sys/devices/${parent}/block/${name}`;
  tree.write(`${folder}/dev`, `${number}\n`);
  for (const slave of slaves)
    mkdirSync(tree.path(`${folder}/slaves/${slave}`), { recursive: true });
  const link = tree.path(`sys/class/block/${name}`);
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(relative(dirname(link), tree.path(folder)), link);
}
