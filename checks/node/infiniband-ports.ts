import type { InfinibandPort } from '../../model/readings.ts';
import { listSome } from '../../model/text.ts';
import { finding, nodeCheck, type CheckContext, type Found } from '../check.ts';

export const infinibandPorts = nodeCheck({
  name: 'infiniband-ports',
  group: 'infiniband',
  reads: "Each InfiniBand port's state and rate, against its own past in this boot",
  needs: ['infinibandPorts'],
  reasons: ['InfinibandPortDown', 'InfinibandPortSlow'],
  mustLast: 'link',
  // A port that has left sysfs may have been handed to a pod, so only a count can miss it.
  peaks: ({ infinibandPorts: ports }) =>
    Object.fromEntries(
      ports.map(({ name, isActive, gigabits = 0 }) => [name, isActive ? gigabits : undefined]),
    ),
  evaluate: ({ infinibandPorts: ports }, context) => [
    ...portsDown(ports, context),
    ...portsSlow(ports, context),
  ],
});

/** A port with no cable is always down, so only a count or its own past can call that a fault. */
function portsDown(ports: InfinibandPort[], { settings, best }: CheckContext): Found[] {
  const expected = settings.expectedInfinibandPorts;
  const active = ports.filter(({ isActive }) => isActive).length;
  const down = ports.filter(({ isActive }) => !isActive);
  const lost = down.filter(({ name }) => best[name] !== undefined);
  if (expected === undefined ? lost.length === 0 : active >= expected) return [];

  const named = (lost.length > 0 ? lost : down).map(({ name, state }) => `${name} (${state})`);
  const count = `${active} of ${expected ?? active + lost.length} InfiniBand ports are active`;
  const message = named.length > 0 ? `${count}; down: ${listSome(named)}` : count;
  return [finding('InfinibandPortDown', message)];
}

function portsSlow(ports: InfinibandPort[], { best }: CheckContext): Found[] {
  const slow = ports
    .filter(({ name, isActive, gigabits = Infinity }) => isActive && gigabits < (best[name] ?? 0))
    .map(({ name, gigabits }) => `${name} runs at ${gigabits} Gb/s, and has run at ${best[name]}`);
  const message = `InfiniBand port ${listSome(slow)}`;
  return slow.length > 0 ? [finding('InfinibandPortSlow', message)] : [];
}
