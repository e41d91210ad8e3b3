import { portKey, type RdmaPort } from '../../model/rdma.ts';
import { finding, nodeCheck, type Found } from '../check.ts';
import { describeDown, describeSlow, isDownUnlikeOthers, listStates } from './rdma-ports.ts';

export const infinibandPorts = nodeCheck({
  name: 'infiniband-ports',
  group: 'infiniband',
  reads: "Each InfiniBand port's state and rate, against its own past in this boot",
  needs: ['rdma'],
  reasons: ['InfinibandPortDown', 'InfinibandPortSlow', 'InfinibandPortNotUp'],
  mustLast: 'link',
  // A port that has left sysfs may have been handed to a pod, so only a count can miss it.
  peaks: ({ rdma: { infinibandPorts: ports } }) =>
    Object.fromEntries(
      ports.map((port) => [portKey(port), port.isActive ? (port.gigabits ?? 0) : undefined]),
    ),
  evaluate({ rdma: { infinibandPorts: ports } }, { settings, best, previous }) {
    const expected = settings.expectedInfinibandPorts;
    const hasBeenUp = (port: RdmaPort) => best[portKey(port)] !== undefined;
    const found: Found[] = [];
    const down = describeDown('InfiniBand', ports, expected, hasBeenUp);
    if (down) found.push(finding('InfinibandPortDown', down));
    const slow = describeSlow('InfiniBand', ports, best);
    if (slow) found.push(finding('InfinibandPortSlow', slow));

    const notUp = ports
      .filter((port) => !port.isActive && !hasBeenUp(port))
      .filter((port) => port.hasLink || (!previous && isDownUnlikeOthers(port, ports)));
    if (expected === undefined && notUp.length > 0)
      found.push(finding('InfinibandPortNotUp', `InfiniBand port ${listStates(notUp)} is down`));
    return found;
  },
});
