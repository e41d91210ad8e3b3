import { AGENT_METRICS } from './agent-metrics.ts';
import { CONTROLLER_METRICS } from './controller-metrics.ts';
import { fullName, typeOf } from './metric.ts';
import { PROCESS_METRICS } from './process-metrics.ts';
import { SLURM_METRICS } from './slurm-metrics.ts';
import { STANDALONE_METRICS } from './standalone-metrics.ts';

const METRICS = [
  ...AGENT_METRICS,
  ...STANDALONE_METRICS,
  ...SLURM_METRICS,
  ...CONTROLLER_METRICS,
  ...PROCESS_METRICS,
];

export const SERIES_WITH_NODE = new Set(
  METRICS.filter(({ labels }) => labels?.includes('node')).map(fullName),
);

/** The name of every series that gpuwarden can export, which is all that rules and panels may use. */
export const SERIES_NAMES = new Set(
  METRICS.flatMap((metric) =>
    typeOf(metric) === 'histogram'
      ? ['bucket', 'sum', 'count'].map((part) => `${fullName(metric)}_${part}`)
      : [fullName(metric)],
  ),
);
