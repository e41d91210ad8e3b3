// The InfiniBand and RoCE ports in the output of `gpuwarden check`.
import type { Verdict } from '../checks/verdict.ts';
import type { RocePort } from '../model/rdma.ts';
import { listSome } from '../model/text.ts';

export function describePorts({ rdma }: Verdict): string[] {
  return [...describe('InfiniBand', rdma?.infinibandPorts), ...describe('RoCE', rdma?.rocePorts)];
}

function describe(kind: string, ports: RocePort[] = []): string[] {
  if (ports.length === 0) return [];
  const active = ports.filter(({ isActive }) => isActive);
  const rates = [...new Set(active.flatMap(({ gigabits }) => gigabits ?? []))];
  const atRates = rates.length > 0 ? `, at ${rates.join(' and ')} Gb/s` : '';
  const listed = (title: string, isListed: (port: RocePort) => boolean | undefined) => {
    const names = ports.filter(isListed).map(({ name }) => name);
    return names.length > 0 ? [`  ${title}: ${listSome(names, 16)}`] : [];
  };
  return [
    `${kind}: ${active.length} of ${ports.length} ports are active${atRates}`,
    ...listed('Down, perhaps with no cable', (port) => !port.isActive && !port.hasLink),
    ...listed('With a link, but not active', (port) => !port.isActive && port.hasLink),
    ...listed('With no RoCE v2 GID to be seen', (port) => port.isActive && port.hasGid === false),
  ];
}

export function portsAsJson(ports: RocePort[] = []) {
  if (ports.length === 0) return undefined;
  return ports.map(({ name, pciAddress, state, isActive, gigabits, linkLosses, hasGid }) => ({
    ...{ name, pciAddress, state, isActive },
    ...{ gigabits, linkLosses, hasGid },
  }));
}
