import type { FleetSnapshot } from '../model/snapshots.ts';
import { epochSeconds, type Metric } from './metric.ts';

export const LEMON_METRICS: Metric<Pick<FleetSnapshot, 'lemons'>>[] = [
  {
    name: 'lemon_nodes',
    help: 'Nodes that keep failing, or have a GPU that does.',
    samples: ({ lemons }) => [{ value: lemons && new Set(lemons.map(({ node }) => node)).size }],
  },
  {
    name: 'lemon_fault_timestamp_seconds',
    help: 'For each lemon, when the last of the faults that made it one began. `uuid` is empty for the node itself.',
    labels: ['node', 'uuid'],
    samples: ({ lemons = [] }) =>
      lemons.map(({ node, uuid = '', faults }) => {
        const last = faults.at(-1);
        return { labels: { node, uuid }, value: last && epochSeconds(last.at) };
      }),
  },
];
