// A GPU's files in sysfs, turned into readings.
import type { BadPagesReading, ReadGpu, TemperatureReading } from '../../../model/readings.ts';
import { plainLine } from '../../../model/text.ts';
import { COUNT_FILE, type GpuFiles } from './gpu-files.ts';

/** Of each PCIe generation. */
const GIGATRANSFERS = [2.5, 5, 8, 16, 32, 64];
const FOR_SERVICE = [
  'serial_number',
  'vbios_version',
  'current_compute_partition',
  'current_memory_partition',
];

type NumberIn = (file: string, perUnit?: number) => number | undefined;

/** `version` is the driver's. The one in the kernel's own tree has none. */
export function readGpu(
  { lines }: GpuFiles,
  version: string | undefined,
  kernelRelease: string | undefined,
): ReadGpu {
  const text = (file: string) => plainLine(lines.get(file)?.[0] ?? '', 80) || undefined;
  const number: NumberIn = (file, perUnit = 1) =>
    /^-?\d+$/.test(text(file) ?? '') ? Number(text(file)) / perUnit : undefined;
  const [used, total] = [number('mem_info_vram_used'), number('mem_info_vram_total')];
  const generation = GIGATRANSFERS.indexOf(parseFloat(text('current_link_speed') ?? '')) + 1;
  const pages = lines.get('gpu_vram_bad_pages');
  const badPages = pages && badPagesIn(pages, version ?? kernelRelease);
  return {
    model: text('product_name'),
    serial: text('serial_number'),
    showsHealth: true,
    readings: {
      badPages,
      temperature: temperatureOf(number),
      usage: {
        powerWatts: number('power1_average', 1e6) ?? number('power1_input', 1e6),
        powerLimitWatts: number('power1_cap', 1e6),
        utilizationRatio: number('gpu_busy_percent', 100),
        memoryUtilizationRatio: number('mem_busy_percent', 100),
        memoryUsedBytes: used,
        memoryFreeBytes: total && used !== undefined ? total - used : undefined,
        memoryTotalBytes: total,
        isAwake: true,
      },
      clocks: { smHertz: number('freq1_input'), memoryHertz: number('freq2_input') },
      pcieSpeed: { generation: generation || undefined },
      pcieReplays: { count: number('pcie_replay_count') },
      driver: { version, isPersistent: false },
      serviceRecord: {
        ...(version && { driver_version: version }),
        ...serviceRecordOf(lines),
        ...(badPages && {
          gpu_vram_bad_pages: `${badPages.retired} retired, ${badPages.pending} pending, ${badPages.failed} failed`,
        }),
      },
    },
  };
}

/** The junction is the hottest spot, and the one that the GPU throttles by. An MI300 has no edge sensor. */
function temperatureOf(number: NumberIn): TemperatureReading {
  const core = number('temp2_input') === undefined ? 'temp1' : 'temp2';
  const [celsius, limit] = [number(`${core}_input`, 1000), number(`${core}_crit`, 1000)];
  return {
    coreCelsius: celsius,
    coreLimitCelsius: limit,
    memoryCelsius: number('temp3_input', 1000),
    memoryLimitCelsius: number('temp3_crit', 1000),
    headroomCelsius: limit && celsius !== undefined ? limit - celsius : undefined,
  };
}

function badPagesIn(lines: string[], version = ''): BadPagesReading {
  const count = (state: string) => lines.filter((line) => line.endsWith(` : ${state}`)).length;
  const [retired, pending, failed] = [count('R'), count('P'), count('F')];
  // Older drivers look a page up at the wrong address, and so mark every retired one F.
  const marksAllFailed = /^([45]\.|6\.\d\b)/.test(version) && retired + pending === 0;
  return marksAllFailed ? { retired: failed, pending, failed: 0 } : { retired, pending, failed };
}

function serviceRecordOf(files: GpuFiles['lines']): Record<string, string> {
  const hasErrors = (file: string, lines: string[]) =>
    COUNT_FILE.test(file) && lines.some((line) => !line.endsWith(': 0'));
  return Object.fromEntries(
    [...files]
      .filter(([file, lines]) => FOR_SERVICE.includes(file) || hasErrors(file, lines))
      .map(([file, lines]) => [file, plainLine(lines.join(', '), 80)]),
  );
}
