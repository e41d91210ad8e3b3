import type { KubeClient } from '../adapters/kube/client.ts';
import type { EventRecorder } from '../adapters/kube/events.ts';
import type { Node } from '../model/resources/core.ts';
import type { DeviceTaintRule } from '../model/resources/dra.ts';
import type { ControllerSettings } from '../model/settings/definitions.ts';
import type { FleetSnapshot } from '../model/snapshots.ts';
import type { Ages } from './cache/ages.ts';
import type { ClusterView } from './cache/cluster-view.ts';
import type { FleetLoad } from './node/fleet-load.ts';
import type { FleetTallies } from './cache/fleet-tallies.ts';
import type { FreshClaims } from './cache/fresh-claims.ts';
import type { NodeTurns } from './node/node-locks.ts';
import type { PodNames } from './cache/pod-names.ts';
import type { StaleEvictions } from './node/stale-evictions/stale-evictions.ts';
import type { StuckPods } from './node/stuck-pods/stuck-pods.ts';

/** What every behaviour of the controller works with. */
export interface Context {
  /** Refuses to write unless this replica leads and the caches that the work needs are fresh. */
  client: KubeClient;
  view: ClusterView;
  settings: ControllerSettings;
  events: EventRecorder;
  load: FleetLoad;
  tallies: FleetTallies;
  freshClaims: FreshClaims;
  podNames: PodNames;
  stuckPods: StuckPods;
  staleEvictions: StaleEvictions;
  /** Holds and orders take turns, or a hold that was planned to end could end under a new order. */
  turns: NodeTurns;
  ruleAges: Ages<DeviceTaintRule>;
  cordonAges: Ages<Node>;
  evictions: FleetSnapshot['evictions'];
  /** Whether other nodes have news that waits for its turn. */
  isBehind: () => boolean;
}
