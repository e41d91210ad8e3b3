import { describeAdapter, type RdmaReading } from '../../model/rdma.ts';
import type { KnownAdapter } from '../../model/resources/known-network.ts';
import { listSome } from '../../model/text.ts';
import { finding, nodeCheck, type CheckLimits } from '../check.ts';

// A driver reload, a new name and a move into a pod all leave the PCI function where it is.
export const networkAdapters = nodeCheck({
  name: 'network-adapters',
  group: 'network',
  reads: 'Whether each InfiniBand and RoCE adapter is still on the PCI bus, and answers',
  needs: ['rdma'],
  reasons: ['NetworkAdapterLost'],
  mustLast: 'link',
  evaluate({ rdma }, { settings }) {
    const { adapters, knownAdapters = [], onBus } = rdma;
    if (!onBus && knownAdapters.length > 0) return undefined;
    const silent = adapters.filter(
      ({ answers, isVirtualFunction }) => !answers && !isVirtualFunction,
    );
    const lost = [
      ...silent.map((adapter) => `${describeAdapter(adapter)} does not answer`),
      ...knownAdapters.flatMap((adapter) => {
        const answers = onBus?.get(adapter.pciAddress);
        if (answers || silent.some(({ pciAddress }) => pciAddress === adapter.pciAddress))
          return [];
        if (answers === false) return `${describeAdapter(adapter)} does not answer`;
        return isSpare(adapter, rdma, settings)
          ? []
          : `${describeAdapter(adapter)} has left the PCI bus`;
      }),
    ];
    return lost.length > 0 ? [finding('NetworkAdapterLost', `Adapter ${listSome(lost)}`)] : [];
  },
});

/** The node has all the ports that it should have without it, so it may be out on purpose. */
function isSpare({ linkLayer }: KnownAdapter, rdma: RdmaReading, settings: CheckLimits): boolean {
  const [ports, expected = Infinity] =
    linkLayer === 'Ethernet'
      ? [rdma.rocePorts, settings.expectedRocePorts]
      : [rdma.infinibandPorts, settings.expectedInfinibandPorts];
  return ports.filter(({ isActive }) => isActive).length >= expected;
}
