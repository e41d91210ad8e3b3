// Counters and histograms that the controller updates as things happen. Other metrics come from snapshots.
import { Counter, Histogram } from 'prom-client';
import { optionsFor, type Description } from './metric-description.ts';
import { HOLD_ONLY_REASONS, POLICY_TABLE, REASONS } from './reasons.ts';

const REQUEST_SECONDS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 180];
const REACTION_SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300];
const STEP_SECONDS = [0.1, 0.5, 1, 2.5, 5, 15, 30, 60, 180, 600, 3600, 86_400];
const OUTAGE_SECONDS = [1, 5, 15, 60, 300, 900, 3600, 21_600, 86_400, 259_200, 604_800, 2_592_000];

export const TOTALS = {
  holdsStarted: { name: 'holds_total', help: 'Holds that have begun.', labels: ['reason'] },
  secondsLost: {
    name: 'gpu_lost_seconds_total',
    help: 'GPU time spent out of service, by the strongest hold. `Cordon` is for good GPUs that idle behind one.',
    labels: ['reason'],
  },
  faultToTaint: {
    name: 'fault_to_taint_seconds',
    help: 'From a finding to the rule or cordon being stored. Grace times and brakes count.',
    buckets: REACTION_SECONDS,
  },
  draining: {
    name: 'draining_duration_seconds',
    help: "From a GPU's first hold to its last pod's leaving.",
    buckets: OUTAGE_SECONDS,
  },
  unavailability: {
    name: 'unavailability_duration_seconds',
    help: "From a GPU's first hold to its return to service or its retirement, by that hold.",
    labels: ['reason'],
    buckets: OUTAGE_SECONDS,
  },
  operations: {
    name: 'operation_duration_seconds',
    help: 'How long each attach or detach took, once it has finished.',
    labels: ['operation'],
    buckets: STEP_SECONDS,
  },
  steps: {
    name: 'operation_step_duration_seconds',
    help: 'How long each of their steps took, once it has ended.',
    labels: ['operation', 'step'],
    buckets: STEP_SECONDS,
  },
  fabricRequests: {
    name: 'fabric_request_duration_seconds',
    help: 'How long the fabric manager took to answer.',
    labels: ['kind'],
    buckets: REQUEST_SECONDS,
  },
  fabricErrors: {
    name: 'fabric_request_errors_total',
    help: 'Requests that got no reply, or an HTTP error.',
    labels: ['kind', 'cause'],
  },
  tokenRenewals: {
    name: 'fabric_token_renewals_total',
    help: 'Logins that the fabric manager accepted.',
  },
} satisfies Record<string, Description>;

export type Total = Counter | Histogram;
export type FleetTotals = ReturnType<typeof newFleetTotals>;
export type FabricTraffic = ReturnType<typeof newFabricTraffic>;

export function newFleetTotals() {
  const usualReasons = [
    ...REASONS.filter((reason) => POLICY_TABLE[reason].action !== 'Observe'),
    ...Object.keys(HOLD_ONLY_REASONS),
  ].map((reason) => ({ reason }));
  return {
    holdsStarted: counter(TOTALS.holdsStarted, usualReasons),
    secondsLost: counter(TOTALS.secondsLost, [...usualReasons, { reason: 'Cordon' }]),
    faultToTaint: histogram(TOTALS.faultToTaint),
    draining: histogram(TOTALS.draining),
    unavailability: histogram(TOTALS.unavailability),
    operations: histogram(TOTALS.operations, [{ operation: 'attach' }, { operation: 'detach' }]),
    steps: histogram(TOTALS.steps),
  };
}

const REQUEST_KINDS = ['read', 'change', 'login'] as const;
export type RequestKind = (typeof REQUEST_KINDS)[number];

export function newFabricTraffic() {
  const kinds = REQUEST_KINDS.map((kind) => ({ kind }));
  const failures = kinds.flatMap(({ kind }) =>
    ['NoReply', 'Refused'].map((cause) => ({ kind, cause })),
  );
  return {
    requests: histogram(TOTALS.fabricRequests, kinds),
    errors: counter(TOTALS.fabricErrors, failures),
    tokenRenewals: counter(TOTALS.tokenRenewals),
  };
}

// Series that are known in advance start at 0, so that their first rise can be seen.
type KnownSeries = Record<string, string>[];

function counter(description: Description, known: KnownSeries = []): Counter {
  const metric = new Counter({ ...optionsFor(description), registers: [] });
  for (const labels of known) metric.inc(labels, 0);
  return metric;
}

function histogram(description: Description, known: KnownSeries = []): Histogram {
  const { buckets } = description;
  const metric = new Histogram({ ...optionsFor(description), buckets, registers: [] });
  for (const labels of known) metric.zero(labels);
  return metric;
}
