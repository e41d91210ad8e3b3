// What is read of each GPU.
import { countLinks, type LinkErrors } from '../model/readings.ts';
import { asNumber, byLabel } from './metric.ts';
import { measured, perGpu } from './per-gpu.ts';

/** A series for each link would be hundreds on every node. A finding names the link. */
function sumOverLinks(errors: LinkErrors = {}): Record<string, number> {
  const sums: Record<string, number> = {};
  for (const [kind, count] of Object.values(errors).flatMap((ofLink) => Object.entries(ofLink)))
    sums[kind] = (sums[kind] ?? 0) + count;
  return sums;
}

export const READING_METRICS = [
  measured(
    'gpu_temperature_celsius',
    'Core temperature.',
    ({ temperature }) => temperature?.coreCelsius,
  ),
  measured('gpu_power_watts', 'Power draw.', ({ usage }) => usage?.powerWatts),
  measured(
    'gpu_utilization_ratio',
    'Share of the time in which a kernel ran.',
    ({ usage }) => usage?.utilizationRatio,
  ),
  measured('gpu_memory_used_bytes', 'Memory in use.', ({ usage }) => usage?.memoryUsedBytes),
  measured('gpu_memory_size_bytes', 'Memory installed.', ({ usage }) => usage?.memoryTotalBytes),
  measured(
    'gpu_ecc_corrected_errors_total',
    "Corrected ECC errors since the last reset, or since the driver's load where a reset keeps the count.",
    ({ memory, errorCounts }) => memory?.corrected ?? errorCounts?.corrected,
  ),
  measured(
    'gpu_ecc_uncorrected_errors_total',
    "Uncorrected ECC errors since the last reset, or since the driver's load where a reset keeps the count.",
    ({ memory, errorCounts }) => memory?.uncorrected?.value ?? errorCounts?.uncorrected,
  ),
  perGpu(
    'gpu_bad_pages',
    'Bad memory pages in its lifetime, where the driver lists them. Read in the background.',
    ['state'],
    ({ readings }) => byLabel('state', { ...readings.badPages }),
  ),
  measured(
    'gpu_xgmi_errors_total',
    "Corrected errors on all xGMI links since the driver's load.",
    ({ errorCounts }) => errorCounts?.correctedOnLinks,
  ),
  perGpu(
    'gpu_remapped_rows',
    'Memory rows remapped in its lifetime. Read in the background.',
    ['cause'],
    ({ readings }) => byLabel('cause', readings.memory?.remappedRows),
  ),
  measured(
    'gpu_memory_temperature_celsius',
    'Memory temperature.',
    ({ temperature }) => temperature?.memoryCelsius,
  ),
  measured(
    'gpu_temperature_headroom_celsius',
    'Degrees left below the highest operating temperature.',
    ({ temperature }) => temperature?.headroomCelsius,
  ),
  perGpu(
    'gpu_slowdown',
    '1 while this cause keeps the clocks down, however briefly.',
    ['cause'],
    ({ readings }) =>
      Object.entries(readings.slowdowns ?? {}).map(([cause, isActive]) => ({
        labels: { cause },
        value: asNumber(isActive?.value),
      })),
  ),
  perGpu('gpu_mig_enabled', '1 while the GPU is in MIG mode.', [], ({ readings }) => [
    { value: asNumber(readings.mig?.isEnabled) },
  ]),
  measured(
    'gpu_pcie_link_width_lanes',
    'Lanes of the PCIe link.',
    ({ pcieWidth }) => pcieWidth?.lanes,
  ),
  measured(
    'gpu_pcie_link_generation',
    'Generation of the PCIe link. It drops when the GPU idles.',
    ({ pcieSpeed }) => pcieSpeed?.generation,
  ),
  perGpu('gpu_pcie_errors_total', 'AER errors since the boot.', ['severity'], ({ readings }) =>
    byLabel('severity', readings.pcieErrors),
  ),
  perGpu('gpu_nvlinks', 'NVLinks that nvidia-smi lists.', ['state'], ({ readings }) =>
    byLabel('state', readings.nvlinks && countLinks(readings.nvlinks)),
  ),
  measured('gpu_sm_clock_hertz', 'Clock speed of the SMs.', ({ clocks }) => clocks?.smHertz),
  measured(
    'gpu_memory_clock_hertz',
    'Clock speed of the memory.',
    ({ clocks }) => clocks?.memoryHertz,
  ),
  measured(
    'gpu_power_limit_watts',
    'The power limit in force.',
    ({ usage }) => usage?.powerLimitWatts,
  ),
  measured(
    'gpu_memory_utilization_ratio',
    'Share of the time in which memory was read or written.',
    ({ usage }) => usage?.memoryUtilizationRatio,
  ),
  measured(
    'gpu_encoder_utilization_ratio',
    'Share of the time in which the video encoders ran.',
    ({ usage }) => usage?.encoderUtilizationRatio,
  ),
  measured(
    'gpu_decoder_utilization_ratio',
    'Share of the time in which the video decoders ran.',
    ({ usage }) => usage?.decoderUtilizationRatio,
  ),
  perGpu(
    'gpu_slowdown_seconds_total',
    'Time for which this cause has kept the clocks down. Older drivers do not count it.',
    ['cause'],
    ({ readings }) => byLabel('cause', readings.slowdownSeconds),
  ),
  measured(
    'gpu_pcie_replays_total',
    'Packets that the PCIe link has sent again since the last reset.',
    ({ pcieReplays }) => pcieReplays?.count,
  ),
  perGpu(
    'gpu_nvlink_errors_total',
    'Errors on all NVLinks since the last reset.',
    ['kind'],
    ({ readings }) => byLabel('kind', sumOverLinks(readings.nvlinkErrors)),
  ),
  measured(
    'gpu_nvlink_sent_bytes_total',
    'Data sent over all NVLinks.',
    ({ nvlinkTraffic }) => nvlinkTraffic?.sentBytes,
  ),
  measured(
    'gpu_nvlink_received_bytes_total',
    'Data received over all NVLinks.',
    ({ nvlinkTraffic }) => nvlinkTraffic?.receivedBytes,
  ),
];
