import { observe, type Observation } from '../model/finding.ts';
import type { KnownPort } from '../model/resources/gpu-node.ts';
import type { InfinibandPort } from '../model/snapshots.ts';
import { listSome } from '../model/text.ts';

const FLAPS = 3;

/** A port with no cable is always down, so only a count or its own past can call that a fault. */
export function checkPortStates(
  ports: InfinibandPort[],
  known: KnownPort[],
  expected: number | undefined,
): Observation[] {
  const active = ports.filter(({ isActive }) => isActive).length;
  const down = ports.filter(({ isActive }) => !isActive);
  const lost = down.filter((port) => known.some(({ name }) => name === port.name));
  if (expected === undefined ? lost.length === 0 : active >= expected) return [];

  const named = (lost.length > 0 ? lost : down).map(({ name, state }) => `${name} (${state})`);
  const count = `${active} of ${expected ?? active + lost.length} InfiniBand ports are active`;
  const message = named.length > 0 ? `${count}; down: ${listSome(named)}` : count;
  return [observe('infiniband', 'InfinibandPortDown', message)];
}

export function checkPortRates(ports: InfinibandPort[], known: KnownPort[]): Observation[] {
  const slow = ports.flatMap(({ name, isActive, gigabits }) => {
    const best = known.find((port) => port.name === name)?.gigabits ?? 0;
    const isSlow = isActive && gigabits !== undefined && gigabits < best;
    return isSlow ? [`${name} runs at ${gigabits} Gb/s, and has run at ${best}`] : [];
  });
  const message = `InfiniBand port ${listSome(slow)}`;
  return slow.length > 0 ? [observe('infiniband', 'InfinibandPortSlow', message)] : [];
}

/** Takes each port's recent link losses. Their total says nothing about now. */
export function checkPortFlaps(recentLosses: Map<string, number>): Observation[] {
  const flapping = [...recentLosses].filter(([, losses]) => losses >= FLAPS).map(([name]) => name);
  const message = `InfiniBand port ${listSome(flapping)} has lost its link ${FLAPS} or more times lately`;
  return flapping.length > 0 ? [observe('infiniband', 'InfinibandPortFlapping', message)] : [];
}
