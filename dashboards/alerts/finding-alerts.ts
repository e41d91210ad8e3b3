// These name no reason, so a new one has its alert as soon as it has a row.
import { alertSeries } from '../promql.ts';
import {
  AGENT_SILENT,
  BRAKED,
  by,
  DRAIN_BLOCKED,
  EXPLAIN_NODE,
  heldFor,
  label,
  LOST,
  NEEDS_REBOOT,
  NODE_PAGE,
  NOT_SILENCED_NODE,
  unless,
  type Alert,
} from './conditions.ts';

const open = (...matchers: string[]) =>
  alertSeries('open_finding_start_timestamp_seconds', ...matchers);

/** A rack holds as few as four of these servers. */
const FEWEST_NODES = 3;
const SLOT_SECONDS = 1800;

/** The nodes whose finding began in the same half hour as that of enough others. */
function beganTogether(shiftSeconds: number): string {
  // Wear is a GPU's own, even if it is first read on many at once.
  const slot = `floor((${open('reason!="MemoryWear"')} + ${shiftSeconds}) / ${SLOT_SECONDS})`;
  const nodes = by('count_values', ['node', 'reason'], `"slot", ${slot}`);
  return `${nodes} and on (cluster, reason, slot) ${by('count', ['reason', 'slot'], nodes)} >= ${FEWEST_NODES}`;
}

/**
 * In a large fleet some nodes always have the same fault, so it is the time that ties them together.
 * Of two sets of slots, one has any 15 minutes whole.
 */
export const COMMON_CAUSE_RULE = {
  record: 'gpuwarden:common_cause:nodes',
  expr: by('group', ['node', 'reason'], beganTogether(0), `or ${beganTogether(SLOT_SECONDS / 2)}`),
};

export const NOT_COMMON_CAUSE = unless(['node', 'reason'], COMMON_CAUSE_RULE.record);
export const NEEDS_REPLACING = alertSeries('replacement_needed_start_timestamp_seconds');

export const HOLDS_ITS_NODE = open('held="true"');

export function unheldFindings(...matchers: string[]): string {
  return by('count', ['node', 'reason'], open('held="false"', ...matchers), NOT_COMMON_CAUSE);
}

/** Each of these makes nvidia-smi fail, and has its alert. */
const KNOWN_TROUBLE = [
  alertSeries('agent_blind'),
  alertSeries('fault_start_timestamp_seconds'),
  alertSeries('node_finding_start_timestamp_seconds', 'reason=~"Driver.*"'),
  NEEDS_REBOOT,
  AGENT_SILENT,
];

export const FINDING_ALERTS: Alert[] = [
  {
    name: 'GpuwardenCommonCause',
    severity: 'critical',
    expr: by('count', ['reason'], COMMON_CAUSE_RULE.record, unless(['reason'], BRAKED)),
    // Shorter than for one node, and long enough for a cause to be found after its symptoms.
    for: '10m',
    summary: 'Several nodes got the same finding at once.',
    description: `{{ $value }} nodes have ${label('reason')}. Look for a rack, a switch or a change that they share. Run \`gpuwarden status\`.`,
    page: '',
  },
  {
    name: 'GpuwardenGpuNeedsReplacing',
    severity: 'warning',
    expr: by(
      'count',
      ['node', 'uuid'],
      NEEDS_REPLACING,
      ...[LOST, BRAKED, DRAIN_BLOCKED, heldFor('RepeatOffender|Attaching|Detaching')].map((other) =>
        unless(['uuid'], other),
      ),
    ),
    for: '15m',
    summary: 'A GPU needs a technician.',
    description: `No reset or reboot repairs ${label('uuid')} on ${label('node')}. Run \`gpuwarden explain ${label('uuid')}\`.`,
    page: `explain/gpu/${label('uuid')}`,
  },
  {
    name: 'GpuwardenGpuDegraded',
    severity: 'warning',
    expr: unheldFindings('health="Degraded"', 'scope="gpu"'),
    for: '15m',
    summary: 'A GPU works worse than it should.',
    description: `One or more GPUs of ${label('node')} have ${label('reason')}. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenNodeDegraded',
    severity: 'warning',
    expr: unheldFindings('health="Degraded"', 'scope="node"'),
    for: '15m',
    summary: 'A part of a GPU server needs attention.',
    description: `${label('node')} has ${label('reason')}. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenNodeHeld',
    severity: 'warning',
    expr: by(
      'count',
      ['node', 'reason'],
      HOLDS_ITS_NODE,
      NOT_COMMON_CAUSE,
      ...[NEEDS_REBOOT, DRAIN_BLOCKED].map((other) => unless(['node'], other)),
      unless(['reason'], BRAKED),
    ),
    for: '15m',
    summary: 'A whole GPU server is out of service until it is repaired.',
    description: `${label('node')} takes no new GPU work because of ${label('reason')}. ${EXPLAIN_NODE}`,
    page: NODE_PAGE,
  },
  {
    name: 'GpuwardenCheckFailing',
    severity: 'warning',
    // One source feeds several checks.
    expr: by(
      'count',
      ['node'],
      `${alertSeries('check_success')} == 0`,
      NOT_SILENCED_NODE,
      ...KNOWN_TROUBLE.map((other) => unless(['node'], other)),
    ),
    for: '1h',
    summary: "One of an agent's checks keeps failing.",
    description: `{{ $value }} checks on ${label('node')} have not run well for an hour. Read the agent's log.`,
    page: NODE_PAGE,
  },
];
