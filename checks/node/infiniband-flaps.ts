import { listSome } from '../../model/text.ts';
import { finding, nodeCheck } from '../check.ts';

const FLAPS = 3;

export const infinibandFlaps = nodeCheck({
  name: 'infiniband-flaps',
  group: 'infiniband',
  reads: "The growth of each InfiniBand port's count of link losses",
  needs: ['infinibandPorts'],
  reasons: ['InfinibandPortFlapping'],
  counters: ({ infinibandPorts: ports }) =>
    Object.fromEntries(ports.map(({ name, linkLosses }) => [name, linkLosses])),
  evaluate(_, { growth }) {
    const flapping = Object.keys(growth).filter((name) => (growth[name] ?? 0) >= FLAPS);
    const message = `InfiniBand port ${listSome(flapping)} has lost its link ${FLAPS} or more times lately`;
    return flapping.length > 0 ? [finding('InfinibandPortFlapping', message)] : [];
  },
});
