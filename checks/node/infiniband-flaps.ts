import { finding, nodeCheck } from '../check.ts';
import { describeFlaps, linkLossesOf } from './rdma-ports.ts';

export const infinibandFlaps = nodeCheck({
  name: 'infiniband-flaps',
  group: 'infiniband',
  reads: "The growth of each InfiniBand port's count of link losses",
  needs: ['rdma'],
  reasons: ['InfinibandPortFlapping'],
  counters: ({ rdma }) => linkLossesOf(rdma.infinibandPorts),
  evaluate({ rdma }, { growth }) {
    const message = describeFlaps('InfiniBand', rdma.infinibandPorts, growth);
    return message ? [finding('InfinibandPortFlapping', message)] : [];
  },
});
