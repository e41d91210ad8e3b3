import type { FindingsSnapshot } from '../model/snapshots.ts';
import { epochSeconds, type Metric } from './metric.ts';

const startedAt = <T extends { since: string }>({ since, ...labels }: T) => ({
  labels,
  value: epochSeconds(since),
});

/** A standalone agent exports these too, so that the same alerts serve it. */
export const FINDING_METRICS: Metric<FindingsSnapshot>[] = [
  {
    name: 'fault_start_timestamp_seconds',
    help: 'When the worst finding began, for each Faulty or Lost GPU that no person has released since.',
    labels: ['uuid', 'node', 'health', 'reason'],
    samples: ({ faults }) => faults.map(startedAt),
  },
  {
    name: 'node_finding_start_timestamp_seconds',
    help: 'When each finding about a node as a whole began.',
    labels: ['node', 'reason'],
    samples: ({ nodeFindings }) => nodeFindings.map(startedAt),
  },
  {
    name: 'open_finding_start_timestamp_seconds',
    help: 'When each Degraded or Faulty finding that needs a person began: one series for a reason on a node (`scope` is `node`) or on its GPUs (`gpu`). Those that are silenced, follow from another, or have put their own GPU on hold are left out, unless only the training profile holds it.',
    labels: ['node', 'scope', 'reason', 'health', 'held'],
    samples: ({ openFindings }) =>
      openFindings.map(({ isHeld, ...finding }) => startedAt({ ...finding, held: String(isHeld) })),
  },
  {
    name: 'replacement_needed_start_timestamp_seconds',
    help: 'Since when each GPU has had a fault whose remedy is `Replace`, unless that is silenced or a person has released the GPU.',
    labels: ['uuid', 'node', 'reason'],
    samples: ({ replacements }) => replacements.map(startedAt),
  },
];
