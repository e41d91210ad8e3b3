import { alertSeries } from '../promql.ts';
import { by, EXPLAIN_NODE, label, NODE_PAGE, NOT_SILENCED_NODE, type Alert } from './conditions.ts';

export const LEMON_ALERTS: Alert[] = [
  {
    name: 'GpuwardenLemon',
    severity: 'warning',
    expr: by('count', ['node'], alertSeries('lemon_fault_timestamp_seconds'), NOT_SILENCED_NODE),
    // Its last fault may yet turn out to be one that many nodes share.
    for: '30m',
    summary: 'A node or one of its GPUs keeps failing.',
    description: `${label('node')} is a lemon, and is likely to fail again. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
];
