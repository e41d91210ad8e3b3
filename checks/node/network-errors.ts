import {
  isRoceInUse,
  LINK_ERRORS,
  portKey,
  type LinkError,
  type RdmaPort,
  type RdmaReading,
} from '../../model/rdma.ts';
import { listSome } from '../../model/text.ts';
import { finding, nodeCheck } from '../check.ts';

const LIMIT: Record<LinkError, number> = {
  symbol_error: 100,
  port_rcv_errors: 100,
  link_error_recovery: 3,
  local_link_integrity_errors: 3,
};

function portsInUse({ infinibandPorts, rocePorts }: RdmaReading): RdmaPort[] {
  return [...infinibandPorts.filter(({ isActive }) => isActive), ...rocePorts.filter(isRoceInUse)];
}

// Pulling a cable makes a burst of errors, so each loss of the link starts the count anew.
const counterOf = (port: RdmaPort, kind: LinkError) =>
  `${portKey(port)} ${port.linkLosses} ${kind}`;

export const networkErrors = nodeCheck({
  name: 'network-errors',
  group: 'network',
  reads: "The growth of each active InfiniBand and RoCE port's counts of errors on the cable",
  needs: ['rdma'],
  reasons: ['NetworkPortErrors'],
  counters: ({ rdma }) =>
    Object.fromEntries(
      portsInUse(rdma).flatMap((port) =>
        LINK_ERRORS.map((kind) => [counterOf(port, kind), port.errors?.[kind]] as const),
      ),
    ),
  evaluate({ rdma }, { growth }) {
    const bad = portsInUse(rdma).flatMap((port) => {
      const kinds = LINK_ERRORS.filter(
        (kind) => (growth[counterOf(port, kind)] ?? 0) >= LIMIT[kind],
      );
      return kinds.length > 0 ? `${port.name} (${kinds.join(', ')})` : [];
    });
    const message = `Errors are growing on port ${listSome(bad)}`;
    return bad.length > 0 ? [finding('NetworkPortErrors', message)] : [];
  },
});
