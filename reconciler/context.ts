import type { KubeClient } from '../adapters/kube/client.ts';
import type { EventRecorder } from '../adapters/kube/events.ts';
import type { Node } from '../model/resources/core.ts';
import type { DeviceTaintRule } from '../model/resources/dra.ts';
import type { ControllerSettings } from '../model/settings/definitions.ts';
import type { FleetSnapshot } from '../model/snapshots.ts';
import type { Ages } from './fleet/ages.ts';
import type { ClusterView } from './fleet/cluster-view.ts';
import type { FleetLoad } from './fleet/fleet-load.ts';
import type { FleetTallies } from './fleet/fleet-tallies.ts';
import type { FreshClaims } from './fleet/fresh-claims.ts';
import type { NodeTurns } from './fleet/node-turns.ts';
import type { PodNames } from './fleet/pod-names.ts';
import type { StaleEvictions } from './stale-evictions/stale-evictions.ts';
import type { StuckPods } from './stuck-pods/stuck-pods.ts';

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
