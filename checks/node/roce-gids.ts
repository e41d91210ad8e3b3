import { gidKey, isRoceInUse, type RocePort } from '../../model/rdma.ts';
import { listSome } from '../../model/text.ts';
import { finding, nodeCheck } from '../check.ts';
import { rocePortsOfHost } from './roce-ports.ts';

export const roceGids = nodeCheck({
  name: 'roce-gids',
  group: 'roce',
  reads: "Each active RoCE port's GID table, against its own past and like ports",
  needs: ['rdma'],
  reasons: ['RoceGidMissing'],
  mustLast: 'link',
  peaks: ({ rdma }) =>
    Object.fromEntries(
      rocePortsOfHost(rdma).map((port) => [
        gidKey(port),
        port.hasGid && isRoceInUse(port) ? 1 : undefined,
      ]),
    ),
  evaluate({ rdma }, { settings: { expectedRocePorts = Infinity }, best }) {
    if (rdma.rocePorts.filter((port) => port.isActive && port.hasGid).length >= expectedRocePorts)
      return [];
    const ports = rocePortsOfHost(rdma).filter(isRoceInUse);
    const missing = ports
      .filter((port) => port.hasGid === false)
      .filter((port) => best[gidKey(port)] !== undefined || doMostAlikeHaveOne(port, ports));
    const message = `RoCE port ${listSome(missing.map(({ name }) => name))} has no RoCE v2 GID for an IP address`;
    return missing.length > 0 ? [finding('RoceGidMissing', message)] : [];
  },
});

/** Where only pods have addresses, or the driver hides GIDs from a container, no port has one. */
function doMostAlikeHaveOne(port: RocePort, ports: RocePort[]): boolean {
  const alike = ports.filter(
    ({ model, gigabits }) => model === port.model && gigabits === port.gigabits,
  );
  return alike.filter(({ hasGid }) => hasGid).length > alike.length / 2;
}
