import { series } from '../promql.ts';
import { againstMedian } from './like-gpus.ts';
import {
  count,
  episodes,
  graph,
  inRange,
  leaderRise,
  listing,
  mean,
  newDashboard,
  number,
  quantile,
  rate,
  row,
} from './parts.ts';

const HOLD_STARTS = series('hold_start_timestamp_seconds');
const having = (health: string) => `sum(${series('gpus', `health=~"${health}"`)})`;

export const FLEET = newDashboard(
  'gpuwarden-fleet',
  'Fleet',
  'What is out of service, why, and what that costs.',
)
  .withPanel(number(count('GPUs', 'All that are attached to a node.'), `sum(${series('gpus')})`))
  .withPanel(
    number(count('Faulty or lost', 'These need a remedy.'), having('Faulty|Lost'), 'above'),
  )
  .withPanel(
    number(
      count('Unknown', 'Their agent is silent, or cannot read them.'),
      having('Unknown'),
      'above',
    ),
  )
  .withPanel(
    number(count('Held', 'Out of service, for any reason.'), `sum(${series('held_gpus')})`),
  )
  .withPanel(
    number(
      {
        title: 'Budget used',
        description: 'At 100 %, further faults are not acted on.',
        unit: 'percentunit',
      },
      `max(${series('budget_used_gpus')}) / clamp_min(max(${series('budget_limit_gpus')}), 1)`,
      'above',
    ),
  )
  .withPanel(
    number(
      { title: 'GPU time lost', description: 'In this time range.', unit: 's' },
      `sum(${inRange('gpu_lost_seconds_total')})`,
    ),
  )

  .withRow(row('Health and holds'))
  .withPanel(
    graph(count('GPUs by health', 'As the controller sees them.'), {
      '{{health}}': `sum by (health) (${series('gpus')})`,
    }),
  )
  .withPanel(
    graph(count('Findings by reason', 'GPUs that have each.'), {
      '{{reason}}': `sum by (reason) (${series('findings')})`,
    }),
  )
  .withPanel(
    listing(
      {
        title: 'Holds in this time range',
        description: 'The latest 200, ended ones too. A node leads to its dashboard.',
        unit: 'dateTimeAsIso',
      },
      'Began',
      `topk(200, max by (node, uuid, reason, action) (max_over_time(${HOLD_STARTS}[$__range])) * 1000)`,
    ),
  )
  .withPanel(
    episodes(
      { title: 'Holds over time', description: 'One bar for each reason on a node.' },
      { '{{node}} {{reason}}': `group by (node, reason) (${HOLD_STARTS})` },
    ),
  )
  .withPanel(
    listing(
      {
        title: 'Xids',
        description: 'The latest 200 that were among the findings in this time range.',
        unit: 'dateTimeAsIso',
      },
      'Last logged',
      `topk(200, max by (node, uuid, code) (max_over_time(${series('gpu_xid_timestamp_seconds')}[$__range])) * 1000)`,
    ),
  )

  .withRow(row('Servers and slow GPUs'))
  .withPanel(
    graph(count('Findings on servers', 'Nodes that have each. A step shows a common cause.'), {
      '{{reason}}': `count by (reason) (${series('node_finding_start_timestamp_seconds')})`,
    }),
  )
  .withPanel(
    graph(count('Sources not observed', 'Nodes that lack each, as virtual machines do.'), {
      '{{collector}}': `sum by (collector) (1 - ${series('source_observed')})`,
    }),
  )
  .withPanel(
    listing(
      {
        title: 'Findings that need a person',
        description: 'The latest 200 in this time range, ended ones too.',
        unit: 'dateTimeAsIso',
        width: 12,
      },
      'Began',
      `topk(200, max by (node, scope, reason, health) (max_over_time(${series('open_finding_start_timestamp_seconds')}[$__range])) * 1000)`,
    ),
  )
  .withPanel(
    listing(
      {
        title: 'Slowest busy GPUs',
        description:
          'Their SM clock now, as a share of the median of their model. Jobs differ too.',
        unit: 'percentunit',
        width: 12,
      },
      'Share',
      `bottomk(20, ${againstMedian('gpu_sm_clock_hertz', '/')})`,
    ),
  )
  .withPanel(
    graph(
      { ...count('Lemons', 'Nodes that keep failing, or have a GPU that does.'), width: 24 },
      { nodes: `sum(${series('lemon_nodes')})` },
    ),
  )

  .withRow(row('Cost and speed'))
  .withPanel(
    graph(count('GPUs out of service', 'By the strongest hold.'), {
      '{{reason}}': `sum by (reason) (${rate('gpu_lost_seconds_total')}) > 0`,
    }),
  )
  .withPanel(
    graph(
      count(
        'Holds and evictions',
        'Kubernetes evicts for a NoExecute rule by itself, and those are not counted.',
      ),
      {
        'held: {{reason}}': `sum by (reason) (${leaderRise('holds_total')}) > 0`,
        'evicted: {{action}}': `sum by (action) (${leaderRise('evictions_total')})`,
      },
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Fault to taint',
        description: 'From a finding to its stored rule or cordon.',
        unit: 's',
      },
      {
        median: quantile(0.5, 'fault_to_taint_seconds'),
        '99th percentile': quantile(0.99, 'fault_to_taint_seconds'),
      },
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Time to drain and to return',
        description: 'Means since the leader started.',
        unit: 's',
      },
      {
        draining: mean('draining_duration_seconds'),
        'out for {{reason}}': mean('unavailability_duration_seconds', 'reason'),
      },
    ),
  )

  .withRow(row('Brakes and active checks'))
  .withPanel(
    graph(count('Budget', 'Each class of finding may hold this many GPUs.'), {
      '{{class}}': `sum by (class) (${series('budget_used_gpus')})`,
      limit: `max(${series('budget_limit_gpus')})`,
    }),
  )
  .withPanel(
    graph(count('Node budget', 'Whole nodes that the training profile holds, and may hold.'), {
      held: `max(${series('budget_used_nodes')})`,
      limit: `max(${series('budget_limit_nodes')})`,
    }),
  )
  .withPanel(
    graph(count('Stranded GPUs', "Idle and not held, behind one of gpuwarden's cordons."), {
      stranded: `sum(${series('stranded_gpus')}) or 0 * sum(${series('gpus')})`,
    }),
  )
  .withPanel(
    graph(count('Active checks', 'GPUs by their last result, and those under test.'), {
      '{{check}}: {{result}}': `sum by (check, result) (${series('active_check_gpus')})`,
      '{{check}}: running': `sum by (check) (${series('active_check_running_gpus')})`,
    }),
  );
