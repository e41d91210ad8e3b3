import { stateOf } from '../model/resources/acceptance.ts';
import type { ActiveCheckStatus } from '../model/resources/active-check.ts';
import type { ActiveCheckSnapshot, FleetSnapshot } from '../model/snapshots.ts';
import { byLabel, epochSeconds, type Metric, type Sample } from './metric.ts';

function perCheck(
  name: string,
  help: string,
  labels: string[],
  samplesOf: (status: ActiveCheckStatus, snapshot: ActiveCheckSnapshot) => Sample[],
): Metric<FleetSnapshot> {
  const samplesOfOne = (snapshot: ActiveCheckSnapshot) => {
    const { metadata, status } = snapshot.check;
    return (status ? samplesOf(status, snapshot) : []).map(({ labels, value }) => ({
      labels: { check: metadata.name, ...labels },
      value,
    }));
  };
  return {
    name: `active_check_${name}`,
    help,
    labels: ['check', ...labels],
    samples: ({ activeChecks }) => activeChecks.flatMap(samplesOfOne),
  };
}

const at = (time: string | undefined) => [{ value: time ? epochSeconds(time) : undefined }];

const ACCEPTANCE_START: Metric<FleetSnapshot> = {
  name: 'acceptance_start_timestamp_seconds',
  help: 'Since when a GPU has had checks to pass before it takes work. The state is `Running`, `Failed` or what they wait for. A Node with the start-up taint has the state `StartupTaint`, and no UUID.',
  labels: ['uuid', 'node', 'cause', 'state'],
  samples: ({ heldOrDeferred, startingNodes }) => [
    ...heldOrDeferred.flatMap(({ uuid, node, acceptance }) => {
      if (!acceptance) return [];
      const labels = { uuid, node, cause: acceptance.cause, state: stateOf(acceptance) };
      return [{ labels, value: epochSeconds(acceptance.since) }];
    }),
    ...startingNodes.map(({ node, since }) => ({
      labels: { uuid: '', node, cause: 'NewNode', state: 'StartupTaint' },
      value: epochSeconds(since),
    })),
  ],
};

export const ACTIVE_CHECK_METRICS = [
  ACCEPTANCE_START,
  perCheck(
    'ready',
    '0 for an ActiveCheck that is refused, as for a cycle or a bad schedule.',
    [],
    ({ conditions }) => [{ value: Number(conditions[0]?.status !== 'False') }],
  ),
  perCheck('gpus', 'GPUs by their last result.', ['result'], ({ passed, failed, errors }) =>
    byLabel('result', { pass: passed, fail: failed, error: errors }),
  ),
  perCheck('running_gpus', 'GPUs under test.', [], ({ running }) => [{ value: running }]),
  perCheck(
    'waiting_gpus',
    'GPUs that are due, by what they wait for.',
    ['cause'],
    ({ waitingFor }) => byLabel('cause', waitingFor),
  ),
  perCheck('runs_total', 'Runs that have ended under this controller.', ['result'], (_, { runs }) =>
    byLabel('result', runs),
  ),
  perCheck(
    'result_timestamp_seconds',
    'When the last run ended, for each GPU on which it did not pass.',
    ['uuid', 'node', 'result'],
    (_, { notPassed }) =>
      notPassed.map(({ uuid, node, last }) => ({
        labels: { uuid, node, result: last.result },
        value: epochSeconds(last.endedAt),
      })),
  ),
  perCheck('round_start_timestamp_seconds', 'When all GPUs last became due.', [], ({ round }) =>
    at(round?.since),
  ),
  perCheck('last_run_timestamp_seconds', 'When a run last ended.', [], ({ lastRunAt }) =>
    at(lastRunAt),
  ),
  perCheck(
    'next_run_timestamp_seconds',
    'When the schedule next makes all GPUs due.',
    [],
    ({ nextRunAt }) => at(nextRunAt),
  ),
];
