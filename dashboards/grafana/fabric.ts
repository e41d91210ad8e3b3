import { series } from '../promql.ts';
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
  row,
} from './parts.ts';

const ATTACHES = series('attach_start_timestamp_seconds');
const DETACHES = series('detach_start_timestamp_seconds');
const AVAILABLE = series('on_demand_available_gpus');
const NO_WAITS = `label_replace(0 * max(${AVAILABLE}), "cause", "none", "", "")`;
const howMany = (starts: string) => `count(${starts}) or 0 * max(${series('fabric_up')})`;
const startsOf = (operation: string, starts: string) =>
  `label_replace(max by (node, resource) (max_over_time(${starts}[$__range])), "operation", "${operation}", "", "")`;

export const FABRIC = newDashboard(
  'gpuwarden-fabric',
  'Attach and detach',
  'The composable fabric: its manager, its pool, and each step of an attach or detach.',
)
  .withPanel(
    number(
      { title: 'Fabric manager answers', description: 'By the last probe.', unit: 'bool_yes_no' },
      `min(${series('fabric_up')})`,
      'below',
    ),
  )
  .withPanel(
    number(
      count('Free GPUs', 'Of the models that are asked for, or in `onDemand`.'),
      `sum(${series('fabric_free_gpus')})`,
      'below',
    ),
  )
  .withPanel(number(count('Attaching', 'In progress now.'), howMany(ATTACHES)))
  .withPanel(number(count('Detaching', 'In progress now.'), howMany(DETACHES)))
  .withPanel(
    number(
      count('Orphans', 'GPUs on a machine that no resource records.'),
      howMany(series('orphan_start_timestamp_seconds')),
      'above',
    ),
  )
  .withPanel(
    number(
      count('Token renewals', 'In this time range.'),
      `round(sum(${inRange('fabric_token_renewals_total')}))`,
    ),
  )

  .withRow(row('Operations'))
  .withPanel(
    episodes(
      {
        title: 'Steps',
        description: 'A long bar is a wait. `gpuwarden explain` on the node names its cause.',
      },
      {
        '{{node}} attach: {{step}}': `group by (node, step) (${ATTACHES})`,
        '{{node}} detach: {{step}}': `group by (node, step) (${DETACHES})`,
      },
    ),
  )
  .withPanel(
    listing(
      {
        title: 'Operations in this time range',
        description: 'The latest 200. A node leads to its dashboard.',
        unit: 'dateTimeAsIso',
      },
      'Began',
      `topk(200, (${startsOf('attach', ATTACHES)} or ${startsOf('detach', DETACHES)}) * 1000)`,
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Time to attach and detach',
        description: 'Means since the leader started.',
        unit: 's',
      },
      { '{{operation}}': mean('operation_duration_seconds', 'operation') },
    ),
  )
  .withPanel(
    graph(
      { title: 'Time by step', description: 'Means since the leader started.', unit: 's' },
      { '{{operation}}: {{step}}': mean('operation_step_duration_seconds', 'operation', 'step') },
    ),
  )

  .withRow(row('On demand'))
  .withPanel(
    graph(count('Pods that wait', 'By cause. `gpuwarden explain` on a pod says what to do.'), {
      '{{cause}}': `count by (cause) (${series('on_demand_wait_start_timestamp_seconds')}) or on () ${NO_WAITS}`,
    }),
  )
  .withPanel(
    graph(count('GPUs on demand', 'Attached for pods, and still to be had from the pool.'), {
      '{{model}}: {{state}}': `max by (model, state) (${series('on_demand_gpus')})`,
      '{{model}}: available': `max by (model) (${AVAILABLE})`,
    }),
  )

  .withRow(row('Fabric manager'))
  .withPanel(
    graph(
      { title: 'Latency', description: 'The 95th percentile of its answers.', unit: 's', width: 8 },
      { '{{kind}}': quantile(0.95, 'fabric_request_duration_seconds', 'kind') },
    ),
  )
  .withPanel(
    graph(
      { ...count('Errors', 'Requests with no reply, or an HTTP error.'), width: 8 },
      {
        '{{kind}}: {{cause}}': `sum by (kind, cause) (${leaderRise('fabric_request_errors_total')})`,
      },
    ),
  )
  .withPanel(
    graph(
      { ...count('Pool', 'Free GPUs by model.'), width: 8 },
      { '{{model}}': `max by (model) (${series('fabric_free_gpus')})` },
    ),
  );
