// The files that are read of a GPU, each by name. Others do harm: a read of `xgmi_error` clears it,
// and a read of debugfs can reset the hive.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { namesIn, readKernelFiles } from '../../../adapters/host/kernel-files.ts';
import { AMD_PCI_LAYOUT } from '../pci.ts';

/** Captures the block. Some drivers have the second form. */
export const COUNT_FILE = /^(?:(\w+)_err_count|aca_(\w+))$/;
const SENSOR_FILE = /^(temp[123]_(input|crit)|power1_(average|input|cap)|freq[12]_input)$/;
/** The driver refuses these during a reset, as it does the sensors. */
const LIVE_FILES = ['unique_id', 'gpu_busy_percent', 'mem_busy_percent'];
const OTHER_FILES = [
  'product_name',
  'serial_number',
  'vbios_version',
  'current_compute_partition',
  'current_memory_partition',
  'mem_info_vram_total',
  'mem_info_vram_used',
  'pcie_replay_count',
  'ras/gpu_vram_bad_pages',
];

export interface GpuFiles {
  /** By the file's own name, without its folder. One that is absent, empty or refused is left out. */
  lines: Map<string, string[]>;
  isRefused: boolean;
}

/** Can block on a driver that is stuck. */
export async function readGpuFiles(folder: string): Promise<GpuFiles> {
  const below = (parent: string, wanted: RegExp) =>
    namesIn(join(folder, parent))
      .filter((name) => wanted.test(name))
      .map((name) => `${parent}/${name}`);
  const live = [
    ...LIVE_FILES.filter((file) => existsSync(join(folder, file))),
    ...below('hwmon', /^hwmon\d+$/).flatMap((chip) => below(chip, SENSOR_FILE)),
  ];
  const linkSpeed = join(AMD_PCI_LAYOUT.linkFolder(folder), 'current_link_speed');
  const files = [...live, ...below('ras', COUNT_FILE), ...OTHER_FILES, linkSpeed];

  const lines = new Map<string, string[]>();
  let hasLiveValue = false;
  let isInaccessible = false;
  for (const line of await readKernelFiles(folder, files)) {
    const file = files.find((file) => line.startsWith(`${file}:`));
    if (!file) continue;
    const [name, text] = [file.replace(/.*\//, ''), line.slice(file.length + 1).trim()];
    lines.set(name, [...(lines.get(name) ?? []), text]);
    hasLiveValue ||= live.includes(file);
    isInaccessible ||= text === 'Query currently inaccessible';
  }
  return { lines, isRefused: isInaccessible || (live.length > 0 && !hasLiveValue) };
}
