import type { StandaloneSnapshot } from '../model/snapshots.ts';
import { HOLD_METRICS } from './hold-metrics.ts';
import { asNumber, byLabel, type Metric } from './metric.ts';

export const SLURM_METRICS: Metric<StandaloneSnapshot>[] = [
  ...HOLD_METRICS,
  {
    name: 'slurm_up',
    help: '1 if the last use of scontrol worked.',
    samples: ({ slurm }) => [{ value: asNumber(slurm?.isUp) }],
  },
  {
    name: 'slurm_drained',
    help: '1 while the node is drained by gpuwarden, or drained or down for another reason.',
    labels: ['by'],
    samples: ({ slurm }) =>
      slurm?.drainedBy
        ? byLabel('by', {
            gpuwarden: slurm.drainedBy === 'gpuwarden',
            other: slurm.drainedBy === 'other',
          })
        : [],
  },
];
