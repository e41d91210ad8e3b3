import { portKey } from '../../model/rdma.ts';
import { finding, nodeCheck } from '../check.ts';
import { describeFlaps, linkLossesOf } from './rdma-ports.ts';
import { ratesInUse, rocePortsOfHost } from './roce-ports.ts';

export const roceFlaps = nodeCheck({
  name: 'roce-flaps',
  group: 'roce',
  reads: "The growth of the count of link losses of each RoCE port's network interface",
  needs: ['rdma'],
  reasons: ['RocePortFlapping'],
  counters: ({ rdma }) => linkLossesOf(rocePortsOfHost(rdma)),
  peaks: ({ rdma }) => ratesInUse(rdma),
  evaluate({ rdma }, { growth, best }) {
    const used = rdma.rocePorts.filter((port) => best[portKey(port)] !== undefined);
    const message = describeFlaps('RoCE', used, growth);
    return message ? [finding('RocePortFlapping', message)] : [];
  },
});
