import type { KubeReader } from '../../adapters/kube/client.ts';
import type { Node } from '../../model/resources/core.ts';
import type { DeviceTaintRule } from '../../model/resources/dra.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import type { Ages } from './ages.ts';
import type { ClusterView } from './cluster-view.ts';
import type { FreshClaims } from './fresh-claims.ts';
import type { PodNames } from './pod-names.ts';

/** All that the controller can read. Nothing here writes to the cluster. */
export interface Sources {
  view: ClusterView;
  settings: ControllerSettings;
  /** Asks the API server, for what no cache has. */
  reader: KubeReader;
  freshClaims: FreshClaims;
  podNames: PodNames;
  /** How long the scheduler has had to see each rule and each cordon. */
  ages: { rules: Ages<DeviceTaintRule>; cordons: Ages<Node> };
}
