import type { WaitCause } from '../../model/on-demand.ts';
import { series } from '../promql.ts';
import {
  by,
  FABRIC_DOWN,
  label,
  olderThan,
  podsIn,
  POOL_WAIT,
  unless,
  type Alert,
} from './conditions.ts';

const WAITS = 'on_demand_wait_start_timestamp_seconds';
const PODS_NAMED = 5;

const causeIn = (...causes: WaitCause[]) => `cause=~"${causes.join('|')}"`;
/** Each new try shows as `Attaching` for a while, which must not start the alert's wait again. */
const lately = (...matchers: string[]) => `last_over_time(${series(WAITS, ...matchers)}[5m])`;

// The other causes are for the pod's owner to mend, are meant, or have an alert of their own.
const FOR_ON_CALL = causeIn('PoolEmpty', 'NoRoom', 'AttachFailed', 'ClaimNotMet', 'FabricDown');
const OLDEST = `bottomk(${PODS_NAMED}, ${lately('model=%q', 'cause=%q')})`;

export const ON_DEMAND_ALERTS: Alert[] = [
  {
    name: 'GpuwardenPodWaitsForGpu',
    severity: 'warning',
    expr: by(
      'count',
      ['model', 'cause'],
      olderThan('5m', lately(FOR_ON_CALL)),
      `and ignoring (cause) ${series(WAITS)}`,
      unless([], `(${FABRIC_DOWN})`),
      unless(['model'], `(${olderThan('5m', POOL_WAIT)})`),
    ),
    for: '10m',
    summary: 'Pods get no GPU from the pool.',
    description: `{{ $value }} pods wait for ${label('model')} (${label('cause')}). Run \`gpuwarden explain\` on one of the oldest: ${podsIn(OLDEST, ['model', 'cause'])}`,
  },
  {
    name: 'GpuwardenOnDemandStopped',
    severity: 'warning',
    expr: by('max', ['cause'], series('on_demand_stopped', causeIn('GateOff', 'CohdiActive'))),
    for: '10m',
    summary: 'Attach on demand is configured, and refuses to run.',
    description: `No GPU is offered to pending pods (${label('cause')}). Run \`gpuwarden doctor\`.`,
  },
];
