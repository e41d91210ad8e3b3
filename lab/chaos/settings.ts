// How gpuwarden is set up for a chaos run: waits are short, and the brakes tight enough to bite.
import { MINUTE, SECOND } from '../../model/time.ts';
import { ON_DEMAND_MODEL } from '../fabrics/pool.ts';
import type { Flags } from '../gpuwarden-process.ts';
import type { Snapshot } from '../invariants/snapshot.ts';

/** A run this long spares the leader for its last part, so that a leak in it would show. */
export const LONG_RUN_MS = 10 * MINUTE;
export const AGENT_LEASE_MS = 8 * SECOND;
export const PROBE_TIMEOUT_MS = 4 * SECOND;
export const FABRIC_CALL_TIMEOUT_MS = 5 * SECOND;

/** A long run has time for the default, with which a busy machine does not cost the leader its Lease. */
export function leaderLeaseMsFor(durationMs: number): number {
  return (durationMs >= LONG_RUN_MS ? 15 : 9) * SECOND;
}

export const BRAKES: Snapshot['settings'] = {
  mode: 'enforce',
  budgetGpus: 2,
  budgetPercent: 10,
  evictionNodes: 2,
  evictionWindow: 20 * SECOND,
  schedulerSettle: SECOND,
};

export const CONTROLLER_FLAGS: Flags = {
  ...BRAKES,
  evictionWindow: `${BRAKES.evictionWindow}ms`,
  schedulerSettle: `${BRAKES.schedulerSettle}ms`,
  leaderElect: true,
  fabricCallTimeout: `${FABRIC_CALL_TIMEOUT_MS}ms`,
  fabricProbeInterval: '2s',
  fabricPollInterval: '5s',
  evictionBackstop: '2s',
  leftoverGrace: '10s',
  onDemand: JSON.stringify([{ ...ON_DEMAND_MODEL, maxPerNode: 6 }]),
  onDemandIdle: '3s',
};

export const AGENT_FLAGS: Flags = {
  // Each reading starts a Node process.
  checkInterval: '5s',
  holderScanInterval: '5s',
  probeTimeout: `${PROBE_TIMEOUT_MS}ms`,
  agentLeaseDuration: `${AGENT_LEASE_MS}ms`,
};
