import type { Fabric } from '../../adapters/fabric/fabric.ts';
import type { Context, OrderContext } from '../node/context.ts';
import type { FabricReachability } from './fabric-reachability.ts';
import type { MachineDirectory } from './machines/machine-directory.ts';

/** The part of the controller's context that its fabric side gets. */
export type SharedContext = OrderContext & Pick<Context, 'events'>;

/** Only the top of a pass takes all of this. Each step picks what it uses. */
export interface FabricContext extends SharedContext {
  fabric: Fabric;
  reachability: FabricReachability;
  directory: MachineDirectory;
  /** Devices that an attach has picked, until its resource says so. */
  picked: Set<string>;
}
