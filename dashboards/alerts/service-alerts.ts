import { SECONDARY_CACHES } from '../../model/secondary-caches.ts';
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
  unless,
  type Alert,
} from './conditions.ts';

const BAD_RESULTS = by(
  'count',
  ['check', 'result'],
  alertSeries('active_check_result_timestamp_seconds'),
  unless(['uuid'], alertSeries('silenced', 'reason=~"ActiveCheckFailed|NodeTestFailed"')),
  unless(['uuid'], `(${LOST} or ${heldFor('RepeatOffender')})`),
);
const REFUSED = by('count', ['check'], `${alertSeries('active_check_ready')} == 0`);
const atGate = (...matchers: string[]) =>
  alertSeries('acceptance_start_timestamp_seconds', ...matchers);
const staleOnLeader = (matcher: string) =>
  `${alertSeries('cache_fresh', matcher)} == 0 and on (cluster, instance) ${alertSeries('leader')} == 1`;
const STALE_LEADER = staleOnLeader(`resource!~"${SECONDARY_CACHES.join('|')}"`);
/** Only what runs in a cluster has caches. */
const ONLY_STANDALONE = `${alertSeries('standalone')} unless on () ${alertSeries('cache_fresh')}`;

/** About gpuwarden's own work. */
export const SERVICE_ALERTS: Alert[] = [
  {
    name: 'GpuwardenActiveCheckFailing',
    severity: 'warning',
    expr: `${BAD_RESULTS}\nor label_replace(${REFUSED}, "result", "refused", "", "")`,
    // Time for a reset and a re-test.
    for: '1h',
    summary: 'An active check does not pass.',
    description: `${label('check')} gives the result ${label('result')}. Run \`kubectl describe activecheck ${label('check')}\`.`,
    page: '',
  },
  {
    name: 'GpuwardenActiveCheckOverdue',
    severity: 'warning',
    expr: by(
      'sum',
      ['check'],
      alertSeries(
        'active_check_waiting_gpus',
        'cause!~"Suspended|Paused|ObserveMode|Refused|Held|NotHealthy"',
      ),
      unless(
        ['check'],
        `(time() - ${alertSeries('active_check_last_run_timestamp_seconds')} < 3600)`,
      ),
    ),
    for: '23h',
    summary: 'An active check has not run for a day.',
    description: `{{ $value }} GPUs are due for ${label('check')}. Run \`kubectl get activecheck ${label('check')} -o wide\`.`,
    page: '',
  },
  {
    name: 'GpuwardenAcceptanceStuck',
    severity: 'warning',
    // A burn-in may take hours. One that crashes its node starts again after each boot, and only the
    // hold's own time shows that.
    expr: by(
      'count',
      ['node'],
      by(
        'count',
        ['node', 'uuid'],
        `(${olderThan('2h', atGate())} ${unless(['node'], atGate('state="Running"'))})`,
        `or ${olderThan('2d', heldFor('Acceptance'))}`,
      ),
      unless(
        ['uuid'],
        alertSeries('hold_start_timestamp_seconds', 'reason!~"Acceptance|Retesting"'),
      ),
      NOT_SILENCED_GPU,
      NOT_SILENCED_NODE,
      unless(['node'], AGENT_SILENT),
      unless([], PAUSED),
    ),
    for: '15m',
    summary: 'New or repaired hardware does not get into service.',
    description: `${label('node')} has waited more than 2 hours for its acceptance. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenAgentSilent',
    severity: 'warning',
    expr: by(
      'max',
      ['node'],
      AGENT_SILENT,
      unless(['node'], alertSeries('silenced', 'reason="AgentSilent"')),
      unless(['node'], NEEDS_REBOOT),
    ),
    for: '15m',
    summary: "A node's agent is silent.",
    description: `Faults on ${label('node')} are not detected. Check the node, then its agent's log.`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenAgentBlind',
    severity: 'warning',
    expr: by(
      'count',
      ['node'],
      alertSeries('agent_blind'),
      notSilenced('node', 'reason'),
      unless(['node'], `(${LOST} or ${NEEDS_REBOOT})`),
    ),
    for: '15m',
    summary: "A node's agent cannot see its GPUs.",
    description: `Faults on ${label('node')} may not be detected. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenPausedTooLong',
    severity: 'warning',
    expr: by('max', [], olderThan('4h', PAUSED)),
    for: '1m',
    summary: 'The fleet has been paused for more than 4 hours.',
    description:
      'No fault has been acted on for {{ $value | humanizeDuration }}. Run `gpuwarden resume`.',
    page: '',
  },
  {
    name: 'GpuwardenObjectUnreadable',
    severity: 'warning',
    expr: by('max', ['kind', 'name'], alertSeries('unreadable_object')),
    for: '5m',
    summary: 'A stored object cannot be read.',
    description: `The ${label('kind')} ${label('name')} is left as it is, and nothing is done for it. Run \`gpuwarden status\`.`,
    page: '',
  },
  {
    name: 'GpuwardenCacheStale',
    severity: 'warning',
    expr: by(
      'count',
      ['resource'],
      `(${staleOnLeader(`resource=~"${SECONDARY_CACHES.join('|')}"`)})`,
      unless([], `(${STALE_LEADER})`),
    ),
    for: '15m',
    summary: "Part of the controller's work waits for a watch.",
    description: `The cache ${label('resource')} is stale. Faults are still acted on. Read the controller's log.`,
    page: '',
  },
  {
    name: 'GpuwardenNoLeader',
    severity: 'critical',
    expr: `absent(${alertSeries('gpus')}) unless on () (${ONLY_STANDALONE})\nor ${by('count', [], STALE_LEADER)}`,
    for: '5m',
    summary: 'No controller is acting.',
    description:
      "No fault is acted on. Read the controller's log; the runbook is also in docs/runbooks.md.",
  },
];
