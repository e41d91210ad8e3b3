import { alertSeries } from '../promql.ts';
import {
  AGENT_SILENT,
  by,
  EXPLAIN_NODE,
  FABRIC_DOWN,
  label,
  NODE_PAGE,
  NOT_SILENCED_NODE,
  notSilenced,
  olderThan,
  PAUSED,
  POOL_WAIT,
  unless,
  type Alert,
} from './conditions.ts';

export interface AlertDelay {
  after: string;
  for: string;
}

const DEFAULT_DELAY: AlertDelay = { after: '15m', for: '1m' };
const FABRIC_STEPS = 'TakeOver|AttachOnFabric|WaitForFabric|DetachFromFabric';

function stuck(kind: 'Attach' | 'Detach', delay: AlertDelay): Alert {
  const operation = kind.toLowerCase();
  const starts = `${operation}_start_timestamp_seconds`;
  const waitsForFleet = `(${alertSeries(starts, `step=~"${FABRIC_STEPS}"`)} and on (cluster) (${FABRIC_DOWN} or ${PAUSED}))`;
  return {
    name: `Gpuwarden${kind}Stuck`,
    severity: 'warning',
    expr: by(
      'max',
      ['node', 'resource', 'step'],
      // A bad GPU that waits for its replacement is that attach's news.
      olderThan(delay.after, alertSeries(starts, 'step!="WaitForReplacement"')),
      notSilenced('resource'),
      unless(['resource'], waitsForFleet),
      unless(['resource'], POOL_WAIT),
      unless(['node'], AGENT_SILENT),
    ),
    for: delay.for,
    summary: `${kind === 'Attach' ? 'An' : 'A'} ${operation} is stuck.`,
    description: `The ${operation} on ${label('node')} has taken {{ $value | humanizeDuration }}, and is at ${label('step')}. Run \`gpuwarden explain ${label('resource')}\`.`,
    page: `explain/resource/${label('resource')}`,
  };
}

export function fabricAlerts(detachDelay = DEFAULT_DELAY): Alert[] {
  return [
    stuck('Detach', detachDelay),
    stuck('Attach', DEFAULT_DELAY),
    {
      name: 'GpuwardenFabricManagerDown',
      severity: 'critical',
      expr: by('max', [], FABRIC_DOWN),
      for: '5m',
      summary: 'The fabric manager does not answer.',
      description:
        "No GPU can be attached, detached or swapped. The controller's log has the error.",
      page: '',
    },
    {
      name: 'GpuwardenPoolEmpty',
      severity: 'warning',
      expr: by(
        'count',
        ['model'],
        olderThan('5m', POOL_WAIT),
        notSilenced('resource'),
        unless([], `(${FABRIC_DOWN})`),
      ),
      for: '1m',
      summary: 'The pool has no good GPU that is free.',
      description: `{{ $value }} attaches wait for a free ${label('model')}. Run \`gpuwarden status\`.`,
      page: '',
    },
    {
      name: 'GpuwardenOrphanDevice',
      severity: 'warning',
      expr: by(
        'count',
        ['node'],
        olderThan('30m', alertSeries('orphan_start_timestamp_seconds')),
        NOT_SILENCED_NODE,
      ),
      for: '1m',
      summary: 'A fabric GPU belongs to no request.',
      description: `The machine of ${label('node')} has {{ $value }} GPUs that no ComposableResource records. ${EXPLAIN_NODE}`,
      page: NODE_PAGE,
    },
  ];
}
