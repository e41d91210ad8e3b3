// dcgm-exporter's default metrics, with its names, labels and units, for `--dcgm-metrics`.
import type { Finding } from '../model/finding.ts';
import type { GpuReadings } from '../model/readings.ts';
import type { GpuSnapshot, HostSnapshot } from '../model/snapshots.ts';
import { XID_MEANINGS } from '../model/xid-catalog.ts';
import { asNumber, type Metric, type Sample } from './metric.ts';
import { POD_LABELS, soleUser } from './per-gpu.ts';

const GPU_LABELS = [
  ...['gpu', 'UUID', 'pci_bus_id', 'device', 'modelName'],
  ...['Hostname', 'hostname', 'DCGM_FI_DRIVER_VERSION'],
];

type Value = number | undefined;
const scaled = (scale: (value: number) => number) => (value: Value) =>
  value === undefined ? undefined : scale(value);
const megahertz = scaled((hertz) => hertz / 1e6);
const mebibytes = scaled((bytes) => bytes / 2 ** 20);
const percent = scaled((ratio) => Math.round(ratio * 100));

type Row = [name: string, help: string, valueOf: (readings: Partial<GpuReadings>) => Value];

const GAUGES: Row[] = [
  ['SM_CLOCK', 'SM clock, in MHz.', ({ clocks }) => megahertz(clocks?.smHertz)],
  ['MEM_CLOCK', 'Memory clock, in MHz.', ({ clocks }) => megahertz(clocks?.memoryHertz)],
  ['GPU_TEMP', 'Core temperature, in °C.', ({ temperature }) => temperature?.coreCelsius],
  ['MEMORY_TEMP', 'Memory temperature, in °C.', ({ temperature }) => temperature?.memoryCelsius],
  ['POWER_USAGE', 'Power draw, in W.', ({ usage }) => usage?.powerWatts],
  ['GPU_UTIL', 'Utilisation, in %.', ({ usage }) => percent(usage?.utilizationRatio)],
  [
    'MEM_COPY_UTIL',
    'Memory utilisation, in %.',
    ({ usage }) => percent(usage?.memoryUtilizationRatio),
  ],
  [
    'ENC_UTIL',
    'Encoder utilisation, in %.',
    ({ usage }) => percent(usage?.encoderUtilizationRatio),
  ],
  [
    'DEC_UTIL',
    'Decoder utilisation, in %.',
    ({ usage }) => percent(usage?.decoderUtilizationRatio),
  ],
  ['FB_USED', 'Memory in use, in MiB.', ({ usage }) => mebibytes(usage?.memoryUsedBytes)],
  ['FB_FREE', 'Free memory, in MiB.', ({ usage }) => mebibytes(usage?.memoryFreeBytes)],
  [
    'FB_RESERVED',
    'Memory that the driver keeps, in MiB.',
    ({ usage }) => mebibytes(usage?.memoryReservedBytes),
  ],
  [
    'ROW_REMAP_FAILURE',
    '1 if a row remapping has failed.',
    ({ memory }) => asNumber(memory?.remapFailed?.value),
  ],
  [
    'VGPU_LICENSE_STATUS',
    '1 if the vGPU has a licence. Only in a vGPU guest.',
    ({ licence }) => asNumber(licence?.isLicensed?.value),
  ],
];

const COUNTERS: Row[] = [
  [
    'CORRECTABLE_REMAPPED_ROWS',
    'Rows remapped for correctable errors.',
    ({ memory }) => memory?.remappedRows?.correctable,
  ],
  [
    'UNCORRECTABLE_REMAPPED_ROWS',
    'Rows remapped for uncorrectable errors.',
    ({ memory }) => memory?.remappedRows?.uncorrectable,
  ],
  ['PCIE_REPLAY_COUNTER', 'PCIe replays.', ({ pcieReplays }) => pcieReplays?.count],
  [
    'NVLINK_BANDWIDTH_TOTAL',
    'NVLink traffic in both directions, in MiB/s. As in dcgm-exporter, it is a rate in spite of its type.',
    ({ nvlinkTraffic }) => mebibytes(nvlinkTraffic?.bytesPerSecond),
  ],
];

/** Nothing for a GPU that nvidia-smi cannot read, since only that gives its number. */
function labelsOf(gpu: GpuSnapshot, hostname: string): Sample['labels'] {
  const { index, version = '' } = gpu.readings.driver ?? {};
  if (index === undefined) return undefined;
  return {
    gpu: index,
    UUID: gpu.uuid,
    pci_bus_id: gpu.pciAddress.toUpperCase().padStart('00000000:00:00.0'.length, '0'),
    device: `nvidia${index}`,
    modelName: gpu.model ?? '',
    // Its releases differ in how they spell this one.
    Hostname: hostname,
    hostname,
    DCGM_FI_DRIVER_VERSION: version,
    ...soleUser(gpu),
  };
}

function lastXid({ findings }: GpuSnapshot, node: HostSnapshot): Sample {
  const placeOf = ({ sequence = 0 }: Finding) => sequence;
  const { xid = 0 } =
    findings
      .filter(({ xid, historic }) => xid !== undefined && !historic)
      .sort((a, b) => placeOf(b) - placeOf(a))[0] ?? {};
  const isUnseen = node.findings.some(({ reason }) => reason === 'KernelLogUnreadable');
  return {
    labels: { err_code: xid, err_msg: xid ? (XID_MEANINGS[xid] ?? 'Unknown Error') : 'No Error' },
    value: xid === 0 && isUnseen ? undefined : xid,
  };
}

export function dcgmMetrics(hostname: string): Metric<HostSnapshot>[] {
  const samplesBy =
    (sampleOf: (gpu: GpuSnapshot, node: HostSnapshot) => Sample) => (node: HostSnapshot) =>
      node.gpus.flatMap((gpu) => {
        const ofGpu = labelsOf(gpu, hostname);
        const { labels, value } = sampleOf(gpu, node);
        return ofGpu ? [{ labels: { ...ofGpu, ...labels }, value }] : [];
      });
  const metricOf = (type: 'gauge' | 'counter', [name, help, valueOf]: Row) => ({
    ...{ prefix: 'DCGM_FI_DEV_', name, type, help },
    labels: [...GPU_LABELS, ...POD_LABELS],
    samples: samplesBy(({ readings }) => ({ value: valueOf(readings) })),
  });
  return [
    ...GAUGES.map((row) => metricOf('gauge', row)),
    ...COUNTERS.map((row) => metricOf('counter', row)),
    {
      prefix: 'DCGM_FI_DEV_',
      name: 'XID_ERRORS',
      help: "The code of the last Xid among the GPU's findings, or 0.",
      labels: [...GPU_LABELS, ...POD_LABELS, 'err_code', 'err_msg'],
      samples: samplesBy(lastXid),
    },
  ];
}
