import { ClusterManagerSimulator } from './fsas-cluster-manager.ts';
import { FabricManagerSimulator } from './fsas-fabric-manager.ts';
import { CdimSimulator } from './nec-cdim.ts';
import { RedfishSimulator, SunfishSimulator } from './redfish.ts';

export const SIMULATORS = {
  FM: FabricManagerSimulator,
  CM: ClusterManagerSimulator,
  NEC: CdimSimulator,
  Redfish: RedfishSimulator,
  Sunfish: SunfishSimulator,
};

export type FabricKind = keyof typeof SIMULATORS;
