import { holdsInForce } from '../model/resources/gpu.ts';
import type { FleetSnapshot } from '../model/snapshots.ts';
import { epochSeconds, type Metric } from './metric.ts';

export const HOLD_METRICS: Metric<Pick<FleetSnapshot, 'heldOrDeferred'>>[] = [
  {
    name: 'hold_start_timestamp_seconds',
    help: 'When each hold that is in force began.',
    labels: ['uuid', 'node', 'reason', 'action'],
    samples: ({ heldOrDeferred }) =>
      heldOrDeferred.flatMap((status) =>
        holdsInForce(status).map(({ reason, action, since }) => ({
          labels: { uuid: status.uuid, node: status.node, reason, action },
          value: epochSeconds(since),
        })),
      ),
  },
  {
    name: 'recovery_end_timestamp_seconds',
    help: 'When each hold whose finding is over will end, if its node goes on reading well.',
    labels: ['uuid', 'node', 'reason'],
    samples: ({ heldOrDeferred }) =>
      heldOrDeferred.flatMap(({ uuid, node, holds }) =>
        holds.flatMap(({ reason, recovery }) =>
          recovery ? { labels: { uuid, node, reason }, value: epochSeconds(recovery.until) } : [],
        ),
      ),
  },
  {
    name: 'deferral_start_timestamp_seconds',
    help: 'Since when observe mode, a setting or a brake has deferred an action that the policy asks for.',
    labels: ['uuid', 'node', 'reason', 'action', 'cause'],
    samples: ({ heldOrDeferred }) =>
      heldOrDeferred.flatMap(({ uuid, node, deferred }) =>
        deferred.map(({ reason, action, cause, since }) => ({
          labels: { uuid, node, reason, action, cause },
          value: epochSeconds(since),
        })),
      ),
  },
  {
    name: 'reboot_request_start_timestamp_seconds',
    help: 'Since when a GPU has needed a reboot of its node. In the state `Rebooted` it has had one, and is still held.',
    labels: ['uuid', 'node', 'reason', 'state'],
    samples: ({ heldOrDeferred }) =>
      heldOrDeferred.flatMap(({ uuid, node, rebootRequest }) => {
        if (!rebootRequest) return [];
        const { reason, state, since } = rebootRequest;
        return [{ labels: { uuid, node, reason, state }, value: epochSeconds(since) }];
      }),
  },
];
