import type { KubeClient } from '../../adapters/kube/client.ts';
import type { EventRecorder } from '../../adapters/kube/events.ts';
import type { FleetSnapshot } from '../../model/snapshots.ts';
import type { FleetCounters } from '../cache/fleet-counters.ts';
import type { Sources } from '../cache/sources.ts';
import type { FleetLoad } from './fleet-load.ts';
import type { NodeHealthWriter } from './health/node-health-writer.ts';
import type { NodeLocks } from './node-locks.ts';
import type { StaleEvictions } from './stale-evictions/stale-evictions.ts';
import type { StuckPods } from './stuck-pods/stuck-pods.ts';
import type { MassFailure } from './taint/mass-failure.ts';

/** Only the top of a pass takes all of this. Each step picks what it uses. */
export interface Context extends Sources {
  /** Refuses to write unless this replica leads and the caches that the work needs are fresh. */
  client: KubeClient;
  events: EventRecorder;
  load: FleetLoad;
  massFailure: MassFailure;
  counters: FleetCounters;
  stuckPods: StuckPods;
  staleEvictions: StaleEvictions;
  nodeHealth: NodeHealthWriter;
  /** By node: whether a pod that is not being removed may have a condition of ours. */
  mayHavePodConditions: Map<string, boolean>;
  /**
   * Holds and orders are written under it, or a hold that was planned to end could end under a new
   * order.
   */
  locks: NodeLocks;
  evictions: FleetSnapshot['evictions'];
  /** Whether changes on other nodes wait for a worker. */
  isBehind: () => boolean;
  /** Tells the record of incidents. It waits for nothing, and never throws. */
  onHoldsStored: (node: string) => void;
}

/** What it takes to give an agent an order: every look at the GPU's users, and one write. */
export type OrderContext = Sources & Pick<Context, 'client' | 'locks'>;
