import type { FleetSnapshot } from '../model/snapshots.ts';
import { epochSeconds, type Metric } from './metric.ts';

export const ON_DEMAND_METRICS: Metric<FleetSnapshot>[] = [
  {
    name: 'on_demand_wait_start_timestamp_seconds',
    help: 'When each pod was created that waits for a GPU from the pool, and why it waits.',
    labels: ['namespace', 'pod', 'model', 'cause'],
    samples: ({ onDemand }) =>
      (onDemand?.waits ?? []).map(({ namespace, name: pod, model, cause, since }) => ({
        labels: { namespace, pod, model, cause },
        value: epochSeconds(since),
      })),
  },
  {
    name: 'on_demand_gpus',
    help: 'GPUs that are attached on demand, by state: `attaching`, `in_use`, `idle` or `held`.',
    labels: ['model', 'state'],
    samples: ({ onDemand }) =>
      (onDemand?.models ?? []).flatMap(({ model, gpus }) =>
        Object.entries(gpus).map(([state, value]) => ({ labels: { model, state }, value })),
      ),
  },
  {
    name: 'on_demand_available_gpus',
    help: 'Free GPUs of each model in `onDemand`, less those that are known to be bad or about to be attached.',
    labels: ['model'],
    samples: ({ onDemand }) =>
      (onDemand?.models ?? []).map(({ model, available }) => ({
        labels: { model },
        value: available,
      })),
  },
  {
    name: 'on_demand_stopped',
    help: '1 while `onDemand` is set and nothing at all is on offer, with the cause. Otherwise absent.',
    labels: ['cause'],
    samples: ({ onDemand }) =>
      onDemand?.stoppedBy ? [{ labels: { cause: onDemand.stoppedBy.cause }, value: 1 }] : [],
  },
];
