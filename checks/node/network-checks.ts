import { infinibandFlaps } from './infiniband-flaps.ts';
import { infinibandPorts } from './infiniband-ports.ts';
import { networkAdapters } from './network-adapters.ts';
import { networkErrors } from './network-errors.ts';
import { networkPcieErrors } from './network-pcie-errors.ts';
import { networkPcie } from './network-pcie.ts';
import { roceFlaps } from './roce-flaps.ts';
import { roceGids } from './roce-gids.ts';
import { rocePorts } from './roce-ports.ts';

export const NETWORK_CHECKS = [
  infinibandPorts,
  infinibandFlaps,
  rocePorts,
  roceFlaps,
  roceGids,
  networkAdapters,
  networkErrors,
  networkPcie,
  networkPcieErrors,
];
