import { POLICY_TABLE, REASONS } from '../../model/reasons.ts';
import { alertSeries } from '../promql.ts';
import {
  AGENT_SILENT,
  by,
  EXPLAIN_NODE,
  heldFor,
  label,
  LOST,
  NEEDS_REBOOT,
  NODE_PAGE,
  NOT_SILENCED_GPU,
  NOT_SILENCED_NODE,
  notSilenced,
  olderThan,
  PAUSED,
  podsOf,
  unless,
  uuidsOf,
  type Alert,
} from './conditions.ts';

const BRAKED = alertSeries('deferral_start_timestamp_seconds', 'cause=~"Budget|EvictionRate"');
const DRAIN_BLOCKED = alertSeries('eviction_blocked_start_timestamp_seconds');
/** People chose these, or another alert is about them. */
const OTHER_HOLDS =
  'Attaching|Detaching|Maintenance|NodeMaintenance|NodeReboot|ActiveCheckFailed|NodeTestFailed|StaleEviction';

/** No hold speaks for these. A low count has an alert of its own. */
const ONLY_OBSERVED = `reason=~"${REASONS.filter((reason) => {
  const { health, action } = POLICY_TABLE[reason];
  return health === 'Faulty' && action === 'Observe' && reason !== 'GpuCountLow';
}).join('|')}"`;

export const GPU_ALERTS: Alert[] = [
  {
    name: 'GpuwardenGpuLost',
    severity: 'critical',
    // One switch or riser can take several GPUs. Past the budget, the brake's alert speaks for all.
    expr: by(
      'count',
      ['node'],
      LOST,
      notSilenced('uuid', 'reason'),
      unless(['uuid', 'reason'], alertSeries('deferral_start_timestamp_seconds', 'cause="Budget"')),
    ),
    for: '2m',
    summary: 'A GPU is lost.',
    description: `${label('node')} has lost ${uuidsOf('fault_start_timestamp_seconds', "health='Lost'")}({{ $value }} in all). ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenNodeNeedsReboot',
    severity: 'critical',
    expr: by('count', ['node'], NEEDS_REBOOT, NOT_SILENCED_GPU, unless(['node'], LOST)),
    for: '15m',
    summary: 'A node needs a reboot for its GPUs.',
    description: `{{ $value }} GPUs of ${label('node')} are held until it reboots. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenGpusMissing',
    severity: 'warning',
    expr: by(
      'count',
      ['node'],
      alertSeries('node_finding_start_timestamp_seconds', 'reason="GpuCountLow"'),
      notSilenced('node', 'reason'),
      unless(['node'], LOST),
    ),
    for: '15m',
    summary: 'A node has fewer GPUs than it should.',
    description: `${label('node')} shows fewer GPUs than are expected. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenFaultNotHeld',
    severity: 'warning',
    expr: by(
      'count',
      ['node', 'reason'],
      `(${alertSeries('fault_start_timestamp_seconds', ONLY_OBSERVED)}`,
      `or ${alertSeries('node_finding_start_timestamp_seconds', ONLY_OBSERVED)})`,
      notSilenced('node', 'reason'),
      unless(['node', 'reason'], alertSeries('hold_start_timestamp_seconds')),
      unless(['node'], `(${LOST} or ${NEEDS_REBOOT})`),
    ),
    for: '15m',
    summary: 'A fault is only observed, and pods still get its GPUs.',
    description: `${label('node')} has the fault ${label('reason')}. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenGpuHeldTooLong',
    severity: 'warning',
    expr: by(
      'count',
      ['node'],
      by(
        'count',
        ['node', 'uuid'],
        olderThan('6h', alertSeries('hold_start_timestamp_seconds', `reason!~"${OTHER_HOLDS}"`)),
        notSilenced('uuid', 'reason'),
      ),
      ...[LOST, NEEDS_REBOOT, DRAIN_BLOCKED, heldFor('RepeatOffender|Detaching')].map((other) =>
        unless(['uuid'], other),
      ),
      unless(['node'], `(${AGENT_SILENT} or ${alertSeries('agent_blind')})`),
      unless([], PAUSED),
    ),
    for: '5m',
    summary: 'A GPU has been out of service for more than 6 hours.',
    description: `{{ $value }} GPUs of ${label('node')} have been held for more than 6 hours. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenDrainBlocked',
    severity: 'warning',
    expr: by(
      'count',
      ['node'],
      olderThan('30m', DRAIN_BLOCKED),
      NOT_SILENCED_GPU,
      unless(['uuid'], `(${LOST} or ${heldFor('Detaching')})`),
      unless(['node'], `(${AGENT_SILENT} or ${NEEDS_REBOOT})`),
    ),
    for: '1m',
    summary: 'A pod does not leave a held GPU.',
    description: `Pods have stayed on {{ $value }} held GPUs of ${label('node')} for more than 30 minutes. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenRepeatOffender',
    severity: 'warning',
    expr: by(
      'count',
      ['node', 'uuid'],
      heldFor('RepeatOffender'),
      notSilenced('uuid', 'reason'),
      unless(['uuid'], LOST),
    ),
    for: '5m',
    summary: 'A GPU keeps failing, and only a person can release it.',
    description: `${label('uuid')} on ${label('node')} has had too many faults. Run \`gpuwarden explain ${label('uuid')}\`.`,
    page: `explain/gpu/${label('uuid')}`,
  },
  {
    name: 'GpuwardenBrakeBiting',
    severity: 'critical',
    expr: by('count', [], by('count', ['uuid'], BRAKED, notSilenced('uuid', 'reason'))),
    for: '2m',
    summary: 'More GPUs are failing than gpuwarden may act on.',
    description:
      'The budget or the eviction rate defers the action on {{ $value }} GPUs. Run `gpuwarden status`.',
    page: '',
  },
  {
    name: 'GpuwardenTaintsNotEnforced',
    severity: 'critical',
    expr: by(
      'count',
      ['cause'],
      alertSeries('hold_unenforced'),
      NOT_SILENCED_GPU,
      unless(['uuid'], `(${LOST} or ${heldFor('Attaching')})`),
    ),
    for: '5m',
    summary: 'Pods can still get GPUs that are held.',
    description: `The holds on {{ $value }} GPUs do not stop new pods (${label('cause')}). Run \`gpuwarden status\`.`,
    page: '',
  },
  {
    name: 'GpuwardenPodStuck',
    severity: 'warning',
    expr: by(
      'count',
      ['node', 'cause'],
      alertSeries('stuck_pod_start_timestamp_seconds'),
      NOT_SILENCED_NODE,
      unless(
        ['node'],
        `(${LOST} or ${alertSeries('silenced', 'reason=~"PrepareFailed|PrepareBlocked"')})`,
      ),
    ),
    for: '10m',
    summary: "A pod's GPU cannot be prepared.",
    description: `${podsOf('stuck_pod_start_timestamp_seconds', 'cause')}cannot start on ${label('node')} (${label('cause')}). ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenStaleEviction',
    severity: 'warning',
    expr: by(
      'count',
      ['node', 'uuid'],
      `(${heldFor('StaleEviction')}`,
      `or ${alertSeries('deferral_start_timestamp_seconds', 'reason="StaleEviction"')})`,
      notSilenced('uuid', 'reason'),
    ),
    for: '1m',
    summary: 'Kubernetes evicts pods for a taint that is gone.',
    description: `It has evicted a pod from ${label('uuid')} on ${label('node')}. Restart kube-controller-manager, then run \`gpuwarden undrain ${label('uuid')}\`.`,
    page: `explain/gpu/${label('uuid')}`,
  },
  {
    name: 'GpuwardenPluginRestartWaiting',
    severity: 'warning',
    expr: by(
      'count',
      ['node'],
      olderThan('30m', alertSeries('plugin_restart_start_timestamp_seconds')),
      NOT_SILENCED_NODE,
      unless(['node'], `(${LOST} or ${AGENT_SILENT} or ${alertSeries('agent_blind')})`),
      unless([], PAUSED),
    ),
    for: '1m',
    summary: "NVIDIA's plugin still reports a repaired GPU as unhealthy.",
    description: `The plugin on ${label('node')} has needed a restart for more than 30 minutes. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
];
