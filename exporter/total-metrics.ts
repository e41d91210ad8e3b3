import type { FleetSnapshot } from '../model/snapshots.ts';
import { TOTALS } from '../model/totals.ts';
import type { Metric } from './metric.ts';

/** What has happened under this leader. Durations run from stored times, so a restart shortens none. */
export const TOTAL_METRICS: Metric<FleetSnapshot>[] = [
  { ...TOTALS.holdsStarted, total: ({ totals }) => totals.holdsStarted },
  { ...TOTALS.secondsLost, total: ({ totals }) => totals.secondsLost },
  { ...TOTALS.faultToTaint, total: ({ totals }) => totals.faultToTaint },
  { ...TOTALS.draining, total: ({ totals }) => totals.draining },
  { ...TOTALS.unavailability, total: ({ totals }) => totals.unavailability },
];
