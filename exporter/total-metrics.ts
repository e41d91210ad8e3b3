import type { FleetSnapshot } from '../model/snapshots.ts';
import type { Metric } from './metric.ts';

/** What has happened under this leader. Durations run from stored times, so a restart shortens none. */
export const TOTAL_METRICS: Metric<FleetSnapshot>[] = [
  {
    name: 'holds_total',
    help: 'Holds that have begun.',
    labels: ['reason'],
    samples: ({ totals }) => totals.holdsStarted.all(),
  },
  {
    name: 'gpu_lost_seconds_total',
    help: 'GPU time spent out of service, by the strongest hold. `Cordon` is for good GPUs that idle behind one.',
    labels: ['reason'],
    samples: ({ totals }) => totals.secondsLost.all(),
  },
  {
    name: 'fault_to_taint_seconds',
    help: 'From a finding to the rule or cordon being stored. Grace times and brakes count.',
    distributions: ({ totals }) => totals.faultToTaint.all(),
  },
  {
    name: 'draining_duration_seconds',
    help: "From a GPU's first hold to its last pod's leaving.",
    distributions: ({ totals }) => totals.draining.all(),
  },
  {
    name: 'unavailability_duration_seconds',
    help: "From a GPU's first hold to its return to service or its retirement, by that hold.",
    labels: ['reason'],
    distributions: ({ totals }) => totals.unavailability.all(),
  },
];
