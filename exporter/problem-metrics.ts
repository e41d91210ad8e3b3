import { holdsInForce } from '../model/resources/gpu.ts';
import type { FleetSnapshot } from '../model/snapshots.ts';
import { FINDING_METRICS } from './finding-metrics.ts';
import { byLabel, epochSeconds, type Metric } from './metric.ts';

/** What is wrong now. */
export const PROBLEM_METRICS: Metric<FleetSnapshot>[] = [
  {
    name: 'findings',
    help: 'GPUs that have a finding, by its reason.',
    labels: ['reason'],
    samples: ({ gpusByFinding }) => byLabel('reason', gpusByFinding),
  },
  {
    name: 'held_gpus',
    help: 'GPUs that are out of service.',
    samples: ({ heldOrDeferred }) => [
      { value: heldOrDeferred.filter((gpu) => holdsInForce(gpu).length > 0).length },
    ],
  },
  ...FINDING_METRICS,
  {
    name: 'agent_blind',
    help: '1 for each cause that keeps a live agent from seeing faults.',
    labels: ['node', 'reason'],
    samples: ({ blindSpots }) =>
      blindSpots.map(({ node, reason }) => ({ labels: { node, reason }, value: 1 })),
  },
  {
    name: 'hold_unenforced',
    help: '1 for each held GPU that pods can still get: it has no device name, its rule or cordon is not written, or the scheduler has ignored the rule.',
    labels: ['uuid', 'node', 'cause'],
    samples: ({ unenforced }) => unenforced.map((labels) => ({ labels, value: 1 })),
  },
  {
    name: 'hold_pending_start_timestamp_seconds',
    help: 'Since when the oldest rule has stood without a stored hold, as in a mass failure. Evictions and repairs wait for the hold.',
    labels: [],
    samples: ({ rulesWithoutHold }) =>
      rulesWithoutHold
        .toSorted()
        .slice(0, 1)
        .map((since) => ({ labels: {}, value: epochSeconds(since) })),
  },
  {
    name: 'unreadable_object',
    help: '1 for each stored object that this release cannot read, and leaves as it is.',
    labels: ['kind', 'name'],
    samples: ({ unreadable }) =>
      unreadable.map(({ kind, name }) => ({ labels: { kind, name }, value: 1 })),
  },
  {
    name: 'silenced',
    help: '1 for each problem that a GpuSilence covers, for alerts to leave out. Empty labels stand for a whole GPU or node.',
    labels: ['node', 'uuid', 'reason', 'resource'],
    samples: ({ silenced }) => silenced.map((labels) => ({ labels, value: 1 })),
  },
];
