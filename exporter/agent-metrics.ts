import { healthOf, type Finding } from '../model/finding.ts';
import { HEALTHS } from '../model/health.ts';
import type { GpuSnapshot, HostSnapshot } from '../model/snapshots.ts';
import { FAN_AND_POWER_METRICS } from './fan-and-power-metrics.ts';
import { MEMORY_AND_DISK_METRICS } from './memory-and-disk-metrics.ts';
import { asNumber, epochSeconds, type Metric, type Sample } from './metric.ts';
import { NETWORK_METRICS } from './network-metrics.ts';
import { perGpu, POD_LABELS, podLabels } from './per-gpu.ts';
import { READING_METRICS } from './reading-metrics.ts';

const byReason = (findings: Finding[]): Sample[] =>
  [...new Set(findings.map(({ reason }) => reason))].map((reason) => ({
    labels: { reason },
    value: 1,
  }));

/** The time is stored with the finding, so no restart makes an old Xid look new. */
function latestXids({ findings }: GpuSnapshot): Sample[] {
  const latest = new Map<number, number>();
  for (const { xid, lastSeen, since, historic } of findings) {
    if (xid === undefined || historic) continue;
    latest.set(xid, Math.max(latest.get(xid) ?? 0, epochSeconds(lastSeen ?? since)));
  }
  return [...latest].map(([code, value]) => ({ labels: { code }, value }));
}

export const AGENT_METRICS: Metric<HostSnapshot>[] = [
  perGpu(
    'gpu_info',
    'Where the GPU is and what it is. Always 1.',
    ['pci_address', 'vendor', 'model', 'minor'],
    ({ pciAddress, vendor, model = '', minor = '' }) => [
      { labels: { pci_address: pciAddress, vendor, model, minor }, value: 1 },
    ],
  ),
  perGpu(
    'gpu_health',
    "1 for the GPU's health as its own node sees it, 0 for the other values.",
    ['health'],
    (gpu) =>
      HEALTHS.map((health) => ({
        labels: { health },
        value: Number(health === healthOf(gpu.findings)),
      })),
  ),
  perGpu(
    'gpu_pod_info',
    '1 for each pod that the GPU is allocated to.',
    POD_LABELS,
    ({ pods = [] }) => pods.map((pod) => ({ labels: podLabels(pod), value: 1 })),
  ),
  perGpu('gpu_finding', '1 for each reason among the findings on the GPU.', ['reason'], (gpu) =>
    byReason(gpu.findings),
  ),
  perGpu(
    'gpu_xid_total',
    'Xid lines that this agent has read from the kernel log. A series begins with its first line, which `increase()` misses.',
    ['code'],
    (gpu) => [...gpu.xidCounts].map(([code, value]) => ({ labels: { code }, value })),
  ),
  perGpu(
    'gpu_xid_timestamp_seconds',
    'When each Xid among the findings was last read. Those from before gpuwarden first saw the node are left out.',
    ['code'],
    latestXids,
  ),
  perGpu(
    'gpu_holders',
    'Processes that have the GPU open, up to 16 in all. `gpuwarden_holder_scan_timestamp_seconds` says how fresh it is.',
    ['kind'],
    ({ holders }) =>
      ['Workload', 'System'].map((kind) => ({
        labels: { kind },
        value: holders?.filter((holder) => holder.kind === kind).length,
      })),
  ),
  {
    name: 'holder_scan_timestamp_seconds',
    help: 'Every process has been searched for open GPUs since this time. New processes are searched in each scan.',
    samples: ({ holdersCompleteAt }) => [{ value: holdersCompleteAt && holdersCompleteAt / 1000 }],
  },
  ...READING_METRICS,
  ...NETWORK_METRICS,
  ...FAN_AND_POWER_METRICS,
  {
    name: 'source_observed',
    help: '1 for each source about the server that this host has, 0 for one that it lacks, as in a virtual machine.',
    labels: ['collector'],
    samples: ({ sources }) =>
      sources.map(({ name, isObserved }) => ({
        labels: { collector: name },
        value: asNumber(isObserved),
      })),
  },
  ...MEMORY_AND_DISK_METRICS,
  {
    name: 'check_success',
    help: '1 if the check last ran well on every GPU. 0 if it threw, or its source hangs or fails. Finding a fault is a success.',
    labels: ['check'],
    samples: ({ checks }) =>
      checks.map(({ name, isSuccess }) => ({ labels: { check: name }, value: Number(isSuccess) })),
  },
  {
    name: 'check_duration_seconds',
    help: "How long the check's last run took, over all GPUs. The time to read its source is the collector's.",
    labels: ['check'],
    samples: ({ checks }) =>
      checks.map(({ name, durationSeconds }) => ({
        labels: { check: name },
        value: durationSeconds,
      })),
  },
  {
    name: 'custom_check_status',
    help: "1 for the result of each custom check's last run, 0 for the other results.",
    labels: ['check', 'status'],
    samples: ({ customChecks }) =>
      customChecks.flatMap((run) =>
        ['pass', 'fail', 'error'].map((status) => ({
          labels: { check: run.name, status },
          value: Number(status === run.status),
        })),
      ),
  },
  {
    name: 'custom_check_last_run_timestamp_seconds',
    help: "When each custom check's last run ended.",
    labels: ['check'],
    samples: ({ customChecks }) =>
      customChecks.map(({ name, endedAt }) => ({ labels: { check: name }, value: endedAt / 1000 })),
  },
  {
    name: 'driver_upgrade_start_timestamp_seconds',
    help: "Since when the GPU Operator has been upgrading this node's driver.",
    samples: ({ findings }) =>
      findings
        .filter(({ reason }) => reason === 'DriverUpgrade')
        .map(({ since }) => ({ value: epochSeconds(since) })),
  },
  {
    name: 'unnamed_gpu',
    help: '1 for each GPU whose UUID the driver has never given. It has no Gpu object, and cannot be held.',
    labels: ['pci_address', 'health'],
    samples: ({ unnamed }) =>
      unnamed.map(({ pciAddress, findings }) => ({
        labels: { pci_address: pciAddress, health: healthOf(findings) },
        value: 1,
      })),
  },
  {
    name: 'node_finding',
    help: '1 for each reason among the findings on the node as a whole.',
    labels: ['reason'],
    samples: ({ findings }) => byReason(findings),
  },
  {
    name: 'unreadable_processes',
    help: 'Processes whose open files the last scan could not read.',
    samples: ({ unreadableProcesses }) => [{ value: unreadableProcesses }],
  },
  {
    name: 'kernel_records_lost_total',
    help: 'Kernel log records that were overwritten before they were read.',
    samples: ({ kernelRecordsLost }) => [{ value: kernelRecordsLost }],
  },
  {
    name: 'kernel_records_unrecognised_total',
    help: "Error lines of the GPUs' driver that no rule understands, since the agent started.",
    samples: ({ unrecognisedDriverLines }) => [{ value: unrecognisedDriverLines }],
  },
];
