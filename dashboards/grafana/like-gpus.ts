// Each busy GPU against others of its model, so that an outlier is plain.
import { series } from '../promql.ts';

/** An idle GPU is slow and cool for a good reason. */
const BUSY_RATIO = 0.8;

function ofBusyGpus(name: string, matchers: string[]): string {
  const perGpu = (metric: string, ...labels: string[]) =>
    `max by (${['node', 'uuid', ...labels].join(', ')}) (${series(metric, ...matchers)})`;
  const busy = `${perGpu(name)} and ${perGpu('gpu_utilization_ratio')} >= ${BUSY_RATIO}`;
  return `((${busy}) * on (node, uuid) group_left (model) ${perGpu('gpu_info', 'model')})`;
}

/** `shown` and `among` select the GPUs to show, and those of which the median is taken. */
export function againstMedian(
  name: string,
  operator: '/' | '-',
  { shown = [], among = [] }: { shown?: string[]; among?: string[] } = {},
): string {
  const median = `quantile by (model) (0.5, ${ofBusyGpus(name, among)})`;
  return `${ofBusyGpus(name, shown)}\n${operator} on (model) group_left () ${median}`;
}
