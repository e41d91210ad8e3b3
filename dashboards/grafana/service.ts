import { series } from '../promql.ts';
import { count, graph, newDashboard, number, rate, rise, row } from './parts.ts';

/** Node's own metrics have no prefix, so they are picked by the process that exports ours. */
const ofOurs = (expression: string) =>
  `max by (job) (${expression} and on (job, instance) ${series('queue_depth')})`;

export const SERVICE = newDashboard(
  'gpuwarden-service',
  'gpuwarden itself',
  'Whether the controller and the agents are doing their work. It needs their probe ports scraped.',
)
  .withPanel(number(count('Leaders', 'There should be one.'), `sum(${series('leader')})`, 'below'))
  .withPanel(number(count('Controllers', 'With the standby.'), `count(${series('leader')})`))
  .withPanel(
    number(
      count('Agents', 'Those that are scraped.'),
      `count(${series('collections_total', 'collector="sysfs"')})`,
    ),
  )
  .withPanel(
    number(
      count('Silent agents', 'They have stopped renewing their Lease.'),
      `count(${series('agent_silent')}) or 0 * max(${series('gpus')})`,
      'above',
    ),
  )
  .withPanel(
    number(
      count('Stale caches', 'A controller with a stale cache takes no action.'),
      `sum(1 - ${series('cache_fresh')})`,
      'above',
    ),
  )
  .withPanel(
    number(
      {
        title: 'Device taints',
        description: 'Without them, a hold cordons its node.',
        unit: 'bool_yes_no',
      },
      `min(${series('device_taints_available')})`,
    ),
  )

  .withRow(row('Readings'))
  .withPanel(
    graph(
      {
        title: 'Slowest reading',
        description: 'The worst of all processes, for each source.',
        unit: 's',
        width: 8,
      },
      { '{{collector}}': `max by (collector) (${series('collection_duration_seconds')})` },
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Oldest reading',
        description: 'Time since the last success, on the process where that is longest.',
        unit: 's',
        width: 8,
      },
      {
        '{{collector}}': `max by (collector) (time() - ${series('collection_last_success_timestamp_seconds')})`,
      },
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Failed readings',
        description: 'Of all processes together.',
        unit: 'ops',
        width: 8,
      },
      { '{{collector}}': `sum by (collector) (${rate('collection_failures_total')})` },
    ),
  )

  .withRow(row('Work'))
  .withPanel(
    graph(
      { ...count('Queues', 'Keys that wait to be reconciled.'), width: 8 },
      { '{{queue}}': `max by (queue) (${series('queue_depth')})` },
    ),
  )
  .withPanel(
    graph(
      { ...count('Failed reconciles', 'The log has each error.'), width: 8 },
      { '{{queue}}': `sum by (queue) (${rise('reconcile_failures_total')})` },
    ),
  )
  .withPanel(
    graph(
      {
        title: 'Watch age',
        description:
          'Time since the API server showed a sign of life. A quiet watch reaches 45 s on a controller, and 3 min on an agent.',
        unit: 's',
        width: 8,
      },
      { '{{resource}}': `max by (resource) (${series('cache_age_seconds')})` },
    ),
  )

  .withRow(row('Processes'))
  .withPanel(
    graph(
      {
        title: 'Memory',
        description: 'Resident, of the largest process of each job.',
        unit: 'bytes',
        width: 8,
      },
      { '{{job}}': ofOurs('process_resident_memory_bytes') },
    ),
  )
  .withPanel(
    graph(
      {
        title: 'CPU',
        description: 'Of one core, for the busiest process of each job.',
        unit: 'percentunit',
        width: 8,
      },
      { '{{job}}': ofOurs('rate(process_cpu_seconds_total[$__rate_interval])') },
    ),
  )
  .withPanel(
    graph(
      { title: 'Open files', description: 'Steady growth is a leak.', unit: 'short', width: 8 },
      { '{{job}}': ofOurs('process_open_fds') },
    ),
  );
