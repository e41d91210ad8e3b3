// The files that are read of a GPU, each by name. Others do harm: a read of `xgmi_error` clears it,
// and a read of debugfs can reset the hive.
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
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
];
const BAD_PAGES = 'ras/gpu_vram_bad_pages';

export interface GpuFiles {
  /** By the file's own name, without its folder. One that is absent has no entry. */
  lines: Map<string, string[]>;
  /** It has live values, and gives none of them. */
  isRefused: boolean;
  /** The driver says so in place of its counts. */
  isInReset: boolean;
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
  const files = [...live, ...below('ras', COUNT_FILE), ...OTHER_FILES, BAD_PAGES, linkSpeed];

  const lines = new Map<string, string[]>();
  if (existsSync(join(folder, BAD_PAGES))) lines.set(basename(BAD_PAGES), []);
  for (const line of await readKernelFiles(folder, files)) {
    const file = files.find((file) => line.startsWith(`${file}:`));
    if (!file) continue;
    const ofFile = lines.get(basename(file)) ?? [];
    ofFile.push(line.slice(file.length + 1).trim());
    lines.set(basename(file), ofFile);
  }
  // Alone, a `unique_id` that gives nothing may just be empty.
  const hasLiveFiles = live.some((file) => file !== 'unique_id');
  return {
    lines,
    isRefused: hasLiveFiles && !live.some((file) => lines.has(basename(file))),
    isInReset: [...lines.values()].some(([first]) => first === 'Query currently inaccessible'),
  };
}

/** The id and the limits can still be read when the firmware has died. */
export function hasSensors({ lines }: GpuFiles): boolean {
  return [...lines.keys()].some((file) => /^(temp\d_input|gpu_busy_percent)$/.test(file));
}
