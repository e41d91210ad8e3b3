import type { HostSnapshot } from '../model/snapshots.ts';
import type { Metric } from './metric.ts';

export const MEMORY_AND_DISK_METRICS: Metric<HostSnapshot>[] = [
  {
    name: 'memory_errors_total',
    help: "EDAC's count of `corrected` and `uncorrected` errors in the server's memory. The DIMM is `unknown` where the driver could not tell.",
    labels: ['dimm', 'severity'],
    samples: ({ node: { dimms = [] } }) =>
      dimms.flatMap((dimm) =>
        (['corrected', 'uncorrected'] as const).map((severity) => ({
          labels: { dimm: dimm.label ?? 'unknown', severity },
          value: dimm[severity],
        })),
      ),
  },
  {
    name: 'raid_missing_disks',
    help: 'Disks that a software RAID array lacks, also while it rebuilds them.',
    labels: ['array'],
    samples: ({ node: { raidArrays = [] } }) =>
      raidArrays.map(({ name, missingDisks }) => ({
        labels: { array: name },
        value: missingDisks,
      })),
  },
];
