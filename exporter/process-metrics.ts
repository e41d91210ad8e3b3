import { clock } from '../model/clock.ts';
import type { CollectorStats, ProcessSnapshot } from '../model/snapshots.ts';
import { SECOND } from '../model/time.ts';
import type { Metric } from './metric.ts';

function perCollector(
  name: string,
  field: Exclude<keyof CollectorStats, 'name'>,
  help: string,
): Metric<ProcessSnapshot> {
  return {
    name,
    help,
    labels: ['collector'],
    samples: ({ collectors }) =>
      collectors.map((stats) => ({ labels: { collector: stats.name }, value: stats[field] })),
  };
}

export const PROCESS_METRICS: Metric<ProcessSnapshot>[] = [
  perCollector('collections_total', 'attempts', 'Background readings that have ended.'),
  perCollector('collection_failures_total', 'failures', 'Background readings that gave no result.'),
  perCollector(
    'collection_duration_seconds',
    'lastDurationSeconds',
    'How long the last reading took.',
  ),
  perCollector(
    'collection_last_success_timestamp_seconds',
    'lastSuccessSeconds',
    'When a reading last gave a result.',
  ),
  {
    name: 'cache_fresh',
    help: '1 while the watch keeps this cache in sync. Work that needs the cache waits while it is 0.',
    labels: ['resource'],
    samples: ({ caches }) =>
      caches.map(({ resource, fresh }) => ({ labels: { resource }, value: Number(fresh) })),
  },
  {
    name: 'cache_age_seconds',
    help: 'Time since the API server last showed a sign of life on this watch.',
    labels: ['resource'],
    samples: ({ caches }) =>
      caches.map(({ resource, ageSeconds }) => ({ labels: { resource }, value: ageSeconds })),
  },
  {
    name: 'queue_depth',
    help: 'Keys that wait to be reconciled.',
    labels: ['queue'],
    samples: ({ queues }) =>
      queues.map(({ name, depth }) => ({ labels: { queue: name }, value: depth })),
  },
  {
    name: 'reconcile_failures_total',
    help: 'Reconciles that ended in an error other than a conflict.',
    labels: ['queue'],
    samples: ({ queues }) =>
      queues.map(({ name, failures }) => ({ labels: { queue: name }, value: failures })),
  },
  {
    name: 'clock_offset_seconds',
    help: "How far the host's clock is ahead of the API server's, to about a second. Past 2, gpuwarden uses the API server's clock.",
    samples: () => [{ value: clock.hostOffsetMs && clock.hostOffsetMs / SECOND }],
  },
  {
    name: 'leader',
    help: '1 on the controller that acts, 0 on a standby.',
    samples: ({ leader }) => [{ value: leader === undefined ? undefined : Number(leader) }],
  },
];
