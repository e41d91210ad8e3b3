import type { RdmaListing } from '../adapters/host/rdma-listing.ts';
import type { RdmaPort, RdmaReading } from '../model/rdma.ts';

/** Nothing if no port is listed. Virtual functions count only where they are all there is, as in a VM. */
export function savedRdmaReading(listing: RdmaListing): RdmaReading | undefined {
  const { infinibandPorts, rocePorts, adapters } = listing.reading();
  if (infinibandPorts.length + rocePorts.length === 0) return undefined;
  const physical = adapters.filter(({ isVirtualFunction }) => !isVirtualFunction);
  const names = new Set((physical.length > 0 ? physical : adapters).map(({ name }) => name));
  const counts = ({ name }: RdmaPort) => names.has(name.split('/')[0] ?? '');
  return {
    infinibandPorts: infinibandPorts.filter(counts),
    rocePorts: rocePorts.filter(counts),
    adapters: adapters.filter(({ name }) => names.has(name)),
  };
}
