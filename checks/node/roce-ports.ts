import { isRoceInUse, portKey, type RdmaReading, type RocePort } from '../../model/rdma.ts';
import { finding, nodeCheck, type Numbers } from '../check.ts';
import { describeDown, describeSlow, isDownUnlikeOthers } from './rdma-ports.ts';

/** A port in a pod is left out, and so comes back with no past. */
export function rocePortsOfHost({ rocePorts }: RdmaReading): RocePort[] {
  return rocePorts.filter(({ isInPod }) => !isInPod);
}

export function ratesInUse(rdma: RdmaReading): Numbers {
  return Object.fromEntries(
    rocePortsOfHost(rdma).map((port) => [
      portKey(port),
      isRoceInUse(port) ? (port.gigabits ?? 0) : undefined,
    ]),
  );
}

export const rocePorts = nodeCheck({
  name: 'roce-ports',
  group: 'roce',
  reads: "Each RoCE port's state and rate, against its own past in this boot",
  needs: ['rdma'],
  reasons: ['RocePortDown', 'RocePortSlow'],
  mustLast: 'link',
  peaks: ({ rdma }) => ratesInUse(rdma),
  evaluate({ rdma }, { settings, best, previous }) {
    const ports = rdma.rocePorts;
    const notOrdinary = ports.filter((port) => !port.isActive || isRoceInUse(port));
    const down = describeDown(
      'RoCE',
      ports,
      settings.expectedRocePorts,
      (port) =>
        best[portKey(port)] !== undefined || (!previous && isDownUnlikeOthers(port, notOrdinary)),
    );
    const slow = describeSlow('RoCE', ports, best);
    return [
      ...(down ? [finding('RocePortDown', down)] : []),
      ...(slow ? [finding('RocePortSlow', slow)] : []),
    ];
  },
});
