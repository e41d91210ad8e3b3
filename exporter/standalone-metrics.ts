import type { StandaloneSnapshot } from '../model/snapshots.ts';
import { FINDING_METRICS } from './finding-metrics.ts';
import type { Metric } from './metric.ts';

/** What the alerts read where there is no controller. */
export const STANDALONE_METRICS: Metric<StandaloneSnapshot>[] = [
  {
    name: 'standalone',
    help: 'Always 1. It tells the alerts that this agent needs no controller.',
    samples: () => [{ value: 1 }],
  },
  ...FINDING_METRICS,
];
